"""What a vehicle remembers outside its LSTM: `own` is one record of `MEMORY`.

Points are complex numbers. Each vehicle has a local frame that starts where it does, and keeps:

- anchors: the running mean of where each pole was seen;
- fixes: for each step, the precision-weighted mean of all that was measured;
- tracks: constant-velocity filters over the fixes, from sluggish to nimble;
- offsets: means of world minus local position, from slow to fast, without and with neighbours;
- streets: the sum of the directions in which it has driven straight, modulo a right angle.
"""

from typing import Any

import numpy as np

from cosim_agents.compiled import inner

ACCELERATIONS_MPS2 = (0.3, 1.0, 3.0, 9.0)
WINDOWS = (8, 14, 24, 40, 70, 128)
FORGETTING = (0.03, 0.2, 1.0, 5.0, 30.0)
TRACKS, LINES, OFFSETS, KEPT = len(ACCELERATIONS_MPS2), len(WINDOWS), len(FORGETTING), WINDOWS[-1]
REFERENCE = 2  # among the tracks, and among the offsets
ANCHORS = 509  # a pole's slot is its id modulo this prime; a newcomer takes the slot over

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
        ("streets", "c16"),
        ("streets_weight", "f8"),
        ("steps", "i8"),
        ("far_fixes", "i8"),
    ]
)


@inner
def weighed(own: Any, world_m: complex, variance_m2: float) -> tuple[float, complex]:
    """A fix's weight, which falls beyond 3 deviations, and that times its offset from the track."""
    offset_m = world_m - own.track_m[REFERENCE]
    if not abs(offset_m) < 1e12:
        return 0.0, 0j
    weight, offset_weight = 1 / variance_m2, own.offset_weight[1, REFERENCE]
    if offset_weight:
        expected_m2 = 2 * (variance_m2 + own.track_covariance[REFERENCE, 0] + 1 / offset_weight)
        weight /= max(abs(offset_m - own.offset_m[1, REFERENCE]) ** 2 / (9 * expected_m2), 1)
    return weight, weight * offset_m


@inner
def predict(own: Any, step_s: float) -> None:
    for k in range(TRACKS):
        covariance, push = own.track_covariance[k], (ACCELERATIONS_MPS2[k] * step_s) ** 2
        if own.steps:
            own.track_m[k] += step_s * own.track_mps[k]
            covariance[0] += step_s * (2 * covariance[1] + step_s * (covariance[2] + push / 4))
            covariance[1] += step_s * (covariance[2] + push / 2)
            covariance[2] += push
        else:
            covariance[2], own.heading = 50, 1


@inner
def correct(own: Any, fix_m: complex, weight: float, mps: complex, velocity_m2: float) -> None:
    own.fix_m[own.steps % KEPT], own.fix_weight[own.steps % KEPT] = fix_m, weight
    for k in range(TRACKS):
        _update(own, k, 0, fix_m - own.track_m[k], weight)
        if velocity_m2 and abs(mps) < np.inf:
            _update(own, k, 1, mps - own.track_mps[k], 1 / velocity_m2)
    # The heading follows the velocity quickly in motion, and hardly at all while standing.
    heading = own.heading + 0.1 * own.track_mps[1] * abs(own.track_mps[1])
    own.heading = heading / abs(heading) if heading else 1


@inner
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


@inner
def average(own: Any, kind: int, weight: float, sum_m: complex, slip_m2: float) -> None:
    for k in range(OFFSETS):
        total = own.offset_weight[kind, k]
        total = total / (1 + total * FORGETTING[k] * slip_m2) + weight
        if weight:
            own.offset_m[kind, k] += (sum_m - weight * own.offset_m[kind, k]) / total
        own.offset_weight[kind, k] = total
