"""One joint filter per vehicle, on that vehicle's own measurements."""

import numpy as np

from cosim_agents.compiled import kernel, plain
from cosim_agents.kalman.algebra import settle, variance_of
from cosim_agents.kalman.joint import VELOCITY, Joint, Model, model_for, new_bank, pick, track_state
from cosim_agents.kalman.measurements import NEVER_SETTLED, fuse_gnss, fuse_poles
from cosim_agents.kalman.motion import advance_common_drift, advance_track, clear, start_track
from cosim_protocol.arrays import Bools, Floats, Ints
from cosim_protocol.briefing import Briefing
from cosim_protocol.fleet import EMPTY, Estimates, Estimator, Inbox, Observations, Seats

OWN = plain(0)  # a vehicle's own track in its filter


class IcpEgo(Estimator):
    """Estimates the vehicle's position, velocity and GNSS drift, and the poles that it has seen.

    `joint` gives the states, `motion` and `measurements` the model, and `algebra` the update.
    There is no estimate before the first GNSS fix.
    """

    def __init__(self, briefing: Briefing, seats: Seats) -> None:
        super().__init__(briefing, seats)
        self.model = model_for(briefing)
        self.bank = new_bank(self.model, seats.seeds.size, *self.capacity())

    def capacity(self) -> tuple[int, int]:
        """The tracks and the poles of each filter."""
        return 1, self.briefing.agent.map_poles

    def observe(self, observations: Observations, late: Inbox) -> None:
        seen = observations
        _observe(
            self.bank, self.model, seen.step, self.seats.vehicles, seen.present, seen.joined,
            seen.gnss_m, seen.gnss_velocity_mps, seen.a2t_ids, seen.a2t_m,
        )  # fmt: skip

    def estimate(self) -> Estimates:
        return self.own_tracks(ends_step=True)

    def own_tracks(self, ends_step: bool = False) -> Estimates:
        """What is known so far in this step."""
        estimates = no_estimates(*self.seats.shape)
        _read(self.bank, self.model, ends_step, *vars(estimates).values())
        return estimates


class KfGnss(IcpEgo):
    """The same filter without poles."""

    def capacity(self) -> tuple[int, int]:
        return 1, 0


def no_estimates(runs: int, vehicles: int) -> Estimates:
    moving = np.full((2, runs, vehicles, 2), np.nan)
    return Estimates(moving[0], moving[1], np.full((runs, vehicles, 2, 2), np.nan))


@kernel
def _observe(
    bank: Joint, model: Model, step: int, vehicles: Ints, present: Bools, joined: Bools,
    gnss_m: Floats, velocity_mps: Floats, a2t_ids: Ints, a2t_m: Floats,
) -> None:  # fmt: skip
    for f in range(len(bank.mean)):
        joint, (r, n) = pick(bank, f), divmod(f, len(vehicles))
        if joined[r, n] or not present[r, n]:
            clear(joint, model)
        if joint.track_ids[OWN] == EMPTY:
            if not np.isfinite(gnss_m[r, n, 0]):
                continue
            start_track(joint, model, OWN, vehicles[n], step, gnss_m[r, n])
        advance_common_drift(joint, model)
        advance_track(joint, model, OWN, step)
        if len(joint.pole_ids):  # Poles first: they sharpen the prediction that judges the fix.
            fuse_poles(joint, model, OWN, a2t_ids[r, n], a2t_m[r, n], NEVER_SETTLED)
        fuse_gnss(joint, model, OWN, step, gnss_m[r, n], velocity_mps[r, n])


@kernel
def _read(
    bank: Joint,
    model: Model,
    ends_step: bool,
    position_m: Floats,
    velocity_mps: Floats,
    covariance_m2: Floats,
) -> None:
    state = track_state(model, OWN)
    for f in range(len(bank.mean)):
        joint, (r, n) = pick(bank, f), divmod(f, position_m.shape[1])
        if ends_step:
            settle(joint)
        if joint.track_ids[OWN] != EMPTY:
            for axis in range(2):
                position_m[r, n, axis] = joint.mean[axis, state]
                velocity_mps[r, n, axis] = joint.mean[axis, state + VELOCITY]
                covariance_m2[r, n, axis, axis] = variance_of(joint, state)
                covariance_m2[r, n, axis, 1 - axis] = 0
