"""Bayesian cooperation through the channel."""

import numpy as np

from cosim_agents.compiled import inner, kernel, plain
from cosim_agents.kalman.joint import Joint, Model, free_track, pick, slot_of, track_state
from cosim_agents.kalman.lone import OWN, IcpEgo
from cosim_agents.kalman.measurements import (
    fuse_difference,
    fuse_gnss,
    fuse_poles,
    squared_range_m2,
)
from cosim_agents.kalman.motion import advance_track, start_track
from cosim_agents.kalman.payload import ReportCodec, Reports
from cosim_agents.links.chooser import LinkChooser
from cosim_protocol.arrays import Bools, Bytes, Floats, Ints
from cosim_protocol.briefing import Briefing
from cosim_protocol.fleet import EMPTY, Estimates, Inbox, Observations, Offers, Seats

SETTLED_DETECTIONS = plain(150)
# A vehicle out of sight helps through its GNSS, whose drift has hardly changed in this time.
UNSEEN_GAP_S = 0.7
FOLLOWED_S = 2.0  # after its last timely payload, a neighbour is still followed by A2A alone


class IcpDistributed(IcpEgo):
    """`icp-ego`, with tracks of the nearest neighbours in each vehicle's filter.

    A vehicle sends only its own raw measurements of the step, never anything that it has fused,
    and a receiver fuses each payload at most once. So no information can come back around a loop,
    and each filter is the exact posterior given the measurements that it used. The numbers of
    tracks and poles are bounded, and with them the cost of a step.
    """

    payload_format = "cosim.measurements/1"
    reserved_bytes = 0  # of the packet, for what a subclass adds

    def __init__(self, briefing: Briefing, seats: Seats) -> None:
        super().__init__(briefing, seats)
        self.links = LinkChooser(briefing, seats)
        self.codec = ReportCodec(briefing, self.reserved_bytes)
        # Per track: the step of the last payload that was fused, and of the last timely one.
        self._heard_steps = np.zeros((*self.bank.track_ids.shape, 2), np.int64)

    def capacity(self) -> tuple[int, int]:
        # Far vehicles are worth a track only if their GNSS drifts apart from ours.
        return 21 if self.model.own_drift_variance else 9, self.briefing.agent.map_poles

    def observe(self, observations: Observations, late: Inbox) -> None:
        super().observe(observations, late)
        self.seen = observations
        self.receive(late)
        self.alone = self.own_tracks()
        self.links.observe(observations, self.alone.covariance_m2[..., 0, 0])

    def offer(self, round_index: int) -> Offers | None:
        if round_index:
            return None
        offers = Offers.one_each(
            *self.payloads(), self.links.choose(), self.briefing.links.broadcast
        )
        offers.payload_for[np.isnan(self.alone.position_m[..., 0])] = EMPTY
        return offers

    def payloads(self) -> tuple[Bytes, Ints]:
        return self.codec.encode(self.seen, self.alone.position_m, self.links.situation.age_steps)

    def receive(self, inbox: Inbox) -> None:
        if len(inbox):
            self.links.heard(inbox)
            self.fuse(inbox, self.codec.decode(inbox, self.seats.vehicles))

    def fuse(self, inbox: Inbox, reports: Reports) -> Bools:
        """Returns which payloads were used."""
        step, vehicles, used = (
            self.seen.step,
            self.seats.vehicles,
            np.zeros(len(reports.step), bool),
        )
        _hear(self.bank, self.model, step, vehicles, self._heard_steps, reports, used)
        return used

    def estimate(self) -> Estimates:
        seen = self.seen
        _follow(self.bank, self.model, seen.step, self._heard_steps, seen.a2a_ids, seen.a2a_m)
        return super().estimate()


