"""The world that a CARLA server shows."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from cosim_bridge.carla_world.messages import Job
from cosim_bridge.carla_world.settings import CarlaSettings
from cosim_bridge.carla_world.supervisor import Supervisor
from cosim_bridge.traffic.town_traffic import STEPS, VEHICLES
from cosim_bridge.worlds.base import Frame, Scene, World
from cosim_bridge.worlds.loading import spread_subset
from cosim_bridge.worlds.settings import WorldSettings
from cosim_bridge.worlds.trace import check_size
from cosim_protocol.errors import CosimError


@dataclass(frozen=True)
class CarlaWorld:
    scene: Scene
    vehicles: int
    steps: int
    _client: Supervisor

    def frames(self) -> Iterator[Frame]:
        was_present = np.zeros(self.vehicles, bool)
        for step in range(self.steps):
            frame = self._client.receive(Frame)
            for gone in np.flatnonzero(was_present & ~frame.present):
                self._client.say(f"vehicle {gone} was removed, and leaves the run at step {step}")
            was_present = frame.present
            yield frame


@contextmanager
def open_carla(carla: CarlaSettings, world: WorldSettings) -> Iterator[World]:
    """Wait for the server and start its traffic, or attach to it; clean it up on leaving.

    Opening and `frames()` raise `CosimError` on a fault.
    """
    if world.tiles not in (None, 1):
        raise CosimError("world.tiles copies a built-in town, which CARLA cannot do. Unset it.")
    vehicles, steps = world.vehicles or VEHICLES, world.steps or STEPS
    check_size("This run", vehicles, steps)
    job = Job(carla=carla, world=world, vehicles=vehicles, steps=steps)
    with closing(Supervisor(job)) as client:
        scene = client.receive(Scene)
        if (world.poles or 0) > len(scene.poles_m):
            raise CosimError(
                f"world.poles is {world.poles}, but CARLA's town has only {len(scene.poles_m)}. "
                "Ask for fewer, or leave it unset to use them all."
            )
        scene = replace(scene, poles_m=spread_subset(scene.poles_m, world.poles))
        yield CarlaWorld(scene, vehicles, steps, client)
