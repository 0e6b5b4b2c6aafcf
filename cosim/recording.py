"""CARLA's traffic, kept as a trace while it is driven."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cosim.progress import Progress
from cosim_bridge.carla_world.settings import CarlaSettings
from cosim_bridge.carla_world.world import open_carla
from cosim_bridge.worlds.base import Frame, World
from cosim_bridge.worlds.settings import WorldSettings
from cosim_bridge.worlds.trace_files import TraceWriter


class RecordedWorld:
    def __init__(self, world: World, writer: TraceWriter) -> None:
        self._world, self.writer = world, writer
        self.scene, self.vehicles, self.steps = world.scene, world.vehicles, world.steps

    def frames(self) -> Iterator[Frame]:
        for frame in self._world.frames():
            self.writer.add(frame)
            yield frame

    def record(self) -> None:
        """All frames, with no agents."""
        with Progress("Recording", self.steps) as progress:
            for _ in self.frames():
                progress.advance()


@contextmanager
def recording(
    carla: CarlaSettings, settings: WorldSettings, folder: Path
) -> Iterator[RecordedWorld]:
    with (
        open_carla(carla, settings) as world,
        TraceWriter(folder, world.scene, settings.step_s) as writer,
    ):
        yield RecordedWorld(world, writer)
