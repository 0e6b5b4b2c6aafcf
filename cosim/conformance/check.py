"""Plays the script to an agent, and judges its answers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from cosim.conformance import situations
from cosim.conformance.session import Session
from cosim.conformance.situations import Drive, Situation
from cosim.dotted_keys import changed
from cosim.scenario import Scenario
from cosim_bridge.server.server import AgentFault
from cosim_protocol import position_payload
from cosim_protocol.briefing import Briefing
from cosim_protocol.codec import Message, Refusal
from cosim_protocol.errors import CosimError
from cosim_protocol.messages import Answer, EstimateMessage, OfferMessage

FARTHEST_M = 50.0  # from the truth; the noise is 2 m

# The server's remedies are those of a run.
REWORDED = {
    "Start one, or raise": "It must send `hello`; or raise",
    "server.join_timeout_s": "--timeout",
    "server.timeout_s": "--timeout",
    "it cannot be part of a mixed fleet": "check it with --centralised",
}

Say = Callable[[str], None]


class BrokenRule(CosimError):
    def __init__(self, rule: str, reason: str) -> None:
        super().__init__(f"The agent broke the rule '{rule}': {reason}")
        self.rule = rule


def check_agent(
    command: Sequence[str], centralised: bool = False, timeout_s: float = 10.0, say: Say = print
) -> None:
    """Says how each situation went, and raises `BrokenRule` at the first that goes wrong."""
    first, second = Scenario(), changed(Scenario(), situations.SECOND_RUN_SETTINGS)
    with Session(command, centralised, timeout_s) as session:
        with _judging("connecting", say, fault="connects"):
            session.seat()
        estimates = _play(session, first.briefing(), situations.FIRST_RUN, say)
        _play(session, second.briefing(), situations.SECOND_RUN, say)
        with _judging("the first run once more", say):
            again = _play(session, first.briefing(), situations.FIRST_RUN, lambda line: None)
        if again != estimates:
            say(
                "note  the same run gave other estimates: draw random numbers from `seeds`, "
                "and forget everything on `start`"
            )
        with _judging("being told to stop", say):
            if (ended := session.stop()) is None:
                raise BrokenRule("stops", f"it was still running {timeout_s:g} s after `stop`")
            if ended.cause:
                raise BrokenRule("stops", f"after a `stop` without a failure, {ended.cause}")

    with Session(command, centralised, timeout_s) as session, _judging("a bridge that dies", say):
        session.seat()
        _play(session, first.briefing(), situations.FIRST_RUN[:1], lambda line: None)
        say("note  the bridge now dies on purpose, so the agent may complain")
        if session.vanish() is None:
            raise BrokenRule(
                "follows_the_bridge",
                f"it was still running {timeout_s:g} s after the bridge had gone. "
                "Watch the socket's events, and exit on a disconnection",
            )


@contextmanager
def _judging(situation: str, say: Say, fault: str = "answers") -> Iterator[None]:
    """Turns what the server raises into a broken rule, and says how the situation went."""
    try:
        yield
    except (AgentFault, Refusal, BrokenRule) as error:
        say(f"FAIL  {situation}")
        if isinstance(error, BrokenRule):
            raise
        reason = str(error)
        for theirs, ours in REWORDED.items():
            reason = reason.replace(theirs, ours)
        raise BrokenRule(error.code if isinstance(error, Refusal) else fault, reason) from None
    say(f"ok    {situation}")


def _play(
    session: Session, briefing: Briefing, script: Sequence[Situation], say: Say
) -> list[EstimateMessage]:
    run, estimates = _Run(session, briefing), []
    for situation in script:
        if session.hello.centralised:  # It would expect to hold every vehicle that it senses.
            situation = replace(situation, sensed=(), neighbours=())
        with _judging(situation.name, say):
            estimates += [run.step(situation, step == 0) for step in range(situation.steps)]
            if situation.gnss and estimates[-1].position_m is None:
                raise BrokenRule("estimates", f"it has no position after {situation.steps} fixes")
    return estimates


class _Run:
    def __init__(self, session: Session, briefing: Briefing) -> None:
        self._session, self._rounds = session, briefing.rounds
        self._format = session.hello.payload_format
        self._drive = Drive(briefing, self._format)
        self._sent: list[bytes] = []  # in the first round of each step
        session.start(briefing)

    def step(self, situation: Situation, is_first: bool) -> EstimateMessage:
        observation = self._drive.advance(situation, is_first)
        if observation["joined"]:
            self._sent = []
        observation |= {"type": "observation", "price_m": 0.02, "remaining": 0}
        # This step's payload is still to come, and holds the last place.
        observation["late"] = self._payloads(situation.late_post, [*self._sent, b""])
        answer = self._ask(observation, situation, rounds_left=self._rounds if self._format else 0)
        while isinstance(answer, OfferMessage):
            self._take_payload(answer)
            delivery = {"type": "delivery", "step": self._drive.step, "round": answer.round}
            post = situation.post if answer.round == 0 else None
            delivery["payloads"] = self._payloads(post, self._sent)
            answer = self._ask(delivery, situation, self._rounds - answer.round - 1)
        if answer.position_m:
            self._check_near("its position", answer.position_m, "estimates")
        return answer

    def _ask(self, request: Message, situation: Situation, rounds_left: int) -> Answer:
        if situation.novelties:
            self._session.tell({"type": "ping"})
            self._session.tell({"type": "from_a_later_version", "step": self._drive.step})
            request["from_a_later_version"] = {"numbers": [1, 2.5]}
        return self._session.ask(request | {"reply": "offer" if rounds_left else "estimate"})

    def _payloads(self, post: situations.Post | None, own: list[bytes]) -> list[Message]:
        return self._drive.payloads(post(self._format, own)) if self._format and post else []

    def _take_payload(self, offer: OfferMessage) -> None:
        addressed = {each.receiver: each.data for each in offer.addressed}
        if (for_twin := addressed.get(situations.TWIN, offer.data)) is None:
            return
        if offer.round == 0:
            self._sent.append(for_twin)
        if self._format == position_payload.FORMAT:
            if (unpacked := position_payload.unpack(for_twin)) is None:
                raise BrokenRule(
                    "public_format",
                    f"a payload of {len(for_twin)} bytes is not {self._format}: five little-endian "
                    "doubles, x, y, xx, xy and yy, with a positive definite covariance",
                )
            self._check_near("the position in its payload", unpacked[0].tolist(), "public_format")

    def _check_near(self, what: str, position_m: Sequence[float], rule: str) -> None:
        error_m = np.linalg.norm(self._drive.position_m - position_m)
        if error_m > FARTHEST_M:
            raise BrokenRule(
                rule, f"in step {self._drive.step}, {what} is {error_m:.4g} m from the truth"
            )
