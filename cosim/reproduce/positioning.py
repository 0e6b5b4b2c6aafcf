"""Fig. 8: the agents side by side in the paper's scenario."""

from dataclasses import replace

from cosim.report.accuracy import error_cdf, rmse_over_time
from cosim.report.comparison import overview
from cosim.report.content import Block, Section
from cosim.report.settings import provenance
from cosim.reproduce.bench import Bench, Changes, mean, of_runs, percent_below, rmse_of_runs_m
from cosim.reproduce.claims import Claim, Findings

DRAWN = ("kf-gnss", "icp", "icp-mappo-ego", "icp-mappo", "neural-icp")
PAPERS_ICP = "icp at 0.5 m/s²"
CASES: dict[str, Changes] = {
    **{name: {"agent.name": name} for name in (*DRAWN, "icp-ego", "icp-distributed")},
    PAPERS_ICP: {"agent.name": "icp", "agent.acceleration_noise_mps2": 0.5},
}
FIRST_STEPS = range(25)


def positioning(bench: Bench) -> Findings:
    cases = bench.run("fig08", CASES)
    drawn = [cases[name] for name in DRAWN]
    blocks: list[Block] = [
        replace(rmse_over_time(drawn), name="fig08a-rmse", title="Fig. 8a: RMSE over time"),
        replace(error_cdf(drawn), name="fig08b-cdf", title="Fig. 8b: CDF of the error"),
        replace(overview(list(cases.values())), name="fig08-summary"),
        replace(provenance(list(cases.values())), name="fig08-provenance"),
    ]
    median_m = {name: of_runs(case, "median_error_m") for name, case in cases.items()}
    early_m = [rmse_of_runs_m(cases[name], FIRST_STEPS) for name in ("icp-mappo", "icp")]

    def median(name: str, stated: str, *accepted: float) -> Claim:
        ours = cases[name].number("median_error_m")
        return Claim("8b", f"Median error of {name} (m)", stated, ours, *accepted)

    def gain(name: str, over: str, stated: str, *accepted: float) -> Claim:
        ours = percent_below(median_m[name], median_m[over])
        return Claim("8b", f"Median of {name} below that of {over} (%)", stated, ours, *accepted)

    claims = [
        median("icp", "0.42", 0.36, 0.48),
        median(PAPERS_ICP, "0.42", 0.36, 0.48),
        median("icp-mappo", "0.33", 0.28, 0.38),
        median("neural-icp", "no figure"),
        gain("icp-mappo", "icp", "21", 16, 26),
        gain("icp-mappo", PAPERS_ICP, "21", 16, 26),
        gain("neural-icp", "icp", "no figure"),
        gain("icp-mappo-ego", "kf-gnss", "converges to KF-GNSS", -15, 15),
        Claim(
            "8a",
            f"RMSE of icp-mappo minus that of icp in the first {len(FIRST_STEPS)} steps (m)",
            "converges faster",
            mean(early_m[0] - early_m[1]),
            at_most=0,
        ),
    ]
    acceleration = bench.scenario.agent.acceleration_noise_mps2
    text = (
        f"Our Kalman filters assume {acceleration:g} m/s² of acceleration noise, which fits a "
        "CARLA recording. The paper's assume 0.5 m/s², so the table also has icp with that. The "
        "paper's ego agent is said to rely on GNSS alone; ours also measures poles. neural-icp is "
        "our own agent."
    )
    return Findings(Section("Positioning", blocks, text), claims)
