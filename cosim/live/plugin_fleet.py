"""Runs one-vehicle plug-ins on arrays, in this process, with the messages of a live run."""

from cosim_protocol.agent import Agent, AgentDriver
from cosim_protocol.briefing import Briefing
from cosim_protocol.client import describe
from cosim_protocol.codec import Message
from cosim_protocol.errors import CosimError
from cosim_protocol.fleet import Fleet, Seats
from cosim_protocol.message_fleet import Formats, MessageFleet, check_neighbours
from cosim_protocol.messages import PROTOCOL, Answer, EstimateMessage, OfferMessage, Start


def plugin_fleet(
    agent_class: type[Agent], briefing: Briefing, seats: Seats, formats: Formats
) -> Fleet:
    return MessageFleet(seats, formats, briefing.rounds, _Calls(agent_class, briefing, seats))


class _Calls:
    """A `Transport` without a wire."""

    def __init__(self, agent_class: type[Agent], briefing: Briefing, seats: Seats) -> None:
        self._name = agent_class.__name__
        self._drivers = [
            AgentDriver(
                agent_class,
                Start(
                    type="start",
                    protocol=PROTOCOL,
                    vehicles=(vehicle,),
                    seeds=(seed,),
                    briefing=briefing,
                ),
            )
            for seeds in seats.seeds.tolist()
            for vehicle, seed in zip(seats.vehicles.tolist(), seeds, strict=True)
        ]
        self._neighbours: dict[int, list[int]] = {}
        self._answers: dict[int, Answer] = {}

    def ask(self, requests: dict[int, Message]) -> None:
        for row, request in requests.items():
            try:
                self._answers[row] = self._answer(row, request)
            except Exception as error:
                raise CosimError(
                    f"Step {request['step']}: The agent '{self._name}' of vehicle "
                    f"{request['vehicle']} failed: {describe(error)}"
                ) from error

    def answers(self) -> dict[int, Answer]:
        answers, self._answers = self._answers, {}
        return answers

    def _answer(self, row: int, request: Message) -> Answer:
        if request["type"] == "observation":
            self._neighbours[row] = request["neighbours"]
        (answer,) = self._drivers[row].answer(request)
        if answer["type"] == "estimate":
            return EstimateMessage.model_validate(answer)
        offer = OfferMessage.model_validate(answer)
        check_neighbours(offer, self._neighbours[row])
        return offer
