"""Recorded traffic in memory."""

from collections.abc import Iterator
from dataclasses import dataclass

from cosim_bridge.worlds.base import Frame, Scene
from cosim_protocol.arrays import Floats
from cosim_protocol.errors import CosimError
from cosim_protocol.limits import MAX_POLES, MAX_STEPS, MAX_VEHICLE_STEPS, MAX_VEHICLES


@dataclass(frozen=True)
class Trace:
    """A world that replays T evenly spaced frames. The arrays are `Frame`'s, stacked."""

    scene: Scene
    step_s: float
    position_m: Floats  # (T, N, 2), NaN while a vehicle is absent
    velocity_mps: Floats  # (T, N, 2)
    yaw_deg: Floats  # (T, N)
    size_m: Floats  # (T, N, 2)

    @property
    def steps(self) -> int:
        return len(self.position_m)

    @property
    def vehicles(self) -> int:
        return int(self.position_m.shape[1])

    def frames(self) -> Iterator[Frame]:
        return map(Frame, self.position_m, self.velocity_mps, self.yaw_deg, self.size_m)


def check_size(source: str, vehicles: int, steps: int, poles: int = 0) -> None:
    """Refuse a trace past the limits, before any memory is taken for it."""
    for count, limit, what in (
        (vehicles, MAX_VEHICLES, "vehicles"),
        (steps, MAX_STEPS, "steps"),
        (poles, MAX_POLES, "poles"),
        (vehicles * steps, MAX_VEHICLE_STEPS, "vehicle-steps"),
    ):
        if count > limit:
            raise CosimError(f"{source} has {count:,} {what}; the limit is {limit:,}. Use fewer.")
