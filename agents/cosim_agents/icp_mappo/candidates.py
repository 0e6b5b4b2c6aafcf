"""The corrections among which the network weighs, and what it is told of them.

They come from the tracks, the offsets, the latest fixes, and lines through those fixes over
windows from short to long: each as it fits best, and turned to the direction of the streets. All
are relative to the reference track and offset, along and across the heading, and in units of
`unit_m`, so no origin, angle or scale changes them.
"""

from cmath import sqrt
from math import copysign, log1p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosim_agents.compiled import inner
from cosim_agents.icp_mappo.memory import KEPT, LINES, OFFSETS, REFERENCE, TRACKS, WINDOWS

Singles = NDArray[np.float32]

RECENT = 6
FIRST_LINE = 2 * TRACKS + 2 * OFFSETS + RECENT
VECTORS = FIRST_LINE + 2 * LINES
CANDIDATES = VECTORS + 1  # the last is constant
DESCRIBED = 2 * VECTORS + 3 * LINES + 1
STEP = 0.25  # what a weight of 1 takes of a candidate
STREETS_KEPT = 0.9997  # after each line


@inner
def describe(own: Any, step_s: float, unit_m: float, values: Singles, candidates: Singles) -> None:
    """Fill in one vehicle's `values` (DESCRIBED,) and `candidates` (2, CANDIDATES)."""
    position_m, velocity_mps = own.track_m[REFERENCE], own.track_mps[REFERENCE]
    scale = own.heading.conjugate() / unit_m
    for k in range(TRACKS):
        velocity = (own.track_mps[k] - velocity_mps) * scale / 2
        _put((own.track_m[k] - position_m) * scale, 3, k, values, candidates)
        _put(velocity, 1.5, TRACKS + k, values, candidates)
    _put(velocity_mps * scale * unit_m / 5, 0, REFERENCE, values, candidates)  # its slot is free
    for k in range(2 * OFFSETS):
        kind, pace = k // OFFSETS, k % OFFSETS
        if own.offset_weight[kind, pace]:
            offset_m = own.offset_m[kind, pace] - own.offset_m[1, REFERENCE]
            _put(2 * offset_m * scale, 60, 2 * TRACKS + k, values, candidates)
    for age in range(RECENT):
        slot = (own.steps - 1 - age) % KEPT
        fix = (own.fix_m[slot] + age * step_s * velocity_mps - position_m) * scale
        trust = min(own.fix_weight[slot] * unit_m**2 / 5, 0.6)
        _put(trust * fix, 2, FIRST_LINE - RECENT + age, values, candidates)
    candidates[0, -1] = candidates[1, -1] = STEP
    _describe_lines(own, unit_m, values, candidates)


@inner
def _describe_lines(own: Any, unit_m: float, values: Singles, candidates: Singles) -> None:
    """A line's direction u is kept as u², and that of streets at right angles as u⁴."""
    scale, turn = (
        own.heading.conjugate() / unit_m,
        (own.heading * own.heading) * (own.heading * own.heading),
    )
    street = sqrt(own.streets * turn.conjugate() / (abs(own.streets) + 1e-9))
    values[-1] = abs(own.streets) / (own.streets_weight + 1)
    total, first, second, size, line = 1e-12, 0j, 0j, 0.0, 0
    for age in range(KEPT):
        slot = (own.steps - 1 - age) % KEPT
        weight, fix = own.fix_weight[slot], (own.fix_m[slot] - own.track_m[REFERENCE]) * scale
        total, first, second = total + weight, first + weight * fix, second + weight * fix * fix
        size += weight * (fix.real**2 + fix.imag**2)
        if age + 1 < WINDOWS[line]:
            continue
        centre = first / total
        spread = second / total - centre * centre
        fitted = spread / (abs(spread) + 1e-9)
        for snapped in range(2):
            direction, k = street if snapped else fitted, FIRST_LINE + 2 * line + snapped
            nearest = (centre - direction * centre.conjugate()) / 2
            thickness = size / total - abs(centre) ** 2 - (spread * direction.conjugate()).real
            misfit = max(thickness, 0) / 2 * total / WINDOWS[line] * unit_m**2  # 1 for pure noise
            fit = 1 / (1 + 2 * max(misfit - 1.3, 0))
            _put(nearest, 30, k, values, candidates)
            for axis in range(2):  # A line that misses the track or the fixes counts for less.
                candidates[axis, k] *= fit / (1 + abs(nearest) ** 2 / 2)
            values[2 * VECTORS + 3 * line + snapped] = _squashed(misfit - 1)
            if not snapped:
                sureness = min(abs(spread) * total * unit_m**2 / 2000, 3) * fit**3
                own.streets = STREETS_KEPT * own.streets + sureness * fitted * fitted * turn
                own.streets_weight = STREETS_KEPT * own.streets_weight + sureness
        values[2 * VECTORS + 3 * line + 2] = log1p(abs(spread) / 10) / 2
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
