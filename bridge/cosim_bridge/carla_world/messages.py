"""What passes between the bridge and its CARLA client process, besides `Scene` and `Frame`."""

import sys
from dataclasses import dataclass
from enum import Enum, auto

from pydantic import BaseModel

from cosim_bridge.carla_world.settings import CarlaSettings
from cosim_bridge.worlds.settings import WorldSettings

SimulationSettings = dict[str, bool | int | float | None]
GRACE_S = 3.0  # for a client that was told to stop to clean up by itself


@dataclass
class Place:
    """How far a simulation of ours has come."""

    actor_ids: list[int]
    tick: int  # negative in the warm-up
    frame: int = 0  # the server's number for that tick


class Job(BaseModel):
    """The client's whole input."""

    carla: CarlaSettings
    world: WorldSettings
    vehicles: int
    steps: int
    rescue: bool = False
    """Only find out how the server is, and undo what a failed client left there."""
    original: SimulationSettings | None = None
    """The server's own settings, if an earlier client has changed them."""
    place: Place | None = None
    """Where to go on from."""

    def command(self) -> list[str]:
        # -P: a `carla` folder in the working directory must not shadow the library.
        module = "cosim_bridge.carla_world.client"
        return [sys.executable, "-P", "-m", module, self.model_dump_json()]

    def rescuing(self, original: SimulationSettings | None) -> "Job":
        return self.model_copy(update={"rescue": True, "original": original})


@dataclass(frozen=True)
class Stage:
    """What the client is doing, and how long it may now stay silent."""

    doing: str
    limit_s: float
    connected: bool = True


@dataclass(frozen=True)
class TakingOver:
    """The server's settings, sent before the first change to it."""

    original: SimulationSettings


@dataclass(frozen=True)
class Notice:
    text: str


class Health(Enum):
    ANSWERS = auto()
    SILENT = auto()
    GONE = auto()
