"""One live run, from its scenario to its result folder."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from cosim.dotted_keys import changed
from cosim.folders import claim_folder
from cosim.groups import check_groups
from cosim.live.crew import Crew, Placement
from cosim.scenario import Scenario

if TYPE_CHECKING:
    from cosim.results.result import Result


def run_live(
    scenario: Scenario,
    out: Path | None = None,
    run: int = 0,
    placement: Placement = "launched",
    named_agent: str | None = None,
) -> "Result":
    """Run number `run` of the scenario, with every agent in a process of its own."""
    label = "mixed" if scenario.groups else Path(scenario.agent.name).stem
    with claim_folder(out, f"{scenario.title}-{label}") as folder, ExitStack() as running:
        crew = running.enter_context(Crew(scenario, placement))
        # Imported only now, while the agents' parent process loads on another core.
        from cosim.recording import recording
        from cosim.results.single import record_run
        from cosim.simulator import Simulator
        from cosim_bridge.worlds.loading import load_trace

        traffic = scenario.traffic(run)
        world = (
            running.enter_context(recording(scenario.carla, traffic, folder / "trace"))
            if scenario.carla.address
            else load_trace(traffic)
        )
        check_groups(scenario.groups, world.vehicles, named_agent)
        simulator = Simulator(scenario, world, runs=[run])
        fleet = crew.fleet(simulator.seats)
        if not scenario.groups:  # the result names what connected, whatever was expected
            simulator.scenario = changed(scenario, {"agent.name": crew.name})
        return record_run(
            folder,
            simulator,
            fleet,
            crew.name,
            crew.centralised,
            crew.groups,
            stopped=lambda: running.__exit__(*sys.exc_info()),
            notes=lambda: [*crew.guests, *crew.faults],
        )
