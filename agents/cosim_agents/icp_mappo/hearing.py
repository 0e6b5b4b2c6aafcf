"""The payload, and Eq. 14: the mean of a vehicle's state and those that have reached it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosim_agents.compiled import kernel
from cosim_agents.icp_mappo.candidates import Singles
from cosim_agents.layers import LEVELS
from cosim_protocol.arrays import Bools, Bytes, Ints
from cosim_protocol.fleet import Inbox, Observations

MAX_AGE_S = 2.0  # an older payload says nothing of where its sender is now
HEADER_BYTES = 24
# `row` is the listener's, and `position_m` is where the sender should be by now.
REPORT = np.dtype([("row", "i8"), ("sender", "i8"), ("age_s", "f8"), ("position_m", "c16")])


def payload_type(sent: int) -> np.dtype[np.void]:
    return np.dtype([("position_m", "<c16"), ("velocity_mps", "<c8"), ("state", "i1", (sent,))])


@dataclass
class Heard:
    """The averaged state is own × `own_share` + `others`."""

    reports: NDArray[Any]  # (L,) of REPORT, ordered by row
    own_share: Singles  # (V, hidden); 1 in the private part
    others: Singles  # (V, hidden); 0 in the private part


def hear(inbox: Inbox, seen: Observations, step_s: float, sent: int, hidden: int) -> Heard:
    """Uses each listener's newest payload from each sender. `inbox` is ordered by listener."""
    reports = np.empty(len(inbox.run), REPORT)
    own_share = np.empty((seen.joined.size, hidden), np.float32)
    others = np.zeros((seen.joined.size, hidden), np.float32)
    columns = inbox.run, inbox.receiver, inbox.sender, inbox.sent_step, inbox.size_bytes
    shares = own_share, others
    count = _hear(*columns, inbox.payloads, seen.joined, seen.step, step_s, sent, reports, *shares)
    return Heard(reports[:count], own_share, others)


@kernel
def _hear(
    run: Ints,
    receiver: Ints,
    sender: Ints,
    sent_step: Ints,
    size_bytes: Ints,
    payloads: Bytes,
    joined: Bools,
    step: int,
    step_s: float,
    sent: int,
    reports: NDArray[Any],
    own_share: Singles,
    others: Singles,
) -> int:
    count, last, vehicles = 0, 0, joined.shape[1]
    for row in range(len(others)):
        first, heard = last, 0
        while last < len(run) and run[last] * vehicles + receiver[last] == row:
            last += 1
        for m in range(first, last):
            age_s = (step - sent_step[m]) * step_s
            usable = size_bytes[m] == HEADER_BYTES + sent and age_s <= max(MAX_AGE_S, step_s)
            for n in range(first, last):
                if sender[n] == sender[m] and size_bytes[n] == size_bytes[m]:
                    usable &= (sent_step[n], n) <= (sent_step[m], m)
            if not usable or joined[row // vehicles, row % vehicles]:
                continue
            report = reports[count]
            report.row, report.sender, report.age_s = row, sender[m], age_s
            position_m = payloads[m, :16].view(np.complex128)[0]
            report.position_m = position_m + age_s * payloads[m, 16:24].view(np.complex64)[0]
            for k in range(sent):
                others[row, k] += np.int8(payloads[m, HEADER_BYTES + k])
            count, heard = count + 1, heard + 1
        for k in range(others.shape[1]):
            own_share[row, k] = 1 / (1 + heard) if k < sent else 1
            others[row, k] *= own_share[row, k] / LEVELS
    return count
