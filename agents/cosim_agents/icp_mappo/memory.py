"""Turns any number of measurements into a fixed number of inputs that no origin or angle changes.

Points are complex numbers. Each vehicle has a local frame that starts where it does, and keeps:

- anchors: the running mean of where each pole was seen. With GNSS and the neighbours' positions
  they give one fix per step, the precision-weighted mean of all that is measured;
- tracks: constant-velocity filters over those fixes, from sluggish to nimble;
- lines: the principal axis of the latest fixes, for windows from short to long;
- offsets: means of world minus local position, from slow to fast, without and with neighbours.

The network weighs these candidates. All are given relative to the reference track and offset, in
the frame of the heading, and in units of `unit_m`. Nothing here has a gradient.
"""

from math import copysign, log1p, sqrt
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cosim_protocol.arrays import Bools, Floats, Ints
from cosim_protocol.fleet import EMPTY

Points = NDArray[np.complex128]
Singles = NDArray[np.float32]

ACCELERATIONS_MPS2 = (0.3, 1.0, 3.0, 9.0)
WINDOWS = (8, 14, 24, 40, 70, 128)
FORGETTING = (0.03, 0.2, 1.0, 5.0, 30.0)
TRACKS, LINES, OFFSETS, KEPT = len(ACCELERATIONS_MPS2), len(WINDOWS), len(FORGETTING), WINDOWS[-1]
REFERENCE = 2  # among the tracks, and among the offsets
CANDIDATES = TRACKS + LINES  # as many as 2 * OFFSETS
SCALARS = 10
INPUTS = 4 * CANDIDATES + 2 * TRACKS + 2 + 3 * LINES + SCALARS
ANCHORS = 509  # a pole's slot is its id modulo this prime; a newcomer takes the slot over
LOST_AFTER_FIXES = 5

MEMORY = np.dtype(
    [
        ("anchor_m", "c16", ANCHORS),
        ("anchor_id", "i4", ANCHORS),
        ("sightings", "i4", ANCHORS),
        ("fix_m", "c16", KEPT),
        ("fix_weight", "f8", KEPT),
        ("track_m", "c16", TRACKS),
        ("track_mps", "c16", TRACKS),
        ("track_covariance", "f8", (TRACKS, 3)),
        ("offset_m", "c16", (2, OFFSETS)),
        ("offset_weight", "f8", (2, OFFSETS)),
        ("heading", "c16"),
        ("steps", "i8"),
        ("far_fixes", "i8"),
    ]
)


