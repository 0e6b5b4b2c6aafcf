"""What `cosim reproduce price-change` runs: link policies when the price jumps in mid-run."""

from pathlib import Path
from typing import Any

import numpy as np

from cosim.batch.runner import Execution
from cosim.folders import claim_resumable
from cosim.report.cases import Case
from cosim.report.content import Axis, Cell, Document, Figure, Section, Series, Table
from cosim.report.export import publish
from cosim.reproduce.bench import Bench, Changes, mean
from cosim.scenario_files import load_scenario
from cosim.training.loop import Request, train
from cosim_bridge.worlds.loading import load_trace
from cosim_protocol.arrays import Floats
from cosim_protocol.errors import CosimError

CHEAP_M, DEAR_M = 0.01, 0.1
JUMPS = ((CHEAP_M, DEAR_M), (DEAR_M, CHEAP_M))
SCORED_STEPS = range(10, 211)  # after the change
TRAININGS = "trainings"


def reproduce(
    out: Path | None,
    *,
    agent: str | None = None,
    trace: Path | None = None,
    steps: int | None = None,
    runs: int = 40,
    episodes: int = 8,
    workers: int | None = None,
    cluster: Any = None,
    kind: str = "svg",
) -> Path:
    """Train a policy at each price, run all policies, and return the page. It resumes."""
    scenario = load_scenario(agent=agent, trace=trace, steps=steps)
    change = load_trace(scenario.world).steps // 2
    if change < SCORED_STEPS.stop:
        raise CosimError(f"The price change needs a run of {2 * SCORED_STEPS.stop} steps or more")
    scored = range(change + SCORED_STEPS.start, change + SCORED_STEPS.stop)

    name = f"price-change-{scenario.agent.name}-{scenario.title}"
    with claim_resumable(out, name, TRAININGS) as folder:
        cases: dict[str, Changes] = {name: _links(name) for name in ("all", "none")}
        for old, new in JUMPS:
            keys = (f"agents=['{scenario.agent.name}']", f"price={new}", f"episodes={episodes}")
            request = Request("makf-sr", assignments=keys, seed=1)
            weights = train(request, folder / TRAININGS / f"price-{new}")
            jump = {"price": old, "price_schedule": [[change, new]]}
            cases |= {
                f"makf-sr to {new}": _links("makf-sr", **jump),
                f"trained at {new}": _links("makf-sr", price=new, weights=weights),
                f"left at {old}": _links("makf-sr", price=old),
                f"mappo to {new}": _links("mappo", **jump),
            }
        shared = {
            "agent.name": scenario.agent.name,
            "world.steps": scored.stop,
            "batch.keep_packets": False,
        }
        batches: dict[str, dict[str, Changes]] = {}
        for name, case in cases.items():
            batches.setdefault(case["links"]["policy"], {})[name] = {**case, **shared}
        bench = Bench(scenario, runs, folder, Execution(workers, cluster, report=False), None)
        results = {
            name: case
            for policy, batch in batches.items()
            for name, case in bench.run(policy, batch).items()
        }
        by_step = {name: _by_step(case) for name, case in results.items()}
        document = Document(
            "Link policies when the price changes",
            f"{scenario.agent.name} on {trace or scenario.name}, {runs} runs, 95% intervals",
            [_section(by_step, old, new, change, scored) for old, new in JUMPS],
        )
        return publish(document, folder, kind)


def _links(policy: str, **keys: Any) -> Changes:
    return {"links": {"policy": policy, **keys}}


def _by_step(case: Case) -> Floats:
    """A vehicle's mean error and its mean number of links, (2, R, T)."""
    rows = case.result.table("estimates", case.key)
    run, step, error_m, links = (rows[n].to_numpy() for n in ("run", "step", "error_m", "links"))
    kept = np.isfinite(error_m)
    sums = np.zeros((3, run.max() + 1, step.max() + 1))
    for total, values in zip(sums, (error_m[kept], links[kept], 1.0), strict=True):
        np.add.at(total, (run[kept], step[kept]), values)
    with np.errstate(invalid="ignore"):
        means: Floats = sums[:2] / sums[2]
    return means


def _section(
    by_step: dict[str, Floats], old: float, new: float, change: int, scored: range
) -> Section:
    following = f"makf-sr to {new}"
    labels = {
        following: "makf-sr",
        f"trained at {new}": "makf-sr, trained and run at the new price",
        f"left at {old}": "makf-sr, left unchanged",
        f"mappo to {new}": "mappo",
        "all": "all",
        "none": "none",
    }
    means = {name: np.nanmean(by_step[name][..., scored.start :], axis=-1) for name in labels}
    costs_m = {name: error_m + new * links for name, (error_m, links) in means.items()}
    rows: list[list[Cell]] = [
        [
            label,
            mean(costs_m[name], 4),
            *map(mean, means[name]),
            None if name == following else mean(100 * (costs_m[following] / costs_m[name] - 1), 1),
        ]
        for name, label in labels.items()
    ]
    table = Table(
        f"cost-{old}-to-{new}",
        f"Steps {SCORED_STEPS[0]}-{SCORED_STEPS[-1]} after the change",
        ["Policy", "Cost (m)", "Error (m)", "Links", "makf-sr costs more by (%)"],
        rows,
        "Per vehicle and step. Cost is the error plus the new price times the links. All "
        "policies meet the same noise, and the last column is paired run by run.",
    )
    steps = np.arange(scored.stop) - change
    series = [Series(label, steps, by_step[n][1].mean(axis=0)) for n, label in labels.items()]
    axes = Axis("Steps after the change"), Axis("Links per vehicle")
    figure = Figure(f"links-{old}-to-{new}", "Links taken", *axes, series)
    return Section(f"The price goes from {old} m to {new} m", [table, figure])
