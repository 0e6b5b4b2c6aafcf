"""Which answers are due, and the rules that an answer must keep."""

from collections.abc import Sequence

from cosim_protocol.agent import header_for
from cosim_protocol.codec import Message, Refusal
from cosim_protocol.message_fleet import check_neighbours
from cosim_protocol.messages import Answer


class Turns:
    def __init__(self) -> None:
        self.due: dict[int, tuple[int, Message]] = {}  # by vehicle: its row and its request
        self._neighbours: dict[int, Sequence[int]] = {}
        self._answers: dict[int, Answer] = {}

    def expect(self, row: int, request: Message) -> None:
        self.due[request["vehicle"]] = row, request
        if request["type"] == "observation":
            self._neighbours[request["vehicle"]] = request["neighbours"]

    def accept(self, answer: Answer) -> None:
        if answer.vehicle not in self.due:
            raise Refusal("out_of_turn", f"no answer is due for vehicle {answer.vehicle}")
        row, request = self.due[answer.vehicle]
        header = header_for(request)
        if not header.items() <= vars(answer).items():
            given = {name: getattr(answer, name, None) for name in header}
            raise Refusal("out_of_turn", f"the answer is {given}, but what is due is {header}")
        if answer.type == "offer":
            check_neighbours(answer, self._neighbours[answer.vehicle])
        del self.due[answer.vehicle]
        self._answers[row] = answer

    def take_answers(self) -> dict[int, Answer]:
        answers, self._answers = self._answers, {}
        return answers