@njit(cache=True)
def advance(
    memory: NDArray[Any],
    constants: tuple[float, ...],
    afresh: Bools,
    gnss_m: Points,
    gnss_mps: Points,
    a2a_ids: Ints,
    a2a_m: Points,
    a2t_ids: Ints,
    a2t_m: Points,
    listener: Ints,
    sender: Ints,
    reported_m: Points,
    age_s: Floats,
    values: Singles,
    candidates: Singles,
    frames: Points,
) -> None:
    """One step of every vehicle. Lists of targets are flat; the last three are filled in."""
    step_s, unit_m, gnss_m2, drift_m2, velocity_m2, a2a_m2, a2t_m2 = constants
    a2a_width, a2t_width = len(a2a_ids) // len(afresh), len(a2t_ids) // len(afresh)
    report = 0
    for i in range(len(afresh)):
        own = memory[i]
        if own.steps and (afresh[i] or own.far_fixes >= LOST_AFTER_FIXES):
            memory[i] = memory[-1]
        _predict(own, step_s)
        predicted_m = own.track_m[REFERENCE]

        # Sums of weights, and of weighted distances from the prediction: GNSS, neighbours, poles.
        gnss, gnss_sum_m = _weighed(own, gnss_m[i], gnss_m2 + drift_m2)
        if gnss:
            own.far_fixes = own.far_fixes + 1 if gnss * (gnss_m2 + drift_m2) < 0.25 else 0
        heard, near, near_sum_m = 0, 0.0, 0j
        while report < len(listener) and listener[report] == i:
            for slot in range(i * a2a_width, (i + 1) * a2a_width):
                if a2a_ids[slot] == sender[report]:
                    variance_m2 = a2a_m2 + drift_m2 / 4 + (3 * age_s[report]) ** 2
                    weight, sum_m = _weighed(own, reported_m[report] + a2a_m[slot], variance_m2)
                    near, near_sum_m = near + weight, near_sum_m + sum_m
            heard, report = heard + 1, report + 1
        weight, sum_m = 0.0, 0j
        for slot in range(i * a2t_width, (i + 1) * a2t_width):
            k = a2t_ids[slot] % ANCHORS
            if own.anchor_id[k] == a2t_ids[slot]:
                pole = own.sightings[k] / (own.sightings[k] + 1) / a2t_m2
                weight += pole
                sum_m += pole * (own.anchor_m[k] + a2t_m[slot] - predicted_m)
        poles = weight
        offset_m, offset_weight = own.offset_m[1, REFERENCE], own.offset_weight[1, REFERENCE]
        if offset_weight:
            trust = offset_weight / (offset_weight + gnss + near)
            weight += trust * (gnss + near)
            sum_m += trust * (gnss_sum_m + near_sum_m - (gnss + near) * offset_m)

        innovation_m = sum_m / weight if weight else 0j
        _correct(own, predicted_m + innovation_m, weight, gnss_mps[i], velocity_m2)
        position_m, variance_m2 = own.track_m[REFERENCE], own.track_covariance[REFERENCE, 0]

        seen, novelty = 0, 0.0
        for slot in range(i * a2t_width, (i + 1) * a2t_width):
            if a2t_ids[slot] != EMPTY:
                k = a2t_ids[slot] % ANCHORS
                count = own.sightings[k] + 1 if own.anchor_id[k] == a2t_ids[slot] else 1
                own.anchor_m[k] += (position_m - a2t_m[slot] - own.anchor_m[k]) / count
                own.anchor_id[k], own.sightings[k] = a2t_ids[slot], count
                seen, novelty = seen + 1, novelty + 1 / count
        # The local frame slips as far as new anchors take over from old ones.
        slip_m2 = variance_m2 * (novelty / max(seen, 1)) ** 2
        moved_m = position_m - predicted_m
        _average(own, 0, gnss, gnss_sum_m - gnss * moved_m, slip_m2)
        _average(own, 1, gnss + near, gnss_sum_m + near_sum_m - (gnss + near) * moved_m, slip_m2)
        if own.steps or seen or gnss or near:
            own.steps += 1

        offset_weight = own.offset_weight[1, REFERENCE]
        frames[0, i] = position_m + own.offset_m[1, REFERENCE] if offset_weight else np.nan
        frames[1, i], frames[2, i] = own.track_mps[REFERENCE], own.heading
        scalars = (
            3 * weight * unit_m**2,
            3 * gnss * unit_m**2,
            6 * near * unit_m**2,
            poles * unit_m**2,
            float(heard),
            variance_m2 / unit_m**2,
            10 / (1 + offset_weight * unit_m**2),
            drift_m2 / unit_m**2,
            unit_m,
            1.0 if velocity_m2 else 0.0,
        )
        for k in range(SCALARS):
            values[i, k] = log1p(scalars[k])
        _describe(own, innovation_m, unit_m, values[i, SCALARS:], candidates[i])


@njit(cache=True)
def _weighed(own: Any, world_m: complex, variance_m2: float) -> tuple[float, complex]:
    """A fix's weight, which falls beyond 3 deviations, and that times its offset from the track."""
    offset_m = world_m - own.track_m[REFERENCE]
    if not abs(offset_m) < 1e12:
        return 0.0, 0j
    weight, offset_weight = 1 / variance_m2, own.offset_weight[1, REFERENCE]
    if offset_weight:
        expected_m2 = 2 * (variance_m2 + own.track_covariance[REFERENCE, 0] + 1 / offset_weight)
        weight /= max(abs(offset_m - own.offset_m[1, REFERENCE]) ** 2 / (9 * expected_m2), 1)
    return weight, weight * offset_m


