"""Centralised implicit cooperative positioning (Section III-A)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosim_agents.compiled import inner, kernel, plain
from cosim_agents.kalman.algebra import settle
from cosim_agents.kalman.joint import (
    COMMON_DRIFT,
    VELOCITY,
    Joint,
    Model,
    free_track,
    model_for,
    new_bank,
    pick,
    pole_state,
    slot_of,
    track_state,
)
from cosim_agents.kalman.lone import no_estimates
from cosim_agents.kalman.measurements import NEVER_SETTLED, fuse_difference, fuse_gnss, fuse_poles
from cosim_agents.kalman.motion import advance_common_drift, advance_track, start_track
from cosim_protocol.arrays import Bools, Floats, Ints
from cosim_protocol.briefing import Briefing
from cosim_protocol.fleet import EMPTY, Estimates, Estimator, Inbox, Observations, Seats


class Icp(Estimator):
    """One exact Kalman filter over all vehicles and all poles, on everyone's measurements.

    The covariance does not depend on measured values. So the R runs share one filter, with 2R
    columns of means, for as long as they make the same detections and no fix can be an outlier.
    """

    centralised = True

    def __init__(self, briefing: Briefing, seats: Seats) -> None:
        super().__init__(briefing, seats)
        self._model = model_for(briefing)
        self._bank = new_bank(self._model, 1, tracks=0, poles=0, columns=2 * seats.shape[0])
        self._bank.covariance[:, COMMON_DRIFT, COMMON_DRIFT] = self._model.common_drift_variance
        self._poles: set[int] = set()

    def observe(self, observations: Observations, late: Inbox) -> None:
        seen, runs = observations, self.seats.shape[0]
        if len(self._bank.mean) < runs and not self._can_share(seen):
            self._split(runs)
        filters = len(self._bank.mean)
        self._poles.update(np.unique(seen.a2t_ids[:filters]).tolist())
        self._make_room(int(seen.present.sum(axis=1).max()), len(self._poles - {EMPTY}))

        def columns(values: Floats) -> Floats:
            return values if filters == runs else np.concatenate(list(values), axis=-1)[None]

        self._estimates = no_estimates(*self.seats.shape)
        _step(
            self._bank, self._model, seen.step, self.seats.vehicles, seen.present, seen.joined,
            columns(seen.gnss_m), columns(seen.gnss_velocity_mps), seen.a2a_ids,
            columns(seen.a2a_m), seen.a2t_ids, columns(seen.a2t_m),
        )  # fmt: skip
        _read(self._bank, self._model, self.seats.vehicles, *vars(self._estimates).values())

    def estimate(self) -> Estimates:
        return self._estimates

    def _can_share(self, seen: Observations) -> bool:
        detections: list[NDArray[Any]] = [
            seen.a2a_ids, seen.a2t_ids, np.isnan(seen.gnss_m), np.isnan(seen.gnss_velocity_mps),
        ]  # fmt: skip
        return not self._model.outlier_variance and all((d == d[0]).all() for d in detections)

    def _split(self, runs: int) -> None:
        each = Joint._make(array.repeat(runs, axis=0) for array in self._bank)
        mean = self._bank.mean.reshape(runs, 2, -1)
        self._bank = each._replace(mean=mean, residual=np.zeros((runs, 2)))

    def _make_room(self, tracks: int, poles: int) -> None:
        old = self._bank
        had_tracks, had_poles = old.track_ids.shape[1], old.pole_ids.shape[1]
        if tracks <= had_tracks and poles <= had_poles:
            return
        filters, columns, states = old.mean.shape
        poles = had_poles if poles <= had_poles else poles * 3 // 2
        new = new_bank(self._model, filters, max(tracks, had_tracks), poles, columns)
        moved = np.arange(states)
        moved[states - had_poles :] += new.mean.shape[2] - poles - (states - had_poles)
        new.mean[:, :, moved] = old.mean
        new.covariance[:, moved[:, None], moved] = old.covariance
        for name in ("counts", "track_ids", "track_steps", "last_fixes", "pole_ids", "pole_counts"):
            kept = getattr(old, name)
            getattr(new, name)[:, : kept.shape[1]] = kept
        self._bank = new


@kernel
def _step(
    bank: Joint, model: Model, step: int, vehicles: Ints, present: Bools, joined: Bools,
    gnss_m: Floats, velocity_mps: Floats, a2a_ids: Ints, a2a_m: Floats, a2t_ids: Ints,
    a2t_m: Floats,
) -> None:  # fmt: skip
    for f in range(len(bank.mean)):
        joint = pick(bank, f)
        first_pole, first_track = pole_state(joint, plain(0)), track_state(model, plain(0))
        advance_common_drift(joint, model)
        for n in range(len(vehicles)):
            track = slot_of(joint.track_ids, vehicles[n])
            if track != EMPTY and (joined[f, n] or not present[f, n]):
                joint.track_ids[track] = EMPTY
            elif track != EMPTY:
                advance_track(joint, model, track, step)
        for n in range(len(vehicles)):
            if present[f, n] and slot_of(joint.track_ids, vehicles[n]) == EMPTY:
                free = free_track(joint)
                if np.isfinite(gnss_m[f, n, 0]):
                    start_track(joint, model, free, vehicles[n], step, gnss_m[f, n])
                elif _locate(
                    joint, joint.pole_ids, first_pole, plain(1), a2t_ids[f, n], a2t_m[f, n]
                ) or _locate(
                    joint,
                    joint.track_ids,
                    first_track,
                    model.track_states,
                    a2a_ids[f, n],
                    a2a_m[f, n],
                ):
                    start_track(joint, model, free, vehicles[n], step, joint.residual)
        for n in range(len(vehicles)):
            track = slot_of(joint.track_ids, vehicles[n])
            if track == EMPTY:
                continue
            fuse_poles(joint, model, track, a2t_ids[f, n], a2t_m[f, n], NEVER_SETTLED)
            fuse_gnss(joint, model, track, step, gnss_m[f, n], velocity_mps[f, n])
            for a, other_id in enumerate(a2a_ids[f, n]):
                other = slot_of(joint.track_ids, other_id)
                if other != EMPTY:
                    own, theirs = track_state(model, track), track_state(model, other)
                    fuse_difference(joint, own, theirs, a2a_m[f, n, a], model.a2a_variance)
        settle(joint)


@inner
def _locate(joint: Joint, known: Ints, first: int, stride: int, ids: Ints, apart_m: Floats) -> bool:
    """Put in `residual` a rough position from a detected target that is `known`, if any is."""
    for p in range(len(ids)):
        slot = slot_of(known, ids[p])
        if slot != EMPTY:
            for c in range(len(joint.residual)):
                joint.residual[c] = joint.mean[c, first + stride * slot] + apart_m[p, c]
            return True
    return False


@kernel
def _read(
    bank: Joint, model: Model, vehicles: Ints, position_m: Floats, velocity_mps: Floats,
    covariance_m2: Floats,
) -> None:  # fmt: skip
    for r in range(len(position_m)):
        f, column = (r, 0) if len(bank.mean) > 1 else (0, 2 * r)
        for n in range(len(vehicles)):
            track = slot_of(bank.track_ids[f], vehicles[n])
            if track != EMPTY:
                state = track_state(model, track)
                for axis in range(2):
                    position_m[r, n, axis] = bank.mean[f, column + axis, state]
                    velocity_mps[r, n, axis] = bank.mean[f, column + axis, state + VELOCITY]
                    covariance_m2[r, n, axis, axis] = bank.covariance[f, state, state]
                    covariance_m2[r, n, axis, 1 - axis] = 0
