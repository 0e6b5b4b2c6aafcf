"""The storage of F joint Gaussians over vehicles and poles.

The x and y axes have the same model and the same measurements, so they share one covariance
(D, D) and differ only in their means (C, D). C is 2, or 2R when R runs share a covariance too.
The D states are the common GNSS drift; per track a position, a velocity and, if GNSS drifts, a
drift; and a position per pole.
"""

from typing import NamedTuple

import numpy as np

from cosim_agents.compiled import inner
from cosim_protocol.arrays import Floats, Ints
from cosim_protocol.briefing import Briefing
from cosim_protocol.fleet import EMPTY

COMMON_DRIFT = 0
VELOCITY, DRIFT = 1, 2  # states after a track's position
PENDING, POLES_USED = 0, 1  # places in `counts`
MAX_PENDING = 32
# An acceleration lasts about this long. Shorter steps draw more of them, so each must be larger.
JERK_S = 0.2


class Model(NamedTuple):
    """Variances are per axis."""

    step_s: float
    acceleration_variance: float
    wander_variance: float  # of the position in a step, given the velocities before and after
    gnss_variance: float
    velocity_variance: float
    a2a_variance: float
    a2t_variance: float
    own_drift_variance: float
    common_drift_variance: float
    drift_kept: float  # over one step
    outlier_variance: float  # 0: there are no outliers
    good_fix_odds: float  # against an outlier
    track_states: int


def model_for(briefing: Briefing) -> Model:
    sensors = briefing.sensors
    drift_variance = float(sensors.gnss_drift_m**2)
    beyond_jerk_s = max(briefing.step_s - JERK_S, 0)
    return Model(
        float(briefing.step_s),
        float(briefing.agent.acceleration_noise_mps2**2 * max(1, JERK_S / briefing.step_s)),
        float(briefing.agent.acceleration_noise_mps2**2 * JERK_S * beyond_jerk_s**3 / 8),  # fitted
        float(sensors.gnss_noise_m**2),
        float((sensors.gnss_velocity_noise_mps or np.inf) ** 2),
        float(sensors.a2a_noise_m**2),
        float(sensors.a2t_noise_m**2),
        drift_variance * (1 - sensors.gnss_common_share),
        drift_variance * sensors.gnss_common_share,
        float(np.exp(-briefing.step_s / sensors.gnss_drift_time_s)),
        float(sensors.gnss_outlier_m**2 * (sensors.gnss_outlier_share > 0)),
        float(1 / (sensors.gnss_outlier_share or 1) - 1),
        3 if drift_variance else 2,
    )


class Joint(NamedTuple):
    """The shapes of one filter. A bank of F filters has a leading axis on each; see `pick`."""

    mean: Floats  # (C, D)
    covariance: Floats  # (D, D) before the pending gains: the true one is this - gains' gains
    gains: Floats  # (MAX_PENDING, D)
    counts: Ints  # (2,)
    track_ids: Ints  # (tracks,) a vehicle id, or EMPTY
    track_steps: Ints  # (tracks,) the step that each track's states describe
    last_fixes: Floats  # (tracks, 4) x, y and step of the last GNSS fix, and 1 if it surprised
    pole_ids: Ints  # (poles,) of which the first counts[POLES_USED] hold
    pole_counts: Ints  # (poles,) detections fused one by one
    terms: Ints  # scratch: the states that a measurement sums
    weights: Floats  # scratch: their weights
    residual: Floats  # scratch (C,)


def new_bank(model: Model, filters: int, tracks: int, poles: int, columns: int = 2) -> Joint:
    states = 1 + tracks * model.track_states + poles
    return Joint(
        np.zeros((filters, columns, states)),
        np.zeros((filters, states, states)),
        np.zeros((filters, MAX_PENDING, states)),
        np.zeros((filters, 2), np.int64),
        np.full((filters, tracks), EMPTY),
        np.zeros((filters, tracks), np.int64),
        np.zeros((filters, tracks, 4)),
        np.full((filters, poles), EMPTY),
        np.zeros((filters, poles), np.int64),
        np.zeros((filters, poles + 3), np.int64),
        np.zeros((filters, poles + 3)),
        np.zeros((filters, columns)),
    )


@inner
def pick(bank: Joint, f: int) -> Joint:
    return Joint(
        bank.mean[f],
        bank.covariance[f],
        bank.gains[f],
        bank.counts[f],
        bank.track_ids[f],
        bank.track_steps[f],
        bank.last_fixes[f],
        bank.pole_ids[f],
        bank.pole_counts[f],
        bank.terms[f],
        bank.weights[f],
        bank.residual[f],
    )


@inner
def track_state(model: Model, track: int) -> int:
    return 1 + track * model.track_states


@inner
def pole_state(joint: Joint, slot: int) -> int:
    return len(joint.covariance) - len(joint.pole_ids) + slot


@inner
def slot_of(ids: Ints, wanted: int) -> int:
    """Where an id stands in `ids`; EMPTY if it is not there, or is itself EMPTY."""
    if wanted != EMPTY:
        for slot in range(len(ids)):
            if ids[slot] == wanted:
                return slot
    return EMPTY


@inner
def free_track(joint: Joint) -> int:
    for track in range(len(joint.track_ids)):
        if joint.track_ids[track] == EMPTY:
            return track
    return EMPTY
