"""Error against bytes for every link policy: prints the two tables of docs/link-policies.md.

python examples/link_policies.py TRACE OUT [RUNS]
"""

import sys
from pathlib import Path

import cosim

# On the Town02 recording, these rivals take slightly more links than mappo at the default price.
AT_EQUAL_LINKS = [
    {"policy": "mappo"},
    {"policy": "random", "share": 0.3},
    {"policy": "nearest", "max_neighbours": 1, "within_m": 29.5},
    {"policy": "nearest", "within_m": 17},
]
CURVE = [
    {"policy": "all"},
    *({"policy": "mappo", "price": price} for price in (0.005, 0.01, 0.02, 0.04, 0.2)),
    *({"policy": "makf-sr", "price": price} for price in (0.01, 0.02, 0.04)),
    *({"policy": "random", "share": share} for share in (0.6, 0.3, 0.1)),
    *({"policy": "nearest", "max_neighbours": cap} for cap in (2, 1)),
    {"policy": "none"},
]


def table(trace, out, runs, policies, paired):
    shared = {"agent.name": "neural-icp", "world.trace": trace, "batch.keep_packets": False}
    cases = {
        " ".join(f"{key}={value}" for key, value in links.items()).removeprefix("policy="): (
            cosim.make_scenario(set={**shared, "links": links})
        )
        for links in policies
    }
    result = cosim.run_cases(cases, runs=runs, out=out, report=False)
    heads = ["Policy", "Links used", "Bytes per vehicle and step", "Median (m)", "RMSE (m)"]
    heads += ["Median above `mappo`'s (mm), 95% interval"] * paired
    rows = [heads, ["---"] * len(heads)]
    for name in cases:
        case = result.agents[name]
        share = case["links_per_step"] / case["available_links_per_step"]
        row = [f"`{name}`", f"{share:.1%}", f"{case['bytes_per_vehicle_step']:.0f}"]
        row += [f"{case['median_error_m']:.3f}", f"{case['rmse_m']:.3f}"]
        if paired:
            gap = result.difference(name, "mappo") if name != "mappo" else None
            row.append(f"{1000 * gap.low:.1f} to {1000 * gap.high:.1f}" if gap else "")
        rows.append(row)
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(trace, out, runs=40):
    check = table(trace, Path(out, "equal-links"), int(runs), AT_EQUAL_LINKS, paired=True)
    curve = table(trace, Path(out, "curve"), int(runs), CURVE, paired=False)
    print(check, curve, sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
