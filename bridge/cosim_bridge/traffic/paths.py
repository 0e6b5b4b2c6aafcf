"""From routes, which are lists of roads, to the points that drivers steer for."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from cosim_bridge.traffic.curves import Curve, curvature, evenly, to_xy
from cosim_bridge.traffic.network import Network
from cosim_protocol.arrays import Ints
from cosim_protocol.errors import CosimError

START_SPACING_M = 9
LANE_CHANGE_M = 25
CLEARANCE_M = 2.5
POINT = np.dtype([("at", "c16"), ("curvature", "f8"), ("left_m", "f8"), ("turn", "i8")])


class Start(NamedTuple):
    road: int
    lane: int
    along_m: int


class Paths(NamedTuple):
    points: NDArray[np.void]  # POINT; `left_m` to the lane's end; `turn` is -1 on a road
    order: NDArray[np.int32]  # rows of `points`, a metre apart, one vehicle after the other
    bounds: Ints  # (N + 1,): where each vehicle's part of `order` begins
    rivals: Ints  # (turns, most rivals): the turns that cross or join each, padded with -1


def choose_starts(network: Network, vehicles: int, rng: np.random.Generator) -> list[Start]:
    places = [
        Start(road, lane, along_m)
        for road, lanes in enumerate(network.roads)
        for lane, centre in enumerate(lanes)
        for along_m in range(2, len(centre) - 6, START_SPACING_M)
    ]
    if vehicles > len(places):
        raise CosimError(
            f"These streets have room for {len(places)} vehicles, not {vehicles}. "
            "Use fewer vehicles, more tiles or a larger map."
        )
    return [places[place] for place in rng.permutation(len(places))[:vehicles]]


def lay_paths(network: Network, starts: list[Start], routes: list[list[int]]) -> Paths:
    """Vehicles keep their lane, unless their next turn leaves from another."""
    pieces = [_points(turn.centre, index) for index, turn in enumerate(network.turns)]
    piece_of: dict[tuple[int, int, int], int] = {}
    sequences = []
    for start, route in zip(starts, routes, strict=True):
        lane, sequence = start.lane, []
        for road, next_road in pairwise(route):
            options = network.exits[road][next_road]
            _, index = min((abs(network.turns[i].from_lane - lane), i) for i in options)
            turn = network.turns[index]
            if (key := (road, lane, turn.from_lane)) not in piece_of:
                piece_of[key] = len(pieces)
                lanes = network.roads[road]
                pieces.append(_points(_lane_change(lanes[lane], lanes[turn.from_lane]), -1))
            sequence += [piece_of[key], index]
            lane = turn.to_lane
        sequences.append(sequence)
    ends = np.cumsum([len(piece) for piece in pieces])
    rows = np.split(np.arange(ends[-1], dtype=np.int32), ends[:-1])
    orders = [
        np.concatenate([rows[piece] for piece in sequence])[start.along_m :]
        for start, sequence in zip(starts, sequences, strict=True)
    ]
    bounds = np.cumsum([0, *map(len, orders)])
    return Paths(
        np.concatenate(pieces, dtype=POINT), np.concatenate(orders), bounds, _rivals(network)
    )


def _lane_change(old: Curve, new: Curve) -> Curve:
    if old is new:
        return old
    from_middle_m = np.arange(len(old)) - (len(old) - 1) / 2
    share = np.sin(np.pi * np.clip(from_middle_m / min(LANE_CHANGE_M, len(old) - 1), -0.5, 0.5))
    return np.asarray(old + (evenly(new, len(old)) - old) * (share + 1) / 2)


def _points(centre: Curve, turn: int) -> NDArray[np.void]:
    """All but the last point, which is the next piece's first."""
    points = np.empty(len(centre), POINT)
    points["at"], points["curvature"], points["turn"] = centre, curvature(centre), turn
    points["left_m"] = np.arange(len(centre))[::-1]
    return points[:-1]


def _rivals(network: Network) -> Ints:
    lines = [shapely.LineString(to_xy(turn.centre)) for turn in network.turns]
    rivals: list[list[int]] = [[] for _ in lines]
    for one, other in shapely.STRtree(lines).query(lines, "dwithin", CLEARANCE_M).T:
        a, b = network.turns[one], network.turns[other]
        in_line = a.to_road == b.from_road or b.to_road == a.from_road
        if (a.from_road, a.from_lane) != (b.from_road, b.from_lane) and not in_line:
            rivals[one].append(other)
    width = max(map(len, rivals))
    return np.array([row + [-1] * (width - len(row)) for row in rivals], np.int64)
