"""The positions and offsets among which the network weighs, and what it is told of them.

The positions are those of the tracks, and the nearest points on the principal axes of the latest
fixes, for windows from short to long. All are relative to the reference track and offset, along
and across the heading, and in units of `unit_m`: no origin, angle or scale changes them.
"""

from math import copysign, log1p, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosim_agents.compiled import inner
from cosim_agents.icp_mappo.memory import (
    KEPT,
    LINES,
    OFFSETS,
    REFERENCE,
    TRACKS,
    WINDOWS,
)

Singles = NDArray[np.float32]

VECTORS = 2 * TRACKS + LINES + 2 * OFFSETS
CANDIDATES = VECTORS + 1  # the last is constant
DESCRIBED = 2 * VECTORS + 3 * LINES
STEP = 0.25  # what a weight of 1 takes of a candidate


@inner
def describe(
    own: Any, innovation_m: complex, unit_m: float, values: Singles, candidates: Singles
) -> None:
    """Fill in one vehicle's `values` (DESCRIBED,) and `candidates` (2, CANDIDATES)."""
    position_m, scale = own.track_m[REFERENCE], own.heading.conjugate() / unit_m
    for k in range(TRACKS):
        position = (own.track_m[k] - position_m) * scale
        velocity = (own.track_mps[k] - own.track_mps[REFERENCE]) * scale
        if k == REFERENCE:  # These would be 0.
            position, velocity = innovation_m * scale / 2, own.track_mps[k] / own.heading / 5
        _put(position, 3, k, values, candidates)
        _put(velocity / 2, 1.5, TRACKS + k, values, candidates)
    for k in range(2 * OFFSETS):
        kind, pace = k // OFFSETS, k % OFFSETS
        if own.offset_weight[kind, pace]:
            offset_m = own.offset_m[kind, pace] - own.offset_m[1, REFERENCE]
            _put(2 * offset_m * scale, 60, 2 * TRACKS + k, values, candidates)
    candidates[0, -1] = candidates[1, -1] = STEP

    total, first, second, size, line = 1e-12, 0j, 0j, 0.0, 0
    for age in range(KEPT):
        slot = (own.steps - 1 - age) % KEPT
        weight, fix = own.fix_weight[slot], (own.fix_m[slot] - position_m) * scale
        total, first, second = total + weight, first + weight * fix, second + weight * fix * fix
        size += weight * (fix.real**2 + fix.imag**2)
        if age + 1 == WINDOWS[line]:
            centre = first / total
            spread = second / total - centre * centre  # its angle is twice the line's
            doubled = spread / (abs(spread) + 1e-9)
            nearest = (centre - doubled * centre.conjugate()) / 2
            thickness = max(size / total - abs(centre) ** 2 - abs(spread), 0) / 2
            misfit = thickness * total / WINDOWS[line] * unit_m**2  # 1 where only noise is left
            k = VECTORS - LINES + line
            _put(nearest, 30, k, values, candidates)
            for axis in range(2):  # A line that misses the track or the fixes counts for less.
                candidates[axis, k] /= 1 + abs(nearest) ** 2 / 2 + max(misfit - 1.5, 0)
            values[2 * VECTORS + line] = log1p(misfit)
            values[2 * VECTORS + LINES + line] = log1p(sqrt(abs(spread)) / 3)
            values[2 * VECTORS + 2 * LINES + line] = _squashed(3 * doubled.imag)
            line += 1


@inner
def _put(vector: complex, limit: float, k: int, values: Singles, candidates: Singles) -> None:
    for axis in range(2):
        value = vector.imag if axis else vector.real
        values[2 * k + axis] = _squashed(value)
        candidates[axis, k] = STEP * min(max(value, -limit), limit)


@inner
def _squashed(value: float) -> float:
    return copysign(log1p(2 * abs(value)), value)
