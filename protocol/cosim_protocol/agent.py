"""The base of a one-vehicle agent in Python, and how messages reach it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from pydantic import ValidationError

from cosim_protocol.briefing import Briefing
from cosim_protocol.codec import Message, explain
from cosim_protocol.errors import CosimError
from cosim_protocol.messages import Delivery, Estimate, Observation, Offer, Payload, Start


class Agent(ABC):
    """The agent of one vehicle. A new one is made whenever the vehicle joins a run.

    A step is `observe`, then `offer` and `receive` in each round, then `estimate`.
    """

    payload_format: str | None = None  # None: `offer` and `receive` are never called

    def __init__(self, briefing: Briefing, vehicle: int, seed: int) -> None:
        self.briefing = briefing
        self.vehicle = vehicle
        self.seed = seed

    @abstractmethod
    def observe(self, observation: Observation) -> None: ...

    def offer(self, round_index: int) -> Offer:
        return Offer()

    def receive(self, payloads: Sequence[Payload]) -> None:  # noqa: B027 - it need not listen
        """What arrived in this round, in any format. Late payloads come with the observation."""

    @abstractmethod
    def estimate(self) -> Estimate: ...


class AgentDriver:
    """Answers the observations and deliveries of one run with an `Agent`."""

    def __init__(self, agent_class: type[Agent], start: Start) -> None:
        declared = {
            name for base in agent_class.__mro__ if base is not Agent for name in vars(base)
        }
        if "offer" in declared and "payload_format" not in declared:
            raise CosimError(
                f"{agent_class.__name__}.offer() would never be called. Give the class a name for "
                'what it sends, such as payload_format = "my-lab.fix/1"'
            )
        self._class = agent_class
        self._start = start

    def answer(self, request: Message) -> list[Message]:
        if request["type"] == "observation":
            observation = Observation.model_validate(request, extra="ignore")
            if observation.joined:
                start = self._start
                self._agent = self._class(start.briefing, start.vehicles[0], start.seeds[0])
            self._agent.observe(observation)
        else:
            self._agent.receive(Delivery.model_validate(request, extra="ignore").payloads)

        reply, header = request["reply"], header_for(request)
        culprit = f"{self._class.__name__}.{reply}()"
        try:
            body = (
                self._agent.offer(header["round"]) if reply == "offer" else self._agent.estimate()
            )
        except ValidationError as error:
            raise CosimError(f"{culprit} gave an invalid {explain(error)}") from error
        if not isinstance(body, Offer if reply == "offer" else Estimate):
            raise CosimError(f"{culprit} must return an {reply.title()}, not {type(body).__name__}")
        return [header | body.model_dump()]


def header_for(request: Message) -> Message:
    """The fields with which an answer names its request."""
    header = {"type": request["reply"], "vehicle": request["vehicle"], "step": request["step"]}
    if request["reply"] == "offer":
        header["round"] = request.get("round", -1) + 1
    return header
