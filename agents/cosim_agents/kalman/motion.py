"""How states begin and move. Per axis and step, with acceleration a ~ N(0, σ²):

    p += v dt + a dt² / 2      v += a dt      drift = ρ drift + N(0, (1 - ρ²) σ_drift²)

A long step holds several accelerations, so p also gets noise that is independent of v.

Tracks move independently, so each may stand at a step of its own. That is what lets a late
payload be fused exactly, at the step in which it was measured.
"""

from cosim_agents.compiled import inner
from cosim_agents.kalman.algebra import restart, transform
from cosim_agents.kalman.joint import (
    COMMON_DRIFT,
    DRIFT,
    POLES_USED,
    VELOCITY,
    Joint,
    Model,
    track_state,
)
from cosim_protocol.arrays import Floats
from cosim_protocol.fleet import EMPTY

# Priors wide enough to say nothing. They are centred on a first measurement, not on the origin.
DIFFUSE_POSITION_M2 = 1e6
DIFFUSE_VELOCITY_M2PS2 = 30.0**2


@inner
def clear(joint: Joint, model: Model) -> None:
    for track in range(len(joint.track_ids)):
        joint.track_ids[track] = EMPTY
    for slot in range(len(joint.pole_ids)):
        joint.pole_ids[slot] = EMPTY
    joint.counts[POLES_USED] = 0
    restart(joint, COMMON_DRIFT, model.common_drift_variance)


@inner
def start_track(
    joint: Joint, model: Model, track: int, vehicle: int, step: int, near_m: Floats
) -> None:
    state = track_state(model, track)
    joint.track_ids[track], joint.track_steps[track] = vehicle, step
    joint.last_fixes[track, 2] = -1e9
    restart(joint, state, DIFFUSE_POSITION_M2)
    restart(joint, state + VELOCITY, DIFFUSE_VELOCITY_M2PS2)
    if model.track_states > DRIFT:
        restart(joint, state + DRIFT, model.own_drift_variance)
    for c in range(len(joint.mean)):
        joint.mean[c, state] = near_m[c]


@inner
def advance_track(joint: Joint, model: Model, track: int, step: int) -> None:
    steps = step - joint.track_steps[track]
    if steps <= 0:
        return
    joint.track_steps[track] = step
    position, dt = track_state(model, track), model.step_s
    velocity, push = position + VELOCITY, model.acceleration_variance * dt**2 * steps
    transform(joint, position, 1.0, velocity, steps * dt)
    joint.covariance[position, position] += push * dt**2 * (steps**2 / 3 - 1 / 12)
    joint.covariance[position, position] += steps * model.wander_variance
    joint.covariance[position, velocity] += push * dt * steps / 2
    joint.covariance[velocity, position] += push * dt * steps / 2
    joint.covariance[velocity, velocity] += push
    if model.track_states > DRIFT:
        _relax(joint, position + DRIFT, model.drift_kept**steps, model.own_drift_variance)


@inner
def advance_common_drift(joint: Joint, model: Model) -> None:
    if model.common_drift_variance > 0:
        _relax(joint, COMMON_DRIFT, model.drift_kept, model.common_drift_variance)


@inner
def _relax(joint: Joint, state: int, kept: float, stationary_variance: float) -> None:
    transform(joint, state, kept, state, 0.0)
    joint.covariance[state, state] += (1 - kept**2) * stationary_variance
