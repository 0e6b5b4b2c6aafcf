"""The agent's side of the conversion: messages to the arrays of an `Estimator`, and back."""

from collections.abc import Sequence
from math import isnan, nan
from typing import Any

import numpy as np

from cosim_protocol.agent import header_for
from cosim_protocol.arrays import Bytes, Floats, Ints
from cosim_protocol.codec import Message
from cosim_protocol.fleet import EMPTY, Estimator, Inbox, Observations, Offers, Seats
from cosim_protocol.messages import Start

_NO_PAIR = (nan, nan)
_ABSENT: Message = {
    "joined": False,
    "gnss_m": None,
    "gnss_velocity_mps": None,
    **dict.fromkeys(("a2a_ids", "a2a_m", "a2t_ids", "a2t_m"), ()),
    **dict.fromkeys(("neighbours", "neighbour_formats"), ()),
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
            self._neighbours = request["neighbours"]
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
        rows = [self._requests.get(vehicle, _ABSENT) for vehicle in self._vehicles]
        self._readable = [self._readable_neighbours(row) for row in rows]
        return Observations(
            last["step"],
            np.array([[row is not _ABSENT for row in rows]]),
            np.array([[row["joined"] for row in rows]]),
            np.array([[row["gnss_m"] or _NO_PAIR for row in rows]], np.float64),
            np.array([[row["gnss_velocity_mps"] or _NO_PAIR for row in rows]], np.float64),
            _ids([row["a2a_ids"] for row in rows]),
            _pairs([row["a2a_m"] for row in rows]),
            _ids([row["a2t_ids"] for row in rows]),
            _pairs([row["a2t_m"] for row in rows]),
            _ids(self._readable),
            np.array([last["price_m"]], np.float64),
        )

    def _readable_neighbours(self, row: Message) -> tuple[int, ...]:
        if self._format is None:
            return tuple(row["neighbours"])
        both = zip(row["neighbours"], row["neighbour_formats"], strict=True)
        return tuple(other if format == self._format else EMPTY for other, format in both)

    def _inbox(self, payloads: Sequence[Message]) -> Inbox:
        if not (payloads := [each for each in payloads if each["format"] == self._format]):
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

        wanted = zip(self._readable[0], offers.wanted[0, 0].tolist(), strict=False)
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
                "position_m": None if isnan(sum(position_m)) else position_m,
                "velocity_mps": None if isnan(sum(velocity_mps)) else velocity_mps,
                "covariance_m2": None if isnan(covariance_m2[0][0]) else covariance_m2,
            }
            for vehicle, position_m, velocity_mps, covariance_m2 in rows
            if vehicle in requests
        ]


def stacked(payloads: Sequence[bytes]) -> tuple[Bytes, Ints]:
    """The payloads as the rows of one array, padded with zeros, and their sizes."""
    sizes = list(map(len, payloads))
    width = max(sizes, default=0)
    joined = bytearray().join([each.ljust(width, b"\0") for each in payloads])
    return np.frombuffer(joined, np.uint8).reshape(len(sizes), width), np.array(sizes, np.int64)


def _padded(rows: list[tuple[Any, ...]], filler: object) -> list[tuple[Any, ...]]:
    width = max(1, *map(len, rows))
    return [row + (filler,) * (width - len(row)) for row in rows]


def _ids(rows: list[tuple[int, ...]]) -> Ints:
    return np.array([_padded(rows, EMPTY)], np.int64)


def _pairs(rows: list[tuple[tuple[float, float], ...]]) -> Floats:
    return np.array([_padded(rows, (0.0, 0.0))], np.float64)
