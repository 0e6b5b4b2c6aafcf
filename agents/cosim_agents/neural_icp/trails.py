"""Where other vehicles have driven: a lane map that costs no survey."""

import numpy as np

from cosim_agents.compiled import inner
from cosim_agents.kalman.joint import VELOCITY, Joint, Model, track_state
from cosim_agents.kalman.lone import OWN
from cosim_protocol.arrays import Floats

POINTS = 640  # a ring of x, y and the direction as a unit vector
REACHES_M = (6.0, 20.0, 60.0)
OPINIONS = 2 * len(REACHES_M)
CONTEXT = OPINIONS + 2
STRIDE_M = 5.0


@inner
def lay_trails(
    joint: Joint, model: Model, step: int, shift_m: Floats, walkers: Floats, points: Floats,
    counts: Floats,
) -> None:  # fmt: skip
    """Add a point for every `STRIDE_M` that a tracked neighbour drives: its mean position there.

    A walker is the vehicle's id, the step, where the stride began, and Σx, Σy and their count.
    """
    for track in range(1, len(walkers)):
        if joint.track_ids[track] < 0 or joint.track_steps[track] != step:
            continue
        walker, state = walkers[track], track_state(model, track)
        own = track_state(model, OWN)
        apart = joint.covariance[state, state] - joint.covariance[state, own]
        if apart > 4 * (joint.covariance[own, own] - joint.covariance[state, own]):
            continue
        x, y = joint.mean[0, state] - shift_m[0], joint.mean[1, state] - shift_m[1]
        dx, dy = x - walker[2], y - walker[3]
        stride_m = np.hypot(dx, dy)
        lost = walker[0] != joint.track_ids[track] + 1 or (step - walker[1]) * model.step_s > 1
        if not lost and stride_m > STRIDE_M:
            point = points[np.int64(counts[0]) % POINTS]
            point[0], point[1] = walker[4] / walker[6], walker[5] / walker[6]
            point[2], point[3] = dx / stride_m, dy / stride_m
            counts[0] += 1
        if lost or stride_m > STRIDE_M:
            walker[2], walker[3], walker[4], walker[5], walker[6] = x, y, 0.0, 0.0, 0.0
        walker[0], walker[1] = joint.track_ids[track] + 1, step
        walker[4], walker[5], walker[6] = walker[4] + x, walker[5] + y, walker[6] + 1


@inner
def follow_trails(
    joint: Joint, model: Model, step: int, x: float, y: float, ux: float, uy: float,
    off_road_m: float, points: Floats, counts: Floats, across: Floats, context: Floats,
) -> None:  # fmt: skip
    """Opinions from the trails along the road (ux, uy), of this lane and of the oncoming one.

    The two lanes' separation is learned on the way: `counts[1:]` are its sum and its weight.
    """
    for point in points[: np.int64(min(counts[0], POINTS))]:
        dx, dy = point[0] - x, point[1] - y
        aside_m = dy * ux - dx * uy
        if abs(aside_m) > 6:
            continue
        ahead_m, agreement = dx * ux + dy * uy, point[2] * ux + point[3] * uy
        if agreement > 0.95 and abs(aside_m) < 1.5:
            first = 0
        elif agreement < -0.95 and abs(aside_m) > 2:
            first = len(REACHES_M)
        else:
            continue
        for k, reach_m in enumerate(REACHES_M):
            weight = max(1 - (ahead_m / reach_m) ** 2, 0.0)
            across[first + k] += weight * aside_m
            context[first + k] += weight

    middle = len(REACHES_M) + 1
    counts[1] = 0.999 * counts[1] + across[middle] - context[middle] * off_road_m
    counts[2] = 0.999 * counts[2] + context[middle]
    for k in range(OPINIONS):
        if k >= len(REACHES_M) and counts[2] > 0:
            across[k] -= context[k] * counts[1] / counts[2]
        across[k] /= context[k] + 0.1
        context[k] = np.log1p(context[k])

    # The vehicle ahead tells when this one must slow down.
    own = track_state(model, OWN)
    for track in range(1, len(joint.track_ids)):
        if joint.track_ids[track] >= 0 and joint.track_steps[track] == step:
            state = track_state(model, track)
            dx = joint.mean[0, state] - joint.mean[0, own]
            dy = joint.mean[1, state] - joint.mean[1, own]
            nearness = 2 - (dx * ux + dy * uy) / 12
            if context[OPINIONS] < nearness < 2 and abs(dy * ux - dx * uy) < 2:
                speed = joint.mean[0, state + VELOCITY] * ux + joint.mean[1, state + VELOCITY] * uy
                context[OPINIONS], context[OPINIONS + 1] = nearness, speed / 3 - 1.3
