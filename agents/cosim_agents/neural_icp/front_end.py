"""All of `neural-icp` that is not learned, and so stays out of the gradient's path."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cosim_agents.kalman.distributed import IcpDistributed
from cosim_agents.kalman.payload import Reports
from cosim_agents.neural_icp import fixes, hearsay
from cosim_agents.neural_icp.features import FEATURES, PARTS, describe, forget, new_memory
from cosim_agents.neural_icp.lanes import Lanes
from cosim_protocol.arrays import Bools, Bytes, Floats, Ints
from cosim_protocol.briefing import Briefing
from cosim_protocol.fleet import Estimates, Inbox, Observations, Seats

STATE_SIZE = 64
_TO_FRAME = np.array([[1.0, 0, 0, 1], [0, -1, 1, 0]])  # (x, y) to [[x, -y], [y, x]]


@dataclass
class View:
    """One step of F = R N vehicles, as the network sees it."""

    features: Floats  # (F, FEATURES); zeros for a vehicle without an estimate
    frame: Floats  # (F, 2, 2) its columns point along and across the heading
    scale_m: Floats  # (F,)
    receivers: Ints  # (L,) of the payloads of this step that arrived in it, on the F axis
    senders: Ints  # (L,) vehicle ids
    states: NDArray[np.int8]  # (L, STATE_SIZE) the senders' LSTM states


class FrontEnd(IcpDistributed):
    """Its estimates are `icp-distributed`'s; each leaves a `view` for the network to improve it.

    A payload is the LSTM state, hearsay about some poles, then `icp-distributed`'s report.
    """

    payload_format = "cosim.neural-icp/1"
    reserved_bytes = STATE_SIZE + hearsay.TOLD * hearsay.ENTRY_BYTES

    def __init__(self, briefing: Briefing, seats: Seats, lanes: Lanes | None = None) -> None:
        super().__init__(briefing, seats)
        count = seats.seeds.size
        self.sent_state = np.zeros((count, STATE_SIZE), np.int8)
        self._lanes = lanes
        self._memory = new_memory(self.bank)
        self._turns = np.zeros(count, np.int64)

    def observe(self, observations: Observations, late: Inbox) -> None:
        if (joined := observations.joined.ravel()).any():
            forget(self._memory, joined)
            self.sent_state[joined] = self._turns[joined] = 0
        self._fix_sums = np.zeros((len(joined), 3))
        self._heard = [(late.sender[:0], late.sender[:0], self.sent_state[:0])]
        super().observe(observations, late)

    def payloads(self) -> tuple[Bytes, Ints]:
        payloads, size_bytes = super().payloads()
        each = payloads.reshape(len(self._turns), -1)
        each[:, :STATE_SIZE] = self.sent_state.view(np.uint8)
        origin_m = self.alone.position_m.reshape(-1, 2)
        hearsay.tell(self.bank, self._memory.hearsay, self._turns, origin_m, each, STATE_SIZE)
        return payloads, size_bytes

    def fuse(self, inbox: Inbox, reports: Reports) -> Bools:
        used, seen = super().fuse(inbox, reports), self.seen
        hearsay.listen(self._memory.hearsay, reports, used, inbox.payloads, STATE_SIZE)
        if (timely := used & (reports.step == seen.step)).any():
            fixes.add_heard(
                self.bank, self.model, seen.a2a_ids, seen.a2a_m, reports, timely, self._fix_sums
            )
            states = inbox.payloads[timely, :STATE_SIZE].view(np.int8)
            self._heard.append((reports.receiver[timely], reports.sender[timely], states))
        return used

    def estimate(self) -> Estimates:
        estimates, seen, memory = super().estimate(), self.seen, self._memory
        fixes.add_own(self.bank, self.model, seen.gnss_m, seen.a2t_ids, seen.a2t_m, self._fix_sums)
        features = np.zeros((len(self._turns), FEATURES))
        describe(self.bank, self.model, seen.step, memory, self._fix_sums, seen.a2t_ids, features)
        if self._lanes:
            position_m = estimates.position_m.reshape(-1, 2)
            features[:, PARTS["lanes"]] = self._lanes.features(
                position_m, memory.heading, memory.scale_m
            )
        heard = map(np.concatenate, zip(*self._heard, strict=True))
        frame = (memory.heading @ _TO_FRAME).reshape(-1, 2, 2)
        self.view = View(features, frame, memory.scale_m.copy(), *heard)
        return estimates
