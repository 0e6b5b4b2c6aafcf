"""Eqs. 2-4 as updates of a joint filter. Each measurement has C columns, like the mean."""

import numpy as np

from cosim_agents.compiled import inner, plain
from cosim_agents.kalman.algebra import correct, project, transform
from cosim_agents.kalman.joint import (
    COMMON_DRIFT,
    DRIFT,
    POLES_USED,
    VELOCITY,
    Joint,
    Model,
    pole_state,
    slot_of,
    track_state,
)
from cosim_protocol.arrays import Floats, Ints
from cosim_protocol.fleet import EMPTY

OUTLIER_GATE = 13.8  # χ² with two degrees of freedom: one good fix in 1000 fails it
TOP_SPEED_MPS = 30.0
NEVER_SETTLED = plain(2**62)


@inner
def _load(joint: Joint, measured: Floats) -> None:
    for c in range(len(joint.residual)):
        joint.residual[c] = measured[c]


@inner
def fuse_difference(joint: Joint, plus: int, minus: int, measured: Floats, variance: float) -> None:
    _load(joint, measured)
    joint.terms[0], joint.terms[1] = plus, minus
    joint.weights[0], joint.weights[1] = 1.0, -1.0
    correct(joint, project(joint, plain(2)) + variance)


@inner
def fuse_gnss(
    joint: Joint, model: Model, track: int, step: int, fix_m: Floats, velocity_mps: Floats
) -> None:
    """fix = position + own drift + common drift. `step` is the present one."""
    state = track_state(model, track)
    if np.isfinite(velocity_mps[0] + velocity_mps[1] + model.velocity_variance):
        _load(joint, velocity_mps)
        joint.terms[0], joint.weights[0] = state + VELOCITY, 1.0
        correct(joint, project(joint, plain(1)) + model.velocity_variance)
    if not np.isfinite(fix_m[0] + fix_m[1]):
        return
    _load(joint, fix_m)
    joint.terms[0], joint.terms[1], joint.terms[2] = state, COMMON_DRIFT, state + DRIFT
    joint.weights[0] = joint.weights[1] = joint.weights[2] = 1.0
    variance = project(joint, model.track_states) + model.gnss_variance
    # The common drift has moved on since a late fix was taken.
    lag_steps = step - joint.track_steps[track]
    variance += 2 * model.common_drift_variance * (1 - model.drift_kept**lag_steps)
    if model.outlier_variance > 0 and _is_suspect(joint, model, track, fix_m, variance):
        variance += model.outlier_variance
    correct(joint, variance)


@inner
def _is_suspect(joint: Joint, model: Model, track: int, fix_m: Floats, variance: float) -> bool:
    """Whether the fix is more likely an outlier than not, given the prediction.

    If that is too vague to tell, or the last fix surprised it too, as in a hard brake, the fix
    must agree with the last one instead: two outliers seldom do.
    """
    last, step = joint.last_fixes[track], joint.track_steps[track]
    gap_s, was_surprise = (step - last[2]) * model.step_s, last[3] > 0
    allowed_m = TOP_SPEED_MPS * gap_s + np.sqrt(2 * OUTLIER_GATE * model.gnss_variance)
    is_recent = gap_s <= max(1.0, 2 * model.step_s)
    agrees = is_recent and np.hypot(fix_m[0] - last[0], fix_m[1] - last[1]) <= allowed_m

    wide = variance + model.outlier_variance
    squared_m2 = joint.residual[0] ** 2 + joint.residual[1] ** 2
    gate = 2 * np.log(model.good_fix_odds * wide / variance)
    surprises = squared_m2 * (1 / variance - 1 / wide) > gate
    last[0], last[1], last[2], last[3] = fix_m[0], fix_m[1], step, surprises
    if surprises:
        return not (was_surprise and agrees)
    is_vague = OUTLIER_GATE * (variance - model.gnss_variance) >= model.outlier_variance / 2
    return is_vague and not agrees


