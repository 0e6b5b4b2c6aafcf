"""Poles and buildings for a map that has only lanes."""

import numpy as np
import shapely

from cosim_bridge.traffic.network import Network
from cosim_protocol.arrays import Floats

# As in CARLA's Town02, from the centre of the nearest lane.
POLE_OFFSET_M = 2.6
POLE_SPACING_M = 35
SETBACK_M = 7.0
WIDEST_MEDIAN_M = 6
SMALLEST_BUILDING_M2 = 60


class Roadside:
    def __init__(self, network: Network, pole_offset_m: float = POLE_OFFSET_M) -> None:
        lines = shapely.simplify([shapely.LineString(line) for line in network.centre_lines()], 0.1)
        reach_m = pole_offset_m + WIDEST_MEDIAN_M / 2
        paved = shapely.union_all(shapely.buffer(lines, reach_m, quad_segs=3))
        self._paved = paved.buffer(pole_offset_m - reach_m, quad_segs=3).simplify(0.05)
        self._pole_offset_m = pole_offset_m
        self._kerbs = self._paved.boundary

    def usual_pole_count(self) -> int:
        return int(self._kerbs.length / POLE_SPACING_M)

    def poles(self, count: int, phase: float | Floats = 0.5) -> Floats:
        """One pole in each of `count` equal stretches of kerb, at `phase` (0 to 1) along it."""
        shares = (np.arange(count) + phase) / max(count, 1)
        points = shapely.line_interpolate_point(self._kerbs, shares, normalized=True)
        return np.asarray(shapely.get_coordinates(points).round(2))

    def buildings(self, setback_m: float = SETBACK_M) -> list[Floats]:
        """One building fills each block. The town's outside is left open: it hides nothing."""
        open_ground = self._paved.buffer(setback_m - self._pole_offset_m, quad_segs=3)
        blocks = shapely.get_parts(self._paved.convex_hull - open_ground)
        return [
            shapely.get_coordinates(block.simplify(0.7).exterior)[:-1].round(2)
            for block in blocks
            if block.area >= SMALLEST_BUILDING_M2
        ]