@njit(cache=True)
def _predict(own: Any, step_s: float) -> None:
    for k in range(TRACKS):
        covariance, push = own.track_covariance[k], (ACCELERATIONS_MPS2[k] * step_s) ** 2
        if own.steps:
            own.track_m[k] += step_s * own.track_mps[k]
            covariance[0] += step_s * (2 * covariance[1] + step_s * (covariance[2] + push / 4))
            covariance[1] += step_s * (covariance[2] + push / 2)
            covariance[2] += push
        else:
            covariance[2], own.heading = 50, 1


@njit(cache=True)
def _correct(own: Any, fix_m: complex, weight: float, mps: complex, velocity_m2: float) -> None:
    own.fix_m[own.steps % KEPT], own.fix_weight[own.steps % KEPT] = fix_m, weight
    for k in range(TRACKS):
        _update(own, k, 0, fix_m - own.track_m[k], weight)
        if velocity_m2 and abs(mps) < np.inf:
            _update(own, k, 1, mps - own.track_mps[k], 1 / velocity_m2)
    # The heading follows the velocity quickly in motion, and hardly at all while standing.
    heading = own.heading + 0.1 * own.track_mps[1] * abs(own.track_mps[1])
    own.heading = heading / abs(heading) if heading else 1


@njit(cache=True)
def _update(own: Any, k: int, measured: int, innovation: complex, weight: float) -> None:
    """A Kalman update of track k by its position (0) or its velocity (1)."""
    covariance = own.track_covariance[k]
    with_position, with_velocity = covariance[measured], covariance[measured + 1]
    scale = weight / (1 + weight * covariance[2 * measured])
    own.track_m[k] += scale * with_position * innovation
    own.track_mps[k] += scale * with_velocity * innovation
    covariance[0] -= scale * with_position**2
    covariance[1] -= scale * with_position * with_velocity
    covariance[2] -= scale * with_velocity**2


@njit(cache=True)
def _average(own: Any, kind: int, weight: float, sum_m: complex, slip_m2: float) -> None:
    for k in range(OFFSETS):
        total = own.offset_weight[kind, k]
        total = total / (1 + total * FORGETTING[k] * slip_m2) + weight
        if weight:
            own.offset_m[kind, k] += (sum_m - weight * own.offset_m[kind, k]) / total
        own.offset_weight[kind, k] = total


@njit(cache=True)
def _describe(
    own: Any, innovation_m: complex, unit_m: float, values: Singles, candidates: Singles
) -> None:
    position_m, back = own.track_m[REFERENCE], own.heading.conjugate()
    scale = back / unit_m
    vectors = np.zeros(2 * CANDIDATES + TRACKS + 1 + LINES, np.complex128)
    for k in range(TRACKS):
        vectors[k] = (own.track_m[k] - position_m) * scale
        vectors[2 * CANDIDATES + k] = (own.track_mps[k] - own.track_mps[REFERENCE]) * back
    vectors[2 * CANDIDATES + REFERENCE] = own.track_mps[REFERENCE] * back / 3
    vectors[2 * CANDIDATES + TRACKS] = innovation_m * scale
    for k in range(2 * OFFSETS):
        kind, speed = divmod(k, OFFSETS)
        if own.offset_weight[kind, speed]:
            offset_m = own.offset_m[kind, speed] - own.offset_m[1, REFERENCE]
            vectors[CANDIDATES + k] = offset_m * scale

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
            thickness = max(size / total - abs(centre) ** 2 - abs(spread), 0) / 2
            vectors[TRACKS + line] = (centre - doubled * centre.conjugate()) / 2
            vectors[line - LINES] = complex(sqrt(abs(spread)) / 5, 3 * doubled.imag)
            values[line] = log1p(thickness * total / WINDOWS[line] * unit_m**2)
            line += 1

    for k in range(len(vectors)):
        for axis, value in enumerate((vectors[k].real, vectors[k].imag)):
            values[LINES + 2 * k + axis] = copysign(log1p(2 * abs(value)), value)
            if k < 2 * CANDIDATES:
                limit = 3 if k < CANDIDATES else 30
                candidates[k // CANDIDATES, axis, k % CANDIDATES] = min(max(value, -limit), limit)
