"""The agent that sends and fuses the public payload format."""

import numpy as np

from cosim_agents.kalman.lone import IcpEgo
from cosim_agents.kalman.measurements import OUTLIER_GATE
from cosim_agents.links.chooser import LinkChooser
from cosim_protocol import position_payload
from cosim_protocol.arrays import Floats, Ints
from cosim_protocol.briefing import Briefing
from cosim_protocol.fleet import EMPTY, Estimates, Inbox, Observations, Offers, Seats

_IDENTITY = np.eye(2)


class SharePosition(IcpEgo):
    """`icp-ego`, corrected in each step by the positions that the sensed neighbours report.

    A neighbour's position x_j with covariance P_j, plus the A2A measurement a_j of it, is one more
    estimate of the own position, z_j = x_j + a_j with covariance C_j = P_j + σ² I. With the lone
    filter's x and P as z_0 and C_0, and s the variance that all share through a common drift:

        W_j = (C_j - s I)⁻¹      x⁺ = (Σ W_j)⁻¹ Σ W_j z_j      P⁺ = (Σ W_j)⁻¹ + s I

    The result is neither kept nor sent. A neighbour's error lasts for many steps, and would be
    counted again in each of them. For the same reason a late payload is passed over.
    """

    payload_format = position_payload.FORMAT

    def __init__(self, briefing: Briefing, seats: Seats) -> None:
        super().__init__(briefing, seats)
        self.links = LinkChooser(briefing, seats)

    def observe(self, observations: Observations, late: Inbox) -> None:
        super().observe(observations, late)
        self._seen, self._alone = observations, super().estimate()
        self.links.observe(observations, self._alone.covariance_m2[..., 0, 0])
        self._timely: list[Inbox] = []
        self.links.heard(late)

    def offer(self, round_index: int) -> Offers | None:
        if round_index:
            return None
        offers = Offers.one_each(
            position_payload.pack_rows(self._alone.position_m, self._alone.covariance_m2),
            np.full(self.seats.shape, position_payload.SIZE_BYTES),
            self.links.choose() & np.isfinite(self.links.situation.distance_m),
            self.briefing.links.broadcast,
        )
        offers.payload_for[np.isnan(self._alone.position_m[..., 0])] = EMPTY
        return offers

    def receive(self, inbox: Inbox) -> None:
        if len(inbox):
            self.links.heard(inbox)
            self._timely.append(inbox[inbox.sent_step == self._seen.step])

    def estimate(self) -> Estimates:
        if not any(self._timely):
            return self._alone
        own_m = self._alone.position_m.reshape(-1, 2)
        own_m2 = self._alone.covariance_m2.reshape(-1, 2, 2)
        row, told_m, told_m2 = self._told(Inbox.join(self._timely))
        noise_m2 = self.model.a2a_variance * _IDENTITY

        # A vehicle that has had no fix yet goes by the first neighbour that it hears.
        apart_m, spread_m2 = told_m - own_m[row], told_m2 + own_m2[row] + noise_m2
        agrees = (apart_m * _times(_inverse(spread_m2), apart_m)).sum(axis=1) <= OUTLIER_GATE
        unplaced = np.isnan(apart_m[:, 0])
        position_m, covariance_m2 = own_m.copy(), own_m2.copy()
        first = np.flatnonzero(unplaced)[np.unique(row[unplaced], return_index=True)[1]]
        position_m[row[first]], covariance_m2[row[first]] = told_m[first], told_m2[first] + noise_m2

        row, apart_m, told_m2 = row[agrees], apart_m[agrees], told_m2[agrees]
        helped, place = np.unique(row, return_inverse=True)
        shared_m2 = self._shared_m2(own_m2[helped], place, told_m2)
        weight = _inverse(told_m2 + noise_m2 - shared_m2[place])
        total, pull = _inverse(own_m2[helped] - shared_m2), np.zeros((len(helped), 2))
        np.add.at(total, place, weight)
        np.add.at(pull, place, _times(weight, apart_m))
        fused_m2 = _inverse(total)
        position_m[helped] += _times(fused_m2, pull)
        covariance_m2[helped] = fused_m2 + shared_m2
        shape = self.seats.shape
        return Estimates(
            position_m.reshape(*shape, 2),
            self._alone.velocity_mps,
            covariance_m2.reshape(*shape, 2, 2),
        )

    def _told(self, inbox: Inbox) -> tuple[Ints, Floats, Floats]:
        """Each usable payload's receiver as a row of R × N, its z_j and its P_j; one per link."""
        position_m, covariance_m2 = position_payload.unpack_rows(inbox.payloads, inbox.size_bytes)
        sensed = self._seen.a2a_ids[inbox.run, inbox.receiver] == inbox.sender[:, None]
        usable, slot = np.nonzero(sensed & np.isfinite(position_m[:, :1]))
        row = inbox.run[usable] * self.seats.shape[1] + inbox.receiver[usable]
        once = np.unique(row * sensed.shape[1] + slot, return_index=True)[1]
        usable, slot = usable[once], slot[once]
        a2a_m = self._seen.a2a_m[inbox.run[usable], inbox.receiver[usable], slot]
        return row[once], position_m[usable] + a2a_m, covariance_m2[usable]

    def _shared_m2(self, own_m2: Floats, place: Ints, told_m2: Floats) -> Floats:
        """s I: the common share of the smallest variance among those that a vehicle fuses."""
        sensors = self.briefing.sensors
        if not (sensors.gnss_common_share and sensors.gnss_drift_m):
            return np.zeros_like(own_m2)
        least_m2 = own_m2[:, 0, 0].copy()
        np.minimum.at(least_m2, place, np.linalg.eigvalsh(told_m2)[:, 0])
        share = min(sensors.gnss_common_share, 0.99)  # white noise is never shared
        return share * least_m2[:, None, None] * _IDENTITY


def _inverse(symmetric: Floats) -> Floats:
    """Of each (2, 2)."""
    xx, xy, yy = symmetric[:, 0, 0], symmetric[:, 0, 1], symmetric[:, 1, 1]
    inverse: Floats = np.array([[yy, -xy], [-xy, xx]]) / (xx * yy - xy**2)
    return inverse.transpose(2, 0, 1)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    product: Floats = (matrices @ vectors[..., None])[..., 0]
    return product
