"""Moves wanted payloads from senders to receivers, and books every packet."""

from typing import TypeVar

import numpy as np

from cosim_bridge.channel.packets import Fate, Packets
from cosim_bridge.channel.radio import Messages, Radio
from cosim_bridge.worlds.base import Frame
from cosim_protocol.arrays import Bools, Floats, Ints
from cosim_protocol.fleet import EMPTY, Inbox, Offers


class Exchange:
    """A step is `begin_step`, `carry` for each round, then `end_step`.

    A packet is booked once its fate is certain, so at all times offered = booked + `in_flight`.
    """

    def __init__(self, radio: Radio, step_s: float, deadline_s: float, request_bytes: int) -> None:
        self._radio = radio
        self._step_s = step_s
        self._deadline_s = deadline_s
        self._request_bytes = request_bytes
        self._step = -1
        self._booked: list[Packets] = []
        self.in_flight = Packets.empty()
        self._waiting = Inbox.empty()
        self._waiting_until_s = np.empty(0)  # after the beginning of the step they were sent in

    def begin_step(self, step: int, frame: Frame, neighbours: Ints) -> Inbox:
        """What arrived since the last deadline. `neighbours` is (N, M), padded and symmetric."""
        self._step, self._neighbours = step, neighbours
        self._radio.begin_step(step, frame)
        runs = len(self._radio.model.runs)
        self._elapsed_s = np.zeros(runs)
        self.links = np.zeros((runs, *neighbours.shape), np.bool_)  # that were offered a payload
        if len(self.in_flight) and not frame.present.all():
            self._lose_those_for(~frame.present)
        return self._take_arrived(0.0)

    def carry(self, offers: Offers, round_index: int) -> Inbox:
        """Send each wanted payload, and return what has arrived by the deadline."""
        run, receiver, slot = np.nonzero(offers.wanted & (self._neighbours != EMPTY))
        sender = self._neighbours[receiver, slot]
        offered_s = self._elapsed_s[run]
        payload = offers.payload_for[run, sender, self._slot_of(receiver, sender)]
        if self._request_bytes:
            size_bytes, unicast = np.full(len(run), self._request_bytes), np.zeros(len(run), bool)
            requests = Messages(run, receiver, sender, size_bytes, unicast, offered_s)
            asked_s = self._send(requests, round_index, request=True)
            # A broadcast waits for no request; any other payload answers one that arrived.
            offered_s = np.where(offers.broadcast[run, sender], offered_s, asked_s)
        sent = (payload != EMPTY) & np.isfinite(offered_s)
        run, receiver, sender, payload = run[sent], receiver[sent], sender[sent], payload[sent]
        self.links[run, receiver, slot[sent]] = True

        size_bytes, broadcast = offers.size_bytes[payload], offers.broadcast[run, sender]
        messages = Messages(run, sender, receiver, size_bytes, broadcast, offered_s[sent])
        arrival_s = self._send(messages, round_index, request=False)
        whole = np.flatnonzero(np.isfinite(arrival_s))
        # The next round begins when this one's last payload is in, or at the deadline.
        np.maximum.at(self._elapsed_s, run[whole], np.minimum(arrival_s[whole], self._deadline_s))

        def inbox_of(rows: Ints) -> Inbox:
            labels = run[rows], receiver[rows], sender[rows], np.full(len(rows), self._step)
            return Inbox(*labels, size_bytes[rows], offers.payloads.take(payload[rows], axis=0))

        earlier = self._take_arrived(self._deadline_s)
        due = self._is_due(self._step, arrival_s[whole], self._deadline_s)
        if len(late := whole[~due]):
            self._waiting = Inbox.join([self._waiting, inbox_of(late)])
            self._waiting_until_s = np.concatenate([self._waiting_until_s, arrival_s[late]])
        fresh = inbox_of(whole[due])
        return self._ordered(Inbox.join([earlier, fresh])) if len(earlier) else fresh

    def end_step(self) -> Packets:
        """The packets whose fate became certain in this step."""
        if len(flying := self.in_flight):
            arrival_s = flying.offered_s + flying.latency_s
            arrived = self._is_due(flying.step, arrival_s, self._deadline_s)
            self._book(arrived | (flying.fate != Fate.DELIVERED))
        booked, self._booked = self._booked, []
        return Packets.join(booked) if booked else Packets.empty()

    def close(self) -> Packets:
        """The packets not yet booked, with their fates at the end of the last step."""
        packets = self.in_flight
        arrived = self._is_due(packets.step, packets.offered_s + packets.latency_s, self._step_s)
        _mark(packets, ~arrived & (packets.fate == Fate.DELIVERED), Fate.IN_FLIGHT)
        self._book(np.ones(len(packets), np.bool_))
        return self.end_step()

    def _slot_of(self, vehicle: Ints, among_those_of: Ints) -> Ints:
        """Where each `vehicle` stands in the other's list of neighbours."""
        count, width = self._neighbours.shape
        ascending = np.where(self._neighbours == EMPTY, count - 1, self._neighbours)
        ascending += np.arange(count)[:, None] * count
        place = np.searchsorted(ascending.ravel(), among_those_of * count + vehicle)
        slot: Ints = place - among_those_of * width
        return slot

    def _send(self, messages: Messages, round_index: int, request: bool) -> Floats:
        """When each message arrives, after the beginning of this step; NaN if it never does."""
        packets, latency_s = self._radio.send(messages, round_index, request)
        self.in_flight = Packets.join([self.in_flight, packets]) if self.in_flight else packets
        return messages.offered_s + latency_s

    def _is_due(self, sent_step: Ints | int, arrival_s: Floats, now_s: float) -> Bools:
        return (arrival_s - (self._step - sent_step) * self._step_s).round(9) <= now_s

    def _take_arrived(self, now_s: float) -> Inbox:
        if not len(inbox := self._waiting):
            return inbox
        due = self._is_due(inbox.sent_step, self._waiting_until_s, now_s)
        arrived, self._waiting = _split(inbox, due)
        self._waiting_until_s = self._waiting_until_s[~due]
        return self._ordered(arrived)

    def _ordered(self, inbox: Inbox) -> Inbox:
        count = len(self._neighbours)
        place = (inbox.run * count + inbox.receiver) * (self._step + 1) + inbox.sent_step
        place = place * count + inbox.sender
        return inbox if (place[:-1] <= place[1:]).all() else inbox[np.argsort(place, kind="stable")]

    def _lose_those_for(self, absent: Bools) -> None:
        _mark(self.in_flight, absent[self.in_flight.receiver], Fate.RECEIVER_LEFT)
        kept = ~absent[self._waiting.receiver]
        self._waiting, self._waiting_until_s = self._waiting[kept], self._waiting_until_s[kept]

    def _book(self, certain: Bools) -> None:
        booked, self.in_flight = _split(self.in_flight, certain)
        self._booked.append(booked)


Table = TypeVar("Table", Packets, Inbox)


def _split(table: Table, chosen: Bools) -> tuple[Table, Table]:
    """The chosen rows, and the others."""
    if chosen.all():
        return table, table.empty()
    return table[np.flatnonzero(chosen)], table[np.flatnonzero(~chosen)]


def _mark(packets: Packets, rows: Bools, fate: Fate) -> None:
    packets.fate[rows] = fate
    packets.latency_s[rows] = packets.message_latency_s[rows] = np.nan
