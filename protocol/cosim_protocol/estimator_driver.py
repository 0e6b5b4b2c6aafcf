"""The agent's side of the conversion: messages to the arrays of an `Estimator`, and back."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from math import hypot, nan
from typing import Any

import numpy as np

from cosim_protocol.agent import header_for
from cosim_protocol.arrays import Bytes, Ints
from cosim_protocol.codec import Message
from cosim_protocol.fleet import EMPTY, Estimator, Inbox, Observations, Offers, Seats
from cosim_protocol.messages import MAX_MAGNITUDE, Start

_NO_PAIR, _ZERO, _NOBODY = (nan, nan), (0.0, 0.0), (EMPTY,)
_ABSENT: Message = {
    "joined": False,
    "gnss_m": None,
    "gnss_velocity_mps": None,
    **dict.fromkeys(("a2a_ids", "a2a_m", "a2t_ids", "a2t_m", "neighbours"), ()),
}
_NOTHING = Inbox.empty()


class EstimatorDriver:
    """Answers the observations and deliveries of one run with an `Estimator`.

    It sees only those neighbours and payloads that have its own format.
    """

    def __init__(self, estimator_class: type[Estimator], start: Start) -> None:
        seats = Seats(np.array(start.vehicles), np.array([start.seeds], np.uint64))
        self._estimator = estimator_class(start.briefing, seats)
        self._format = estimator_class.payload_format
        self._vehicles = start.vehicles
        self._requests: dict[int, Message] = {}  # by vehicle, until all of a step are there
        self._listening = False
        self._unheard: list[Message] = []  # came in a round that the estimator sat out

    def answer(self, request: Message) -> list[Message]:
        self._requests[request["vehicle"]] = request
        if request["type"] == "observation":
            if request["remaining"]:
                return []
            late, self._unheard = [*self._unheard, *request["late"]], []
            self._estimator.observe(self._observations(request), self._inbox(late))
        elif self._listening:
            self._estimator.receive(self._inbox(request["payloads"]))
        else:
            self._unheard += request["payloads"]

        requests, self._requests = self._requests, {}
        if request["reply"] == "estimate":
            return self._estimates(requests)
        header = header_for(request)
        offers = self._estimator.offer(header["round"])
        self._listening = offers is not None
        return [header if offers is None else header | self._offer(offers)]

    def _observations(self, last: Message) -> Observations:
        if len(self._vehicles) > 1:
            absent = last | _ABSENT
            rows = [self._requests.get(vehicle, absent) for vehicle in self._vehicles]
            return _side_by_side(
                [_arrays(row, row["neighbours"], row is not absent) for row in rows]
            )
        self._neighbours = self._readable = last["neighbours"]
        if self._format and last["neighbour_formats"].count(self._format) < len(self._neighbours):
            both = zip(self._neighbours, last["neighbour_formats"], strict=True)
            self._readable = [other if format == self._format else EMPTY for other, format in both]
        return _arrays(last, self._readable)

    def _inbox(self, payloads: Sequence[Message]) -> Inbox:
        if payloads:
            payloads = [each for each in payloads if each["format"] == self._format]
        if not payloads:
            return _NOTHING
        data, size_bytes = stacked([each["data"] for each in payloads])
        return Inbox(
            np.zeros(len(payloads), np.int64),
            np.zeros(len(payloads), np.int64),
            np.array([each["sender"] for each in payloads]),
            np.array([each["sent_step"] for each in payloads]),
            size_bytes,
            data,
        )

    def _offer(self, offers: Offers) -> Message:
        def data(row: int) -> bytes:
            return offers.payloads[row, : offers.size_bytes[row]].tobytes()

        wanted = zip(self._readable, offers.wanted[0, 0].tolist(), strict=False)
        offer: Message = {"want": [other for other, wish in wanted if wish and other != EMPTY]}
        rows = offers.payload_for[0, 0, : len(self._neighbours)].tolist()
        distinct = set(rows) - {EMPTY}
        broadcast = bool(offers.broadcast[0, 0])
        if len(distinct) == 1 and (broadcast or EMPTY not in rows):
            return offer | {"data": data(distinct.pop()), "broadcast": broadcast}
        offer["addressed"] = [
            {"receiver": other, "data": data(row)}
            for other, row in zip(self._neighbours, rows, strict=True)
            if row != EMPTY
        ]
        return offer

    def _estimates(self, requests: dict[int, Message]) -> list[Message]:
        estimates = self._estimator.estimate()
        rows = zip(
            self._vehicles,
            estimates.position_m.tolist()[0],
            estimates.velocity_mps.tolist()[0],
            estimates.covariance_m2.tolist()[0],
            strict=True,
        )
        return [
            {
                **header_for(requests[vehicle]),
                "position_m": position_m if _is_sane(*position_m) else None,
                "velocity_mps": velocity_mps if _is_sane(*velocity_mps) else None,
                "covariance_m2": (upper, lower) if _is_sane(*upper, *lower) else None,
            }
            for vehicle, position_m, velocity_mps, (upper, lower) in rows
            if vehicle in requests
        ]


def stacked(payloads: Sequence[bytes]) -> tuple[Bytes, Ints]:
    """The payloads as the rows of one array, padded with zeros, and their sizes."""
    sizes = list(map(len, payloads))
    width = max(sizes, default=0)
    joined = bytearray().join([each.ljust(width, b"\0") for each in payloads])
    return np.frombuffer(joined, np.uint8).reshape(len(sizes), width), np.array(sizes, np.int64)


def _is_sane(*numbers: float) -> bool:
    """False for NaN, and for a filter that has diverged: that must not end everyone's run."""
    return hypot(*numbers) <= MAX_MAGNITUDE


