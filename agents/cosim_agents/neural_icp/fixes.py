"""A fix: where this step's measurements alone put a vehicle, given its map.

Fixes have nearly white errors and owe nothing to a motion model, which is the network's part.
They are summed as (Σ w x, Σ w y, Σ w), with w the precision of each measurement.
"""

import numpy as np

from cosim_agents.compiled import inner, kernel
from cosim_agents.kalman.joint import (
    COMMON_DRIFT,
    DRIFT,
    Joint,
    Model,
    pick,
    pole_state,
    slot_of,
    track_state,
)
from cosim_agents.kalman.lone import OWN
from cosim_agents.kalman.measurements import OUTLIER_GATE
from cosim_agents.kalman.payload import Reports
from cosim_protocol.arrays import Bools, Floats, Ints
from cosim_protocol.fleet import EMPTY


@inner
def _sums(
    joint: Joint, model: Model, track: int, gnss_m: Floats, ids: Ints, a2t_m: Floats
) -> tuple[float, float, float]:
    x_m, y_m, state = joint.mean[0], joint.mean[1], track_state(model, track)
    sum_x = sum_y = sum_w = 0.0
    for p in range(len(ids)):
        slot = slot_of(joint.pole_ids, ids[p])
        if slot != EMPTY:  # A pole that was seen once says nothing yet.
            w = (1 - 1 / max(joint.pole_counts[slot], 1)) / model.a2t_variance
            sum_x += w * (x_m[pole_state(joint, slot)] + a2t_m[p, 0])
            sum_y += w * (y_m[pole_state(joint, slot)] + a2t_m[p, 1])
            sum_w += w
    gnss_x, gnss_y, variance = gnss_m[0], gnss_m[1], model.gnss_variance
    if model.track_states > DRIFT:
        gnss_x -= x_m[state + DRIFT] + x_m[COMMON_DRIFT]
        gnss_y -= y_m[state + DRIFT] + y_m[COMMON_DRIFT]
        # What the drift moves in about ten steps cannot be told from the vehicle's own motion.
        drift_variance = model.own_drift_variance + model.common_drift_variance
        variance += drift_variance * (1 - model.drift_kept**20)
    miss_m2 = (gnss_x - x_m[state]) ** 2 + (gnss_y - y_m[state]) ** 2
    if miss_m2 < (OUTLIER_GATE * variance if model.outlier_variance else np.inf):
        return sum_x + gnss_x / variance, sum_y + gnss_y / variance, sum_w + 1 / variance
    return sum_x, sum_y, sum_w


@kernel
def add_own(
    bank: Joint, model: Model, gnss_m: Floats, a2t_ids: Ints, a2t_m: Floats, sums: Floats
) -> None:
    for f in range(len(bank.mean)):
        r, n = divmod(f, gnss_m.shape[1])
        x, y, w = _sums(pick(bank, f), model, OWN, gnss_m[r, n], a2t_ids[r, n], a2t_m[r, n])
        sums[f, 0] += x
        sums[f, 1] += y
        sums[f, 2] += w


@kernel
def add_heard(
    bank: Joint, model: Model, a2a_ids: Ints, a2a_m: Floats, reports: Reports,
    timely: Bools, sums: Floats,
) -> None:  # fmt: skip
    """A neighbour's fix, carried over by the A2A measurements of both directions."""
    for row, f in enumerate(reports.receiver):
        joint, (r, n) = pick(bank, f), divmod(f, a2a_ids.shape[1])
        track = slot_of(joint.track_ids, reports.sender[row])
        if track == EMPTY or not timely[row]:
            continue
        apart_x = apart_y = directions = 0.0
        mine = slot_of(a2a_ids[r, n], reports.sender[row])
        if mine != EMPTY:
            apart_x, apart_y, directions = a2a_m[r, n, mine, 0], a2a_m[r, n, mine, 1], 1.0
        if np.isfinite(reports.a2a_m[row, 0]):
            apart_x -= reports.a2a_m[row, 0]
            apart_y -= reports.a2a_m[row, 1]
            directions += 1
        if directions == 0:
            continue
        x, y, w = _sums(
            joint, model, track, reports.gnss_m[row], reports.a2t_ids[row], reports.a2t_m[row]
        )
        if w > 0:
            carried = 1 / (1 / w + model.a2a_variance / directions)
            sums[f, 0] += carried * (x / w + apart_x / directions)
            sums[f, 1] += carried * (y / w + apart_y / directions)
            sums[f, 2] += carried
