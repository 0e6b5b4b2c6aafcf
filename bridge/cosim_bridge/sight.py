"""Line of sight. Buildings block every line; vehicles block only lines between vehicles."""

from enum import IntEnum

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cosim_bridge.worlds.base import Frame, Scene
from cosim_protocol.arrays import Bools, Floats, Ints
from cosim_protocol.fleet import EMPTY


class Line(IntEnum):
    """What lies between two vehicles. A building outranks a vehicle."""

    CLEAR = 0
    VEHICLE = 1
    BUILDING = 2
    OUT_OF_RANGE = 3  # also from a vehicle to itself, and to one that is absent


class Sight:
    def __init__(self, scene: Scene) -> None:
        self._poles_m = np.array(scene.poles_m, dtype=float)
        outlines = scene.buildings_m
        walls = [np.hstack([corners, np.roll(corners, 1, axis=0)]) for corners in outlines]
        self._buildings = (
            np.array([[*c.min(axis=0), *c.max(axis=0)] for c in outlines], float).reshape(-1, 4),
            np.cumsum([0, *map(len, outlines)]),
            np.vstack([np.empty((0, 4)), *walls]),
        )

    def between_vehicles(self, frame: Frame, range_m: float) -> NDArray[np.int8]:
        """The `Line` between each two vehicles, (N, N) and symmetric."""
        yaw_rad = np.radians(frame.yaw_deg)
        bodies = np.column_stack([frame.position_m, np.cos(yaw_rad), np.sin(yaw_rad), frame.size_m])
        lines = np.full((len(bodies),) * 2, Line.OUT_OF_RANGE, np.int8)
        _trace_vehicles(bodies, float(range_m), self._buildings, lines)
        return lines

    def to_poles(self, frame: Frame, range_m: float) -> Bools:
        """Which poles each vehicle sees, (N, K)."""
        seen = np.zeros((len(frame.position_m), len(self._poles_m)), np.bool_)
        _trace_poles(frame.position_m.copy(), self._poles_m, float(range_m), self._buildings, seen)
        return seen


def within(frame: Frame, range_m: float) -> Bools:
    """Which other vehicles are in range of each, whatever lies between: (N, N)."""
    x_m, y_m = frame.position_m.T
    near: Bools = (x_m[:, None] - x_m) ** 2 + (y_m[:, None] - y_m) ** 2 <= range_m**2
    np.fill_diagonal(near, False)
    return near


def padded_ids(mask: Bools) -> Ints:
    """The true columns of each row, ascending and padded with EMPTY."""
    counts = mask.sum(axis=1)
    ids = np.full((len(mask), counts.max(initial=0)), EMPTY)
    ids[np.arange(ids.shape[1]) < counts[:, None]] = np.flatnonzero(mask) % max(mask.shape[1], 1)
    return ids


# Bounding boxes (B, 4); the first wall of each building (B + 1,); walls as two points (W, 4).
Buildings = tuple[Floats, Ints, Floats]


@njit(cache=True)
def _buildings_near(x: float, y: float, range_m: float, boxes: Floats, near: Ints) -> int:
    count = 0
    for b in range(len(boxes)):
        dx = max(boxes[b, 0] - x, x - boxes[b, 2], 0.0)
        dy = max(boxes[b, 1] - y, y - boxes[b, 3], 0.0)
        if dx * dx + dy * dy <= range_m * range_m:
            near[count] = b
            count += 1
    return count


@njit(cache=True, inline="always")
def _meets_wall(
    x: float, y: float, dx: float, dy: float, buildings: Buildings, near: Ints, count: int
) -> bool:
    boxes, first_wall, walls = buildings
    left, right, low, high = min(x, x + dx), max(x, x + dx), min(y, y + dy), max(y, y + dy)
    for place in range(count):
        b = near[place]
        if boxes[b, 0] > right or boxes[b, 2] < left or boxes[b, 1] > high or boxes[b, 3] < low:
            continue
        for w in range(first_wall[b], first_wall[b + 1]):
            ax, ay, bx, by = walls[w, 0] - x, walls[w, 1] - y, walls[w, 2] - x, walls[w, 3] - y
            side_a, side_b = dx * ay - dy * ax, dx * by - dy * bx
            if (side_a > 0) != (side_b > 0) and 0 <= (ax * by - ay * bx) / (side_b - side_a) <= 1:
                # Neighbouring lines tend to meet the same building, so try it first next time.
                near[0], near[place] = b, near[0]
                return True
    return False


@njit(cache=True, inline="always")
def _meets_body(x: float, y: float, dx: float, dy: float, bodies: Floats, k: int) -> bool:
    """Separating axes, in the body's frame: its two sides, and the line's normal."""
    cos, sin = bodies[k, 2], bodies[k, 3]
    mx, my = x + dx / 2 - bodies[k, 0], y + dy / 2 - bodies[k, 1]
    middle_u, middle_v = 2 * (mx * cos + my * sin), 2 * (my * cos - mx * sin)
    du, dv = dx * cos + dy * sin, dy * cos - dx * sin
    length, width = bodies[k, 4], bodies[k, 5]
    return bool(
        abs(middle_u) <= length + abs(du)
        and abs(middle_v) <= width + abs(dv)
        and abs(middle_u * dv - middle_v * du) <= length * abs(dv) + width * abs(du)
    )


@njit(cache=True)
def _trace_vehicles(
    bodies: Floats, range_m: float, buildings: Buildings, lines: NDArray[np.int8]
) -> None:
    near = np.empty(len(buildings[0]), np.int64)
    for i in range(len(bodies)):
        x, y = bodies[i, 0], bodies[i, 1]
        count = _buildings_near(x, y, range_m, buildings[0], near)
        for j in range(i + 1, len(bodies)):
            dx, dy = bodies[j, 0] - x, bodies[j, 1] - y
            if not dx * dx + dy * dy <= range_m * range_m:
                continue
            line = Line.CLEAR.value
            if _meets_wall(x, y, dx, dy, buildings, near, count):
                line = Line.BUILDING.value
            else:
                for k in range(len(bodies)):
                    if k != i and k != j and _meets_body(x, y, dx, dy, bodies, k):
                        line = Line.VEHICLE.value
                        break
            lines[i, j] = lines[j, i] = line


@njit(cache=True)
def _trace_poles(
    position_m: Floats, poles_m: Floats, range_m: float, buildings: Buildings, seen: Bools
) -> None:
    near = np.empty(len(buildings[0]), np.int64)
    for i in range(len(position_m)):
        x, y = position_m[i, 0], position_m[i, 1]
        count = _buildings_near(x, y, range_m, buildings[0], near)
        for k in range(len(poles_m)):
            dx, dy = poles_m[k, 0] - x, poles_m[k, 1] - y
            if dx * dx + dy * dy <= range_m * range_m:
                seen[i, k] = not _meets_wall(x, y, dx, dy, buildings, near, count)