@kernel
def _hear(
    bank: Joint,
    model: Model,
    step: int,
    vehicles: Ints,
    heard_steps: Ints,
    reports: Reports,
    used: Bools,
) -> None:
    for row, f in enumerate(reports.receiver):
        joint, sent_step, origin_m = pick(bank, f), reports.step[row], reports.origin_m[row]
        a2a_m = reports.a2a_m[row]
        has_a2a = sent_step == step and np.isfinite(a2a_m[0])
        if not _is_plausible(
            joint, model, origin_m, reports.gnss_m[row], reports.velocity_mps[row]
        ):
            continue
        if joint.track_ids[OWN] == EMPTY:  # No fix so far: begin beside a vehicle that sees us.
            if not has_a2a:
                continue
            start_track(joint, model, OWN, vehicles[f % len(vehicles)], step, origin_m)

        track = slot_of(joint.track_ids, reports.sender[row])
        if track == EMPTY or reports.age_steps[row] < min(
            sent_step - heard_steps[f, track, 0], 255
        ):
            track = _track_for(joint, model, step, origin_m) if track == EMPTY else track
            if track == EMPTY:
                continue
            start_track(joint, model, track, reports.sender[row], sent_step, origin_m)
            heard_steps[f, track, 1] = -(2**31)
        elif sent_step <= heard_steps[f, track, 0] or sent_step < joint.track_steps[track]:
            continue  # repeated, or overtaken
        elif (
            model.own_drift_variance
            and not np.isfinite(a2a_m[0])
            and (sent_step - heard_steps[f, track, 0]) * model.step_s < UNSEEN_GAP_S
        ):
            continue
        used[row], heard_steps[f, track, 0] = True, sent_step
        if sent_step == step:
            heard_steps[f, track, 1] = step

        advance_track(joint, model, track, sent_step)
        ids, a2t_m = reports.a2t_ids[row], reports.a2t_m[row]
        fuse_poles(joint, model, track, ids, a2t_m, SETTLED_DETECTIONS)
        fuse_gnss(joint, model, track, step, reports.gnss_m[row], reports.velocity_mps[row])
        if has_a2a:
            theirs, own = track_state(model, track), track_state(model, OWN)
            fuse_difference(joint, theirs, own, a2a_m, model.a2a_variance)


@inner
def _is_plausible(
    joint: Joint, model: Model, origin_m: Floats, gnss_m: Floats, velocity_mps: Floats
) -> bool:
    """Whether a payload is whole, and free of numbers that only a faulty sender could write."""
    for axis in range(2):
        own_m = joint.mean[axis, track_state(model, OWN)]
        farthest_m = 1e9 if joint.track_ids[OWN] == EMPTY else 1e5
        if (
            not abs(origin_m[axis] - own_m) < farthest_m
            or abs(gnss_m[axis] - origin_m[axis]) > 1e5
            or abs(velocity_mps[axis]) > 1e4
        ):
            return False
    return True


@inner
def _track_for(joint: Joint, model: Model, step: int, near_m: Floats) -> int:
    """A free track, or that of a vehicle which is much farther than the newcomer or long silent."""
    if free_track(joint) != EMPTY:
        return free_track(joint)
    chosen, most_m = EMPTY, 1.5 * np.sqrt(squared_range_m2(joint, model, near_m[0], near_m[1])) + 10
    for track in range(1, len(joint.track_ids)):
        state = track_state(model, track)
        far_m = np.sqrt(squared_range_m2(joint, model, joint.mean[0, state], joint.mean[1, state]))
        far_m += 10 * (step - joint.track_steps[track]) * model.step_s  # as if it drove off
        if far_m > most_m:
            chosen, most_m = track, far_m
    return chosen


@kernel
def _follow(
    bank: Joint, model: Model, step: int, heard_steps: Ints, a2a_ids: Ints, a2a_m: Floats
) -> None:
    """Fuse each vehicle's own A2A measurements of the neighbours that it tracks."""
    for f in range(len(bank.mean)):
        joint, (r, n) = pick(bank, f), divmod(f, a2a_ids.shape[1])
        for a, vehicle in enumerate(a2a_ids[r, n]):
            track = slot_of(joint.track_ids, vehicle)
            if track != EMPTY and (step - heard_steps[f, track, 1]) * model.step_s <= FOLLOWED_S:
                advance_track(joint, model, track, step)
                own, theirs = track_state(model, OWN), track_state(model, track)
                fuse_difference(joint, own, theirs, a2a_m[r, n, a], model.a2a_variance)
