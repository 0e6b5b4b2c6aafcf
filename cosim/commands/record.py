"""`cosim record`: save CARLA's traffic as a trace."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cosim import options

TrafficSeed = Annotated[int | None, Option("--seed", metavar="N", help="Seed of the traffic.")]


def command(
    source: options.ScenarioName = "town02",
    carla: options.Carla = None,
    steps: options.Steps = None,
    seed: TrafficSeed = None,
    assignments: options.Set = None,
    out: options.Out = None,
) -> None:
    """Save CARLA's traffic as a trace, with no agents."""
    from cosim.dotted_keys import changed
    from cosim.folders import file_name
    from cosim.recording import recording
    from cosim.scenario_files import load_scenario
    from cosim_bridge.worlds.trace_files import check_trace_folder

    scenario = load_scenario(source, assignments, carla=carla, steps=steps)
    if seed is not None:
        scenario = changed(scenario, {"world.traffic_seed": seed})
    if scenario.carla.address is None:
        scenario = changed(scenario, {"carla.address": "localhost"})
    name = f"{file_name(scenario.name)}-carla-{scenario.world.traffic_seed}"
    folder = check_trace_folder(out or Path("traces", name))
    with recording(scenario.carla, scenario.world, folder) as world:
        try:
            world.record()
        finally:
            steps, poles = world.writer.steps, len(world.scene.poles_m)
            print(f"Saved {steps} of {world.steps} steps, with {poles} poles, in {folder}")
