"""The world of a live run: a trace, or CARLA, whose traffic is kept as a trace for replays."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cosim.batch.worlds import traffic_of
from cosim.scenario import Scenario
from cosim_bridge.worlds.base import Frame, World
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.trace_files import TraceWriter


@contextmanager
def open_world(scenario: Scenario, run: int, trace_folder: Path) -> Iterator[World]:
    settings = traffic_of(scenario, run)
    if not scenario.carla.address:
        yield load_trace(settings)
        return
    from cosim_bridge.carla_world.world import open_carla

    with (
        open_carla(scenario.carla, settings) as world,
        TraceWriter(trace_folder, world.scene, settings.step_s) as writer,
    ):
        yield _Recorded(world, writer)


class _Recorded:
    def __init__(self, world: World, writer: TraceWriter) -> None:
        self._world, self._writer = world, writer
        self.scene, self.vehicles, self.steps = world.scene, world.vehicles, world.steps

    def frames(self) -> Iterator[Frame]:
        for frame in self._world.frames():
            self._writer.add(frame)
            yield frame
