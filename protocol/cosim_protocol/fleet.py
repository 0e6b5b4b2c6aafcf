"""One step as arrays, and the interface of whatever answers it.

Arrays lead with R runs and the N vehicles that a fleet holds: one run of one vehicle in an agent
process, many runs of all vehicles in a batch. Lists of targets are padded to a width that changes
from step to step, with ids ascending; `EMPTY` marks an unused slot, which may be anywhere.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cosim_protocol.arrays import Bools, Bytes, Columns, Floats, Ints
from cosim_protocol.briefing import Briefing
from cosim_protocol.draws import Keys

EMPTY = -1


@dataclass(frozen=True)
class Seats:
    """The vehicles that a fleet holds."""

    vehicles: Ints  # (N,) their ids, ascending
    seeds: Keys  # (R, N) a seed of its own for each, below 2**48

    @property
    def shape(self) -> tuple[int, int]:
        runs, vehicles = self.seeds.shape
        return runs, vehicles


@dataclass
class Observations:
    step: int
    present: Bools  # (R, N); an absent vehicle has no measurements and no neighbours
    joined: Bools  # (R, N) present now and not in the step before: start afresh
    gnss_m: Floats  # (R, N, 2), NaN without a fix
    gnss_velocity_mps: Floats  # (R, N, 2), NaN without one
    a2a_ids: Ints  # (R, N, A)
    a2a_m: Floats  # (R, N, A, 2) own position minus the other vehicle's; 0 in an empty slot
    a2t_ids: Ints  # (R, N, P)
    a2t_m: Floats  # (R, N, P, 2) own position minus the pole's; 0 in an empty slot
    neighbours: Ints  # (R, N, M) the vehicles within radio reach
    price_m: Floats  # (R,) what one link costs in this step, in metres of error


@dataclass
class Offers:
    payloads: Bytes  # (Q, width), each padded past its size
    size_bytes: Ints  # (Q,)
    payload_for: Ints  # (R, N, M) which payload each neighbour may have, or EMPTY
    wanted: Bools  # (R, N, M) which neighbours each vehicle wants to hear
    broadcast: Bools  # (R, N) the vehicle has one payload, and sends it once for all listeners

    @classmethod
    def one_each(cls, payloads: Bytes, size_bytes: Ints, wanted: Bools, broadcast: bool) -> Self:
        """Each vehicle has one payload for all: `payloads` (R, N, width), `size_bytes` (R, N)."""
        runs, vehicles, width = payloads.shape
        rows = np.arange(runs * vehicles).reshape(runs, vehicles, 1)
        return cls(
            payloads.reshape(runs * vehicles, width),
            size_bytes.ravel(),
            rows.repeat(wanted.shape[2], axis=2),
            wanted,
            np.full((runs, vehicles), broadcast),
        )


@dataclass
class Inbox(Columns):
    """L delivered payloads, ordered by run, receiver, the step they were sent in, and sender."""

    run: Ints  # (L,) index on the R axis
    receiver: Ints  # (L,) index on the N axis
    sender: Ints  # (L,) vehicle id
    sent_step: Ints  # (L,)
    size_bytes: Ints  # (L,)
    payloads: Bytes  # (L, width), each padded past its size

    @classmethod
    def empty(cls) -> Self:
        none = np.empty(0, np.int64)
        return cls(none, none, none, none, none, np.empty((0, 0), np.uint8))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        parts = [part for part in parts if len(part)] or parts[:1]
        width = max(part.payloads.shape[1] for part in parts)
        return super().join([part.widened(width) for part in parts])

    def widened(self, width: int) -> Self:
        """The same payloads, padded to at least this width."""
        lacking = width - self.payloads.shape[1]
        if lacking <= 0:
            return self
        return replace(self, payloads=np.pad(self.payloads, ((0, 0), (0, lacking))))


@dataclass
class Estimates:
    position_m: Floats  # (R, N, 2), NaN where there is no estimate
    velocity_mps: Floats  # (R, N, 2), NaN likewise
    covariance_m2: Floats  # (R, N, 2, 2) of the position, NaN where none is given


class Fleet(ABC):
    """The agents of some vehicles: `observe`, `offer` and `receive` per round, `estimate`."""

    @abstractmethod
    def observe(self, observations: Observations, late: Inbox) -> None:
        """Begin a step. `late` holds what arrived after the last step's deadline."""

    def offer(self, round_index: int) -> Offers | None:
        return None

    def receive(self, inbox: Inbox) -> None:  # noqa: B027 - a lone agent need not listen
        """Take what arrived in this round."""

    @abstractmethod
    def estimate(self) -> Estimates: ...


class Estimator(Fleet):
    """A fleet that computes on the arrays itself, as every built-in agent does."""

    payload_format: str | None = None  # None: it neither sends nor listens
    centralised = False  # True: it must hold all vehicles, and uses no channel

    def __init__(self, briefing: Briefing, seats: Seats) -> None:
        self.briefing = briefing
        self.seats = seats
