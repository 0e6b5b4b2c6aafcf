"""The ledger: one row for each packet and receiver."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from cosim_protocol.arrays import Bools, Columns, Floats, Ints


class Fate(IntEnum):
    DELIVERED = 0
    IN_FLIGHT = 1  # when the run ended
    RANDOM_LOSS = 2
    RECEIVER_LEFT = 3
    HALF_DUPLEX = 4
    BELOW_SENSING = 5
    NOISE = 6
    COLLISION = 7
    QUEUE_DROP = 8


@dataclass
class Packets(Columns):
    """A message's packets are consecutive rows when they are offered to the channel."""

    run: Ints  # index on the R axis
    step: Ints  # in which it was offered
    round: Ints
    sender: Ints
    receiver: Ints
    packet: Ints  # place within its message, from 0
    size_bytes: Ints
    request: Bools  # it asks for a link, and carries no payload
    broadcast: Bools  # one transmission serves all rows with this sender, round and packet
    paid: Bools  # this row stands for a transmission: every unicast row, one row of a broadcast
    distance_m: Floats  # true, between sender and receiver
    offered_s: Floats  # after the beginning of its step
    latency_s: Floats  # from offer to arrival; NaN if lost
    message_latency_s: Floats  # on the packet that completes a message; NaN on the others
    fate: Ints

    def draw_ids(self) -> tuple[Ints, Ints]:
        """Two ids that tell each row of a run from all others, for keyed draws."""
        phase = self.step << 8 | self.round << 1 | self.request
        return phase, (self.sender << 16 | self.receiver) << 16 | self.packet

    @classmethod
    def empty(cls) -> Self:
        ints, bools, floats = np.empty(0, np.int64), np.empty(0, np.bool_), np.empty(0)
        return cls(
            ints, ints, ints, ints, ints, ints, ints,
            bools, bools, bools, floats, floats, floats, floats, ints,
        )  # fmt: skip
