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
    from cosim.progress import Progress
    from cosim.results.folder import claim_folder
    from cosim.scenario_files import changed, load_scenario
    from cosim_bridge.carla_world.world import open_carla
    from cosim_bridge.worlds.trace_files import TraceWriter

    scenario = load_scenario(source, assignments, carla=carla, steps=steps)
    if seed is not None:
        scenario = changed(scenario, {"world.traffic_seed": seed})
    if scenario.carla.address is None:
        scenario = changed(scenario, {"carla.address": "localhost"})
    folder = out or Path("traces", f"{scenario.name}-carla-{scenario.world.traffic_seed}")
    with (
        claim_folder(folder, scenario.name) as folder,
        open_carla(scenario.carla, scenario.world) as world,
        TraceWriter(folder, world.scene, scenario.world.step_s) as writer,
    ):
        try:
            with Progress("Recording", world.steps, unit="steps") as progress:
                for frame in world.frames():
                    writer.add(frame)
                    progress.advance(1)
        finally:
            poles = len(world.scene.poles_m)
            print(f"Saved {writer.steps} of {world.steps} steps, with {poles} poles, in {folder}")
