"""The script: what one vehicle measures and is sent, situation by situation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cosim_protocol import position_payload
from cosim_protocol.arrays import Floats
from cosim_protocol.briefing import Briefing
from cosim_protocol.codec import Message

TWIN, STRANGER, MUTE = 7, 12, 40  # neighbours with the agent's format, with another, with none
FOREIGN_FORMAT = "check-agent.foreign/1"
FOLLOWING_M = {TWIN: (1.0, 3.5), STRANGER: (20.0, 0.0), MUTE: (-15.0, 0.0)}
POLES_M = {0: (10.0, 6.0), 5: (30.0, -6.0), 71: (50.0, 6.0)}  # from where the vehicle set out
VELOCITY_MPS = np.array([4.0, 0.0])


class Mail(NamedTuple):
    sender: int
    age_steps: int
    data: bytes


# From the agent's format and its own latest payloads, the newest last, to what it is sent.
Post = Callable[[str, list[bytes]], list[Mail]]


def _nothing(payload_format: str, own: list[bytes]) -> list[Mail]:
    return []


def _echo(payload_format: str, own: list[bytes]) -> list[Mail]:
    """Only the agent knows its format, so its own payloads come back from the car beside it."""
    return [Mail(TWIN, 0, data) for data in own[-1:]]


def _late(payload_format: str, own: list[bytes]) -> list[Mail]:
    return [Mail(TWIN, age, own[-1 - age]) for age in (3, 1) if age < len(own)]


def _foreign(payload_format: str, own: list[bytes]) -> list[Mail]:
    """Read as the agent's format, these are NaN, enormous, too short and empty."""
    size = len(own[-1]) if own else position_payload.SIZE_BYTES
    spoilt = b"\xff" * size, b"\x7e" * size, b"abc", b""
    return [Mail(STRANGER, 0, spoilt[len(own) % len(spoilt)]), *_echo(payload_format, own)]


def _malformed(payload_format: str, own: list[bytes]) -> list[Mail]:
    """Anyone may claim the public format. Other formats are their authors' own affair."""
    if payload_format != position_payload.FORMAT:
        return []
    return [_foreign(payload_format, own)[0]._replace(sender=TWIN)]


@dataclass(frozen=True)
class Situation:
    name: str
    steps: int = 4
    gnss: bool = True
    poles: bool = True
    sensed: tuple[int, ...] = (TWIN, MUTE)
    neighbours: tuple[int, ...] = (TWIN, MUTE)
    post: Post = _echo
    late_post: Post = _nothing
    novelties: bool = False  # fields and types of a later version of the protocol
    away_steps: int = 0  # before it, the vehicle is out of the world
    start_m: tuple[float, float] | None = None  # the vehicle joins, and sets out from here


_ALL = (TWIN, STRANGER, MUTE)
FIRST_RUN = (
    Situation("a start without GNSS", 2, gnss=False, start_m=(120.0, -250.0)),
    Situation("ordinary driving", 10),
    Situation("no neighbours", sensed=(), neighbours=(), post=_nothing),
    Situation("no poles", poles=False),
    Situation("a GNSS gap", gnss=False),
    Situation("no measurements at all", 2, False, False, (), (), _nothing),
    Situation("a neighbour that is heard but not sensed", sensed=()),
    Situation("lost payloads", post=_nothing),
    Situation("late and repeated payloads", post=_late, late_post=_late),
    Situation("payloads in a foreign format", sensed=_ALL, neighbours=_ALL, post=_foreign),
    Situation("malformed payloads in the public format", post=_malformed),
    Situation("a neighbour that leaves", 2, True, True, (MUTE,), (MUTE,), _nothing, _late),
    Situation("unknown fields and message types", novelties=True),
    Situation("leaving, and coming back elsewhere", 5, away_steps=10, start_m=(-4000.0, 3000.0)),
)
SECOND_RUN = (Situation("a new run, with two rounds and GNSS velocity", 8, start_m=(0.0, 0.0)),)
SECOND_RUN_SETTINGS = {"channel.rounds": 2, "sensors.gnss_velocity_noise_mps": 0.1}


class Drive:
    """A vehicle that goes straight on, with the noise that the briefing says."""

    def __init__(self, briefing: Briefing, payload_format: str | None) -> None:
        self._briefing = briefing
        self._formats = {TWIN: payload_format, STRANGER: FOREIGN_FORMAT, MUTE: None}
        self._random = np.random.default_rng(0)
        self.step = -1

    def advance(self, situation: Situation, is_first: bool) -> Message:
        """The fields of the next observation that come from the world."""
        joined = is_first and situation.start_m is not None
        self.step += 1 + situation.away_steps * is_first
        if joined:
            self._start_m, self._start_step = np.array(situation.start_m), self.step
        driven_m = (self.step - self._start_step) * self._briefing.step_s * VELOCITY_MPS
        self.position_m: Floats = self._start_m + driven_m
        sensors = self._briefing.sensors
        velocity_noise_mps = sensors.gnss_velocity_noise_mps if situation.gnss else None
        # Other poles stand wherever the vehicle sets out anew.
        poles_m = {pole + self._start_step: at_m for pole, at_m in POLES_M.items()}
        poles_m = poles_m if situation.poles else {}
        return {
            "step": self.step,
            "joined": joined,
            "gnss_m": self._noisy(self.position_m, sensors.gnss_noise_m)
            if situation.gnss
            else None,
            "gnss_velocity_mps": velocity_noise_mps
            and self._noisy(VELOCITY_MPS, velocity_noise_mps),
            "a2a_ids": situation.sensed,
            "a2a_m": [
                self._noisy(np.array(FOLLOWING_M[other]), sensors.a2a_noise_m)
                for other in situation.sensed
            ],
            "a2t_ids": list(poles_m),
            "a2t_m": [
                self._noisy(driven_m - at_m, sensors.a2t_noise_m) for at_m in poles_m.values()
            ],
            "neighbours": situation.neighbours,
            "neighbour_formats": [self._formats[other] for other in situation.neighbours],
        }

    def payloads(self, mail: list[Mail]) -> list[Message]:
        return [
            {
                "sender": sender,
                "sent_step": self.step - age_steps,
                "format": self._formats[sender],
                "data": data,
            }
            for sender, age_steps, data in sorted(mail, key=lambda m: (-m.age_steps, m.sender))
        ]

    def _noisy(self, true: Floats, deviation: float) -> list[float]:
        return [float(each) for each in self._random.normal(true, deviation)]
