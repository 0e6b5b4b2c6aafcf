"""A town as the centre lines of its two-way streets, and the lanes that follow from them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from cosim_bridge.traffic.curves import Curve, bend, direction, evenly, rounded
from cosim_bridge.traffic.network import Network, Turn

TILE_GAP_M = 50


@dataclass(frozen=True)
class Street:
    """Runs from junction to junction. Streets meet where their ends coincide."""

    centre: Curve
    lanes: int = 1  # in each direction
    median_m: float = 0

    @property
    def ends(self) -> tuple[complex, complex]:
        return complex(self.centre[0].round(3)), complex(self.centre[-1].round(3))

    def reversed(self) -> "Street":
        return replace(self, centre=self.centre[::-1])


def street(*corners: complex, radius_m: float = 10, lanes: int = 1, median_m: float = 0) -> Street:
    return Street(rounded(list(corners), radius_m), lanes, median_m)


@dataclass(frozen=True)
class Plan:
    streets: list[Street]
    lane_width_m: float
    kerb_radius_m: float

    def mapped(self, move: Callable[[Curve], Curve]) -> "Plan":
        """The town with every point moved: shifted, rotated, stretched or bent."""
        return replace(self, streets=[replace(s, centre=move(s.centre)) for s in self.streets])

    def tiled(self, tiles: int) -> "Plan":
        """Copies in a row from west to east, each joined to the next by one street."""
        junctions = [end for s in self.streets for end in s.centre[[0, -1]]]
        west = min(junctions, key=lambda junction: junction.real)
        east = max(junctions, key=lambda junction: (junction.real, -abs(junction - west)))
        pitch = east - west + TILE_GAP_M
        link = street(west - TILE_GAP_M, west)
        copies = [
            replace(s, centre=s.centre + tile * pitch)
            for tile in range(1, tiles)
            for s in (link, *self.streets)
        ]
        return replace(self, streets=[*self.streets, *copies])

    def one_way(self) -> list[Street]:
        """Each street in both directions: roads 2k and 2k + 1 are street k."""
        return [way for s in self.streets for way in (s, s.reversed())]

    def network(self) -> Network:
        ways = self.one_way()
        ends = [way.ends for way in ways]
        leaving = defaultdict(list)
        for road, (start, _) in enumerate(ends):
            leaving[start].append(road)
        clearance_m = {
            junction: self.kerb_radius_m + max(self._half_width_m(ways[road]) for road in roads)
            for junction, roads in leaving.items()
        }
        roads = [
            self._lanes(way, (clearance_m[start], clearance_m[end]))
            for way, (start, end) in zip(ways, ends, strict=True)
        ]
        turns = []
        for road, (_, end) in enumerate(ends):
            ahead = [other for other in leaving[end] if other != road ^ 1]
            for other in ahead:
                turns += _turns(roads, road, other, only_way=len(ahead) == 1)
        return Network(roads, turns)

    def _half_width_m(self, way: Street) -> float:
        return way.median_m / 2 + way.lanes * self.lane_width_m

    def _lanes(self, way: Street, trim_m: tuple[float, float]) -> list[Curve]:
        centre = evenly(way.centre, trim_m=trim_m)
        right = -1j * direction(centre)
        offsets_m = self._half_width_m(way) - (np.arange(way.lanes) + 0.5) * self.lane_width_m
        return [evenly(centre + offset_m * right) for offset_m in offsets_m]


def _turns(roads: list[list[Curve]], road: int, other: int, only_way: bool) -> list[Turn]:
    """Right turns join the right lanes, left turns the left ones; straight on, all lanes go."""
    before, after = roads[road], roads[other]
    entry = np.sign(before[0][-1] - before[0][-2])
    exit_ = np.sign(after[0][1] - after[0][0])
    angle = np.angle(exit_ / entry)
    if only_way or abs(angle) < 0.6:
        lanes = product(range(len(before)), range(len(after)))
        pairs = [(a, b) for a, b in lanes if min(a, len(after) - 1) == b]
    else:
        pairs = [(0, 0) if angle < 0 else (len(before) - 1, len(after) - 1)]
    return [
        Turn(road, a, other, b, bend(before[a][-1], entry, after[b][0], exit_)) for a, b in pairs
    ]
