"""Several fleets, each with some of the vehicles, as one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cosim_protocol.arrays import Ints
from cosim_protocol.fleet import EMPTY, Estimates, Estimator, Fleet, Inbox, Observations, Offers
from cosim_protocol.message_fleet import Formats


class _Part:
    """One fleet. An `Estimator` sees only the neighbours and payloads of its own format."""

    def __init__(self, fleet: Fleet, vehicles: Ints, formats: Formats) -> None:
        self.fleet, self.vehicles = fleet, vehicles
        self._index = np.full(len(formats), EMPTY)
        self._index[vehicles] = np.arange(len(vehicles))
        own = fleet.payload_format if isinstance(fleet, Estimator) else None
        self.readable = np.array([own in (None, format) for format in formats])
        self.listening = False
        self.unheard = Inbox.empty()  # came in a round that the fleet sat out

    def observe(self, observations: Observations, late: Inbox) -> None:
        own = {
            name: value.take(self.vehicles, axis=1)  # C order, which kernels were compiled for
            for name, value in vars(observations).items()
            if np.ndim(value) > 1
        }
        own["neighbours"] = np.where(self.readable[own["neighbours"]], own["neighbours"], EMPTY)
        self.neighbours = own["neighbours"]
        late, self.unheard = self.joined(self.unheard, late), Inbox.empty()
        self.fleet.observe(replace(observations, **own), late)

    def receive(self, inbox: Inbox) -> None:
        if self.listening:
            self.fleet.receive(self.joined(Inbox.empty(), inbox))
        else:
            self.unheard = self.joined(self.unheard, inbox)

    def joined(self, earlier: Inbox, inbox: Inbox) -> Inbox:
        """`earlier`, and this part's share of the whole fleet's `inbox`."""
        inbox = replace(inbox, receiver=self._index[inbox.receiver])
        own = inbox[(inbox.receiver != EMPTY) & self.readable[inbox.sender]]
        if not len(earlier):
            return own
        both = Inbox.join([earlier, own])
        return both[np.lexsort((both.sender, both.sent_step, both.receiver, both.run))]


class MixedFleet(Fleet):
    def __init__(self, fleets: Sequence[tuple[Fleet, Ints]], formats: Formats) -> None:
        self._parts = [_Part(fleet, vehicles, formats) for fleet, vehicles in fleets]

    def observe(self, observations: Observations, late: Inbox) -> None:
        self._shape = observations.neighbours.shape
        for part in self._parts:
            part.observe(observations, late)

    def offer(self, round_index: int) -> Offers | None:
        offered = []
        for part in self._parts:
            offers = part.fleet.offer(round_index)
            part.listening = offers is not None
            if offers is not None:
                offered.append((part, offers))
        if not offered:
            return None
        size_bytes = np.concatenate([offers.size_bytes for _, offers in offered])
        width = max(offers.payloads.shape[1] for _, offers in offered)
        whole = Offers(
            np.zeros((len(size_bytes), width), np.uint8),
            size_bytes,
            np.full(self._shape, EMPTY),
            np.zeros(self._shape, np.bool_),
            np.zeros(self._shape[:2], np.bool_),
        )
        first = 0
        for part, offers in offered:
            count, width = offers.payloads.shape
            whole.payloads[first : first + count, :width] = offers.payloads
            rows = np.where(offers.payload_for == EMPTY, EMPTY, offers.payload_for + first)
            whole.payload_for[:, part.vehicles] = rows
            whole.wanted[:, part.vehicles] = offers.wanted & (part.neighbours != EMPTY)
            whole.broadcast[:, part.vehicles] = offers.broadcast
            first += count
        return whole

    def receive(self, inbox: Inbox) -> None:
        for part in self._parts:
            part.receive(inbox)

    def estimate(self) -> Estimates:
        pairs = (*self._shape[:2], 2)
        whole = Estimates(np.empty(pairs), np.empty(pairs), np.empty((*pairs, 2)))
        for part in self._parts:
            for name, value in vars(part.fleet.estimate()).items():
                getattr(whole, name)[:, part.vehicles] = value
        return whole