@inner
def fuse_poles(
    joint: Joint, model: Model, track: int, ids: Ints, measured_m: Floats, settled_count: int
) -> None:
    """A2T measurements (P, C) of one track, adding to the map the poles that it lacks.

    Poles already detected `settled_count` times are fused through the mean of their measurements.
    That is one update in place of many, and keeps nearly all that they say about the track.
    """
    state = track_state(model, track)
    _fuse_mean_of_settled(joint, model, state, ids, measured_m, settled_count)
    farthest = EMPTY
    for p in range(len(ids)):
        if ids[p] == EMPTY:
            continue
        slot = slot_of(joint.pole_ids, ids[p])
        if slot == EMPTY:
            if joint.counts[POLES_USED] < len(joint.pole_ids):
                slot = joint.counts[POLES_USED]
                joint.counts[POLES_USED] += 1
            else:  # A full map keeps the poles nearest to the first track, which is its owner.
                farthest = _farthest_pole(joint, model) if farthest == EMPTY else farthest
                if not _is_nearer(joint, model, state, measured_m[p], farthest):
                    continue
                slot, farthest = farthest, EMPTY
            joint.pole_ids[slot], joint.pole_counts[slot] = ids[p], 1
            pole = pole_state(joint, slot)  # Its first detection defines it, with no prior.
            transform(joint, pole, 0.0, state, 1.0)
            joint.covariance[pole, pole] += model.a2t_variance
            for c in range(len(joint.mean)):
                joint.mean[c, pole] -= measured_m[p, c]
        elif joint.pole_counts[slot] < settled_count:
            joint.pole_counts[slot] += 1
            pole = pole_state(joint, slot)
            fuse_difference(joint, state, pole, measured_m[p], model.a2t_variance)


@inner
def _fuse_mean_of_settled(
    joint: Joint, model: Model, state: int, ids: Ints, measured_m: Floats, settled_count: int
) -> None:
    for c in range(len(joint.residual)):
        joint.residual[c] = 0
    count = 0
    for p in range(len(ids)):
        slot = slot_of(joint.pole_ids, ids[p])
        if (
            slot != EMPTY
            and joint.pole_counts[slot] >= settled_count
            and count < len(joint.pole_ids)
        ):
            count += 1
            joint.terms[count], joint.weights[count] = pole_state(joint, slot), -1.0
            for c in range(len(joint.residual)):
                joint.residual[c] += measured_m[p, c]
    if count:
        joint.terms[0], joint.weights[0] = state, count
        correct(joint, project(joint, count + 1) + count * model.a2t_variance)


@inner
def squared_range_m2(joint: Joint, model: Model, x_m: float, y_m: float) -> float:
    """From the first track."""
    own = track_state(model, plain(0))
    return float((x_m - joint.mean[0, own]) ** 2 + (y_m - joint.mean[1, own]) ** 2)


@inner
def _farthest_pole(joint: Joint, model: Model) -> int:
    farthest, most_m2 = 0, -1.0
    for slot in range(len(joint.pole_ids)):
        pole = pole_state(joint, slot)
        range_m2 = squared_range_m2(joint, model, joint.mean[0, pole], joint.mean[1, pole])
        if range_m2 > most_m2:
            farthest, most_m2 = slot, range_m2
    return farthest


@inner
def _is_nearer(joint: Joint, model: Model, state: int, measured_m: Floats, slot: int) -> bool:
    """Whether a measured pole is nearer than a known one, by a margin that noise cannot bridge."""
    x_m, y_m, pole = joint.mean[0], joint.mean[1], pole_state(joint, slot)
    new_m2 = squared_range_m2(joint, model, x_m[state] - measured_m[0], y_m[state] - measured_m[1])
    return 1.5 * new_m2 < squared_range_m2(joint, model, x_m[pole], y_m[pole])
