"""The traffic that each run of a batch drives in. CARLA's is recorded once, then replayed."""

import hashlib
from functools import lru_cache
from pathlib import Path

from cosim.recording import recording
from cosim.scenario import Scenario
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.settings import WorldSettings
from cosim_bridge.worlds.trace import Trace


def world_of(scenario: Scenario, run: int, folder: Path, scratch: Path) -> WorldSettings:
    """What this run replays. With CARLA, that is a trace in `folder`, recorded now if need be."""
    world = scenario.traffic(run)
    if not scenario.carla.address:
        return world
    with_all_poles = world.model_copy(update={"poles": None})
    settings = with_all_poles.model_dump_json() + scenario.carla.model_dump_json()
    trace = folder / "traces" / f"carla-{hashlib.sha256(settings.encode()).hexdigest()[:12]}"
    if not trace.exists():
        with recording(scenario.carla, with_all_poles, scratch / trace.name) as carla:
            carla.record()
        trace.parent.mkdir(exist_ok=True)
        (scratch / trace.name).rename(trace)
    return world.model_copy(update={"trace": trace, "vehicles": None, "steps": None})


@lru_cache(maxsize=2)
def trace_of(world: WorldSettings, scratch: Path) -> Trace:
    """`scratch` is new for each batch, so that a trace changed since the last is read again."""
    return load_trace(world)
