"""The simulator's side of the conversion: a `Fleet` whose vehicles are asked in messages."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import isnan, nan
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cosim_protocol.arrays import Bools
from cosim_protocol.codec import Message, Refusal
from cosim_protocol.estimator_driver import stacked
from cosim_protocol.fleet import EMPTY, Estimates, Fleet, Inbox, Observations, Offers, Seats
from cosim_protocol.messages import Answer, EstimateMessage, OfferMessage

Formats = Sequence[str | None]  # the payload format of every vehicle, by id

_NO_PAIR = (nan, nan)


class Transport(Protocol):
    """Carries requests to agents. A row is `run * N + index of the vehicle`."""

    def ask(self, requests: dict[int, Message]) -> None: ...

    def answers(self) -> dict[int, Answer]:
        """To what was asked since the last call. A row is missing if its agent is."""


def check_neighbours(offer: OfferMessage, neighbours: Sequence[int]) -> None:
    named = {*offer.want, *(each.receiver for each in offer.addressed)}
    if strangers := named.difference(neighbours):
        raise Refusal(
            "not_a_neighbour",
            f"vehicle {min(strangers)} is no neighbour of {offer.vehicle} in step {offer.step}",
        )


class MessageFleet(Fleet):
    def __init__(self, seats: Seats, formats: Formats, rounds: int, transport: Transport) -> None:
        self._shape = seats.shape
        self._vehicles: list[int] = seats.vehicles.tolist() * seats.shape[0]  # by row
        self._formats = formats
        self._cooperates = any(formats[vehicle] for vehicle in self._vehicles)
        self._rounds = rounds
        self._transport = transport

    def observe(self, observations: Observations, late: Inbox) -> None:
        seen, formats = observations, self._formats
        self._step, self._slots = seen.step, seen.neighbours
        self._estimates: dict[int, EstimateMessage] = {}
        a2a_ids, a2a_m = _ragged(seen.a2a_ids != EMPTY, seen.a2a_ids, seen.a2a_m)
        a2t_ids, a2t_m = _ragged(seen.a2t_ids != EMPTY, seen.a2t_ids, seen.a2t_m)
        (neighbours,) = _ragged(seen.neighbours != EMPTY, seen.neighbours)
        gnss_m = seen.gnss_m.reshape(-1, 2).tolist()
        velocity_mps = seen.gnss_velocity_mps.reshape(-1, 2).tolist()
        joined, price_m = seen.joined.ravel().tolist(), seen.price_m.tolist()
        arrived = self._by_receiver(late)
        requests = {
            row: {
                "type": "observation",
                "vehicle": self._vehicles[row],
                "step": seen.step,
                "reply": "offer" if formats[self._vehicles[row]] else "estimate",
                "joined": joined[row],
                "gnss_m": None if isnan(gnss_m[row][0]) else gnss_m[row],
                "gnss_velocity_mps": None if isnan(velocity_mps[row][0]) else velocity_mps[row],
                "a2a_ids": a2a_ids[row],
                "a2a_m": a2a_m[row],
                "a2t_ids": a2t_ids[row],
                "a2t_m": a2t_m[row],
                "neighbours": neighbours[row],
                "neighbour_formats": [formats[other] for other in neighbours[row]],
                "price_m": price_m[row // self._shape[1]],
                "late": arrived.get(row, ()),
                "remaining": 0,
            }
            for row in np.flatnonzero(seen.present).tolist()
        }
        self._transport.ask(requests)

    def offer(self, round_index: int) -> Offers | None:
        if not self._cooperates:
            return None
        self._round, self._offers = round_index, self._collect()
        rows, width = len(self._vehicles), self._slots.shape[2]
        slots = self._slots.reshape(rows, width).tolist()
        payloads: list[bytes] = []
        payload_for = np.full((rows, width), EMPTY)
        wanted, broadcast = np.zeros((rows, width), np.bool_), np.zeros(rows, np.bool_)
        for row, offer in self._offers.items():
            if offer.data is not None:
                payload_for[row], broadcast[row] = len(payloads), offer.broadcast
                payloads.append(offer.data)
            for each in offer.addressed:
                payload_for[row, slots[row].index(each.receiver)] = len(payloads)
                payloads.append(each.data)
            for other in offer.want:
                wanted[row, slots[row].index(other)] = True
        return Offers(
            *stacked(payloads),
            payload_for.reshape(self._slots.shape),
            wanted.reshape(self._slots.shape),
            broadcast.reshape(self._shape),
        )

    def receive(self, inbox: Inbox) -> None:
        arrived = self._by_receiver(inbox)
        requests = {
            row: {
                "type": "delivery",
                "vehicle": self._vehicles[row],
                "step": self._step,
                "reply": "offer" if self._round + 1 < self._rounds else "estimate",
                "round": self._round,
                "payloads": arrived.get(row, ()),
            }
            for row in sorted(self._offers)
        }
        self._transport.ask(requests)

    def estimate(self) -> Estimates:
        self._collect()
        numbers = [(nan,) * 8] * len(self._vehicles)
        for row, estimate in self._estimates.items():
            if estimate.position_m:
                upper, lower = estimate.covariance_m2 or (_NO_PAIR, _NO_PAIR)
                velocity_mps = estimate.velocity_mps or _NO_PAIR
                numbers[row] = estimate.position_m + velocity_mps + upper + lower
        pairs = np.array(numbers).reshape(*self._shape, 4, 2)
        return Estimates(pairs[:, :, 0], pairs[:, :, 1], pairs[:, :, 2:])

    def _collect(self) -> dict[int, OfferMessage]:
        """The offers that are due. The estimates of agents that make none are kept."""
        offers = {}
        for row, answer in self._transport.answers().items():
            if answer.type == "offer":
                offers[row] = answer
            else:
                self._estimates[row] = answer
        return offers

    def _by_receiver(self, inbox: Inbox) -> dict[int, list[Message]]:
        arrived: dict[int, list[Message]] = {}
        if not len(inbox):
            return arrived
        data, width = inbox.payloads.tobytes(), inbox.payloads.shape[1]
        rows = inbox.run * self._shape[1] + inbox.receiver
        columns = (rows, inbox.sender, inbox.sent_step, inbox.size_bytes)
        for index, (row, sender, sent_step, size) in enumerate(np.transpose(columns).tolist()):
            payload = {
                "sender": sender,
                "sent_step": sent_step,
                "format": self._formats[sender],
                "data": data[index * width : index * width + size],
            }
            arrived.setdefault(row, []).append(payload)
        return arrived


def _ragged(used: Bools, *arrays: NDArray[Any]) -> list[list[list[Any]]]:
    """For each array (R, N, width, ...), the used slots of each row."""
    bounds = list(pairwise(accumulate(used.sum(axis=2).ravel().tolist(), initial=0)))
    flat = [array[used].tolist() for array in arrays]
    return [[values[start:end] for start, end in bounds] for values in flat]
