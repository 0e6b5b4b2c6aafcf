"""The result of one live run, as `cosim run` and `cosim bridge` write it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from cosim.interrupts import undisturbed
from cosim.problems import problem_of
from cosim.progress import Progress
from cosim.results.finish import finish
from cosim.results.idle_keys import idle_keys
from cosim.results.manifest import Manifest
from cosim.results.part import part_name
from cosim.results.provenance import VERSION, describe, source_sha256
from cosim.results.recorder import Recorder
from cosim.results.result import Result
from cosim.scenario_files import to_toml
from cosim.simulator import Simulator
from cosim_protocol.fleet import Fleet


def record_run(
    folder: Path,
    simulator: Simulator,
    fleet: Fleet,
    name: str | None = None,
    centralised: bool = False,
    groups: Mapping[str, Sequence[int]] | None = None,
    stopped: Callable[[], object] = lambda: None,
    notes: Callable[[], Sequence[str]] = tuple,
) -> Result:
    """Run into a claimed folder. A fault or Ctrl-C leaves a partial result, and is raised again.

    `stopped` is called when the last step has ended, before the summary is worked out. Just
    before that, `notes` gives further labels for the result.
    """
    scenario = simulator.scenario
    name = name or ("mixed" if groups else scenario.agent.name)
    cases, first_run = [describe(name, scenario)], simulator.runs[0]
    manifest = Manifest(
        "run", VERSION, len(simulator.runs), cases, source_sha256(), idle_keys([scenario])
    )
    hint = f"# To repeat this result, add --run {first_run}\n" if first_run else ""
    manifest.write(folder, [hint + to_toml(scenario)])
    place = manifest.case_folders(folder)[name] / part_name(simulator.runs)
    try:
        try:
            with (
                Recorder(place, simulator, centralised, groups) as recorder,
                Progress(name, simulator.world.steps) as progress,
            ):
                for record in simulator.run(fleet):
                    recorder.add(record)
                    progress.advance()
            recorder.part.with_notes(notes())
        finally:
            stopped()
    except BaseException as error:
        # `docker compose down` ends the agents first, and its SIGTERM to us follows a moment later.
        with undisturbed():
            finish(folder, [problem_of(error)])
        raise
    return finish(folder)
