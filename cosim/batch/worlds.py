"""The traffic that each run of a batch drives in. CARLA's is recorded once, then replayed."""

import hashlib
from functools import lru_cache
from pathlib import Path

from cosim.progress import Progress
from cosim.scenario import Scenario
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.settings import WorldSettings
from cosim_bridge.worlds.trace import Trace
from cosim_bridge.worlds.trace_files import TraceWriter
from cosim_protocol.errors import CosimError


def traffic_of(scenario: Scenario, run: int) -> WorldSettings:
    check_traffic(scenario)
    seed = scenario.world.traffic_seed + run * scenario.batch.vary_traffic
    return scenario.world.model_copy(update={"traffic_seed": seed})


def check_traffic(scenario: Scenario) -> None:
    if scenario.batch.vary_traffic and scenario.world.trace:
        raise CosimError(
            "batch.vary_traffic needs a built-in town or CARLA: a trace holds one traffic only"
        )


def world_of(scenario: Scenario, run: int, folder: Path, scratch: Path) -> WorldSettings:
    """What this run replays. With CARLA, that is a trace in `folder`, recorded now if need be."""
    world = traffic_of(scenario, run)
    if not scenario.carla.address:
        return world
    with_all_poles = world.model_copy(update={"poles": None})
    settings = with_all_poles.model_dump_json() + scenario.carla.model_dump_json()
    trace = folder / "traces" / f"carla-{hashlib.sha256(settings.encode()).hexdigest()[:12]}"
    if not trace.exists():
        _record(scenario, with_all_poles, scratch / trace.name)
        trace.parent.mkdir(exist_ok=True)
        (scratch / trace.name).rename(trace)
    return world.model_copy(update={"trace": trace, "vehicles": None, "steps": None})


@lru_cache(maxsize=2)
def trace_of(world: WorldSettings, scratch: Path) -> Trace:
    """`scratch` is new for each batch, so that a trace changed since the last is read again."""
    return load_trace(world)


def _record(scenario: Scenario, settings: WorldSettings, folder: Path) -> None:
    from cosim_bridge.carla_world.world import open_carla

    with (
        open_carla(scenario.carla, settings) as world,
        TraceWriter(folder, world.scene, settings.step_s) as writer,
        Progress("Recording", world.steps) as progress,
    ):
        for frame in world.frames():
            writer.add(frame)
            progress.advance()
