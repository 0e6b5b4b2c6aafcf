"""Plane curves as arrays of complex numbers x + iy, so that a product is a rotation."""

import numpy as np
from numpy.typing import NDArray

from cosim_protocol.arrays import Floats

Curve = NDArray[np.complex128]


def to_xy(points: Curve) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


def distance_along(curve: Curve) -> Floats:
    return np.concatenate([[0], np.cumsum(np.abs(np.diff(curve)))])


def evenly(curve: Curve, points: int | None = None, trim_m: tuple[float, float] = (0, 0)) -> Curve:
    """The curve less its trimmed ends, with its points evenly spaced: by default, a metre apart."""
    along_m = distance_along(curve)
    start_m, end_m = trim_m[0], along_m[-1] - trim_m[1]
    points = points or max(2, round(end_m - start_m) + 1)
    return np.asarray(np.interp(np.linspace(start_m, end_m, points), along_m, curve), complex)


def direction(curve: Curve) -> Curve:
    return np.asarray(np.exp(1j * np.angle(np.gradient(curve))))


def curvature(curve: Curve) -> Floats:
    """Unsigned, in 1/m, of a curve with points a metre apart; a kink spreads over 4 m."""
    heading = np.unwrap(np.angle(np.gradient(curve)))
    padded = np.concatenate([heading[:1], heading[:1], heading, heading[-1:], heading[-1:]])
    return np.abs(padded[4:] - padded[:-4]) / 4


def bend(start: complex, entry: complex, end: complex, exit_: complex) -> Curve:
    """A Bézier curve between two points and unit directions; nearly an arc in a right angle."""
    handle_m = 0.39 * abs(end - start)
    t = np.linspace(0, 1, 33, dtype=complex)
    near_start = (1 - t) * start + 3 * t * (start + handle_m * entry)
    near_end = t * end + 3 * (1 - t) * (end - handle_m * exit_)
    return evenly((1 - t) ** 2 * near_start + t**2 * near_end)


def rounded(corners: list[complex], radius_m: float) -> Curve:
    """A line through corners, which are cut from `radius_m` before them to as far after."""
    parts = [np.array(corners[:1], complex)]
    for before, corner, after in zip(corners, corners[1:], corners[2:], strict=False):
        entry, exit_ = np.sign(corner - before), np.sign(after - corner)
        parts.append(bend(corner - radius_m * entry, entry, corner + radius_m * exit_, exit_))
    return evenly(np.concatenate([*parts, corners[-1:]]))