def _arrays(seen: Message, neighbours: Sequence[int], present: bool = True) -> Observations:
    """Of one vehicle. Flat lists and few calls, since this runs with cold caches in every step."""
    a2a_m, a2t_m = seen["a2a_m"] or (_ZERO,), seen["a2t_m"] or (_ZERO,)
    fixes = (seen["gnss_m"] or _NO_PAIR, seen["gnss_velocity_mps"] or _NO_PAIR)
    pairs = np.array([*chain(*fixes, *a2a_m, *a2t_m)], np.float64).reshape(1, 1, -1, 2)
    lists = (seen["a2a_ids"] or _NOBODY, seen["a2t_ids"] or _NOBODY, neighbours or _NOBODY)
    ids = np.array([*chain(*lists)], np.int64, ndmin=3)
    a2a_end, a2t_end = len(a2a_m), len(a2a_m) + len(a2t_m)
    return Observations(
        seen["step"],
        np.array(present, ndmin=2),
        np.array(seen["joined"], ndmin=2),
        pairs[:, :, 0],
        pairs[:, :, 1],
        ids[:, :, :a2a_end],
        pairs[:, :, 2 : 2 + a2a_end],
        ids[:, :, a2a_end:a2t_end],
        pairs[:, :, 2 + a2a_end :],
        ids[:, :, a2t_end:],
        np.array(seen["price_m"], np.float64, ndmin=1),
    )


def _side_by_side(vehicles: Sequence[Observations]) -> Observations:
    """One vehicle after another on the N axis, their lists padded to the longest."""
    joined: dict[str, Any] = {}
    for name, first in vars(vehicles[0]).items():
        if np.ndim(first) > 1:
            parts = [getattr(each, name) for each in vehicles]
            shape = (1, len(parts), *max(part.shape[2:] for part in parts))
            joined[name] = np.full(shape, EMPTY if first.dtype == np.int64 else 0, first.dtype)
            for index, part in enumerate(parts):
                joined[name][:, index : index + 1, *map(slice, part.shape[2:])] = part
    return replace(vehicles[0], **joined)
