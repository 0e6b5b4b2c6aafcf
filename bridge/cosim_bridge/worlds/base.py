"""What every world gives the simulator, in the right-handed OpenDRIVE frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cosim_protocol.arrays import Bools, Floats

DEFAULT_SIZE_M = (4.6, 2.0)


@dataclass(frozen=True)
class Scene:
    """What never moves."""

    poles_m: Floats  # (K, 2); a pole's id is its row
    buildings_m: list[Floats]  # one (corners, 2) outline each


@dataclass(frozen=True)
class Frame:
    """All vehicles at one step. A vehicle's id is its row; an absent one's position is NaN."""

    position_m: Floats  # (N, 2), the centre
    velocity_mps: Floats  # (N, 2)
    yaw_deg: Floats  # (N,), anticlockwise from +x
    size_m: Floats  # (N, 2), length and width

    @property
    def present(self) -> Bools:
        return np.isfinite(self.position_m[:, 0])


class World(Protocol):
    """A source of frames, one per step."""

    @property
    def scene(self) -> Scene: ...

    @property
    def vehicles(self) -> int:
        """N: the rows of every frame."""

    @property
    def steps(self) -> int:
        """T: how many frames will come if all goes well."""

    def frames(self) -> Iterator[Frame]: ...
