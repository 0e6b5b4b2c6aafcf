"""What `cosim reproduce` runs by default."""

from collections.abc import Callable, Collection
from pathlib import Path

from cosim.batch.runner import Execution
from cosim.folders import claim_resumable
from cosim.report.content import Document, Section
from cosim.report.export import publish
from cosim.reproduce.bench import Bench
from cosim.reproduce.claims import Findings, claims_table
from cosim.reproduce.neighbours import neighbours
from cosim.reproduce.poles import poles
from cosim.reproduce.positioning import positioning
from cosim.reproduce.training import training
from cosim.results.files import read_json, write_json
from cosim.scenario_files import load_scenario
from cosim_agents.stored_weights import load_weights
from cosim_bridge.worlds.loading import load_trace
from cosim_protocol.errors import CosimError

EXPERIMENTS: dict[tuple[int, ...], Callable[[Bench], Findings]] = {
    (5, 6, 7): training,
    (8,): positioning,
    (9,): poles,
    (10, 11): neighbours,
}
PAPERS_RUNS, PAPERS_STEPS = 40, 1500
OPTIONS = "reproduce.json"


def reproduce(
    out: Path | None,
    *,
    runs: int = PAPERS_RUNS,
    steps: int | None = None,
    trace: Path | None = None,
    weights: Path | None = None,
    figures: Collection[int] = (),
    workers: int | None = None,
    cluster: str | None = None,
    kind: str = "svg",
) -> Path:
    """Run what `out` does not hold yet of these figures, or of all, and return the page."""
    if unknown := set(figures).difference(*EXPERIMENTS):
        raise CosimError(f"There is no experiment for Fig. {min(unknown)}; choose from 5 to 11")
    chosen = [run for drawn, run in EXPERIMENTS.items() if not figures or {*drawn} & {*figures}]
    trace, weights = (path and path.expanduser().resolve() for path in (trace, weights))
    scenario = load_scenario("town02", ["batch.keep_packets=false"], trace=trace, steps=steps)
    load_weights("icp-mappo", weights)  # refuses a bad file before any work
    steps = load_trace(scenario.world).steps
    name = f"icp-mappo-{runs}x{steps}-{scenario.title}"
    with claim_resumable(out, name, OPTIONS) as folder:
        _keep_options(folder, runs=runs, steps=steps, trace=trace, weights=weights)
        bench = Bench(scenario, runs, folder, Execution(workers, cluster, report=False), weights)
        findings = [run(bench) for run in chosen]
        print("", *(claim for each in findings for claim in each.claims), sep="\n", flush=True)
        return publish(_document(findings, runs, steps, trace), folder, kind)


def _keep_options(folder: Path, **given: object) -> None:
    """So that all figures in one folder stem from the same options."""
    options = " ".join(f"--{name} {value}" for name, value in given.items() if value)
    if not (folder / OPTIONS).exists():
        write_json(folder / OPTIONS, {"options": options})
    elif (earlier := read_json(folder / OPTIONS).get("options")) != options:
        raise CosimError(f"{folder} was begun with {earlier}. Give those, or choose another --out")


def _document(findings: list[Findings], runs: int, steps: int, trace: Path | None) -> Document:
    claims = [claim for each in findings for claim in each.claims]
    world = f"the trace {trace.name}" if trace else "built-in traffic on town02"
    notices = {
        f"Smaller than the paper's {PAPERS_RUNS} runs of {PAPERS_STEPS:,} steps. In a short run "
        "the first steps, before the poles are mapped, weigh more.": (
            runs < PAPERS_RUNS or steps < PAPERS_STEPS
        ),
        "The built-in traffic follows Town02's street plan, but is not CARLA's output, and the "
        "learned agents were trained on traffic from the same generator. For a test on unlike "
        "traffic, give a CARLA recording as --trace.": not trace,
    }
    return Document(
        "The ICP-MAPPO paper, reproduced",
        f"{runs} run{'s' * (runs > 1)} of {steps:,} steps · {world}",
        [Section("Paper and ours", [claims_table(claims)]), *(each.section for each in findings)],
        [notice for notice, applies in notices.items() if applies],
    )
