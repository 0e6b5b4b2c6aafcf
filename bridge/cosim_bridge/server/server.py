"""The lockstep server: it seats clients, and carries a `MessageFleet`'s requests to them."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from cosim_bridge.server.listener import TICK_S, Listener
from cosim_bridge.server.seating import Client, SeatGroup, Seating, named
from cosim_bridge.server.settings import ServerSettings
from cosim_bridge.server.turns import Turns
from cosim_protocol.briefing import Briefing
from cosim_protocol.codec import Message, Refusal, decode_from_client
from cosim_protocol.errors import CosimError
from cosim_protocol.fleet import Seats
from cosim_protocol.messages import PROTOCOL, Answer, Hello

PING_TICKS, REMINDER_TICKS = 5, 200
MOST_REFUSALS_SHOWN = 10

Exits = Callable[[], Iterable[tuple[str, str]]]  # of launched processes: ticket and cause


class AgentFault(CosimError):
    """An agent was silent, crashed or left."""


class Server:
    """Call `seat` once; then, for each run, `start` and use it as a `Transport`; then `close`.

    With `strict`, the first refused message raises its `Refusal`.
    """

    def __init__(self, settings: ServerSettings, exits: Exits = tuple, strict: bool = False):
        self.listener = Listener(settings)
        self.seating = Seating([], 0)
        self.refusals: Counter[str] = Counter()  # by code
        self.faults: list[str] = []  # that the run went on after
        self._settings, self._exits, self._strict = settings, exits, strict
        self._turns = Turns()
        self._last_refusal: dict[Client, str] = {}
        self._step: int | None = None  # None until the first run has begun

    def seat(self, groups: Sequence[SeatGroup], fleet_size: int) -> dict[int, Hello]:
        """Wait until every seat is taken. Gives what each vehicle's agent has declared."""
        self.seating = seating = Seating(groups, fleet_size)
        timeout_s = self._settings.join_timeout_s
        seats = len(seating.free(groups))
        if not self._serve(lambda: seats - len(seating.holders), timeout_s):
            raise AgentFault(
                f"No agent took the seat of {named(seating.free(groups))} within "
                f"{timeout_s:g} s. Start one, or raise server.join_timeout_s"
            )
        seating.declared = {seat: client.hello for seat, client in seating.holders.items()}
        return seating.declared

    def start(self, briefing: Briefing, seats: Seats) -> None:
        """Begin a run. Each client is told so before its first observation."""
        self._briefing = briefing.model_dump(mode="json")
        self._seeds = dict(zip(seats.vehicles.tolist(), seats.seeds[0].tolist(), strict=True))
        self._step, self._turns, self.faults = 0, Turns(), []
        if lost := self.seating.free(self.seating.groups):
            self.faults.append(f"The run began without {named(lost)}, lost in an earlier run")
        for client in self.seating.clients.values():
            client.started = False

    def ask(self, requests: dict[int, Message]) -> None:
        # With nobody left to wait for, this is the only chance to hear of a rejoining.
        if not self.seating.holders and self.listener.has_mail():
            self._handle_next()
        holders, fresh = self.seating.holders, set()
        for place, (row, request) in enumerate(requests.items(), 1):
            self._step = request["step"]
            if (client := holders.get(request["vehicle"])) is None:
                continue
            if request["type"] == "observation":
                if not client.started:
                    self._send_start(client)
                    fresh.add(client)
                request["joined"] |= client in fresh
                if client.hello.centralised:
                    request["remaining"] = len(requests) - place
            if client.started:
                self._turns.expect(row, request)
                # If it has disconnected, a ping finds that out once its last words are read.
                self.listener.send(client.identity, request)

    def answers(self) -> dict[int, Answer]:
        due, timeout_s = self._turns.due, self._settings.timeout_s
        if not self._serve(due.__len__, timeout_s):
            silent = list(dict.fromkeys(self.seating.holders[vehicle] for vehicle in due))
            self._lose(silent, f"gave no valid answer within {timeout_s:g} s (server.timeout_s)")
        return self._turns.take_answers()

    def close(self, failure: str | None = None) -> None:
        for identity in self.seating.clients:
            self.listener.send(identity, {"type": "stop", "failure": failure})
        self.listener.close()

    def _serve(self, lacking: Callable[[], int], timeout_s: float) -> bool:
        """Handle messages until nothing is lacking, or until no progress is made in time."""
        least, ticks, ticked_s = lacking(), 0, time.monotonic()
        while now := lacking():
            if now < least:
                least, ticks = now, 0
            # Ticks are counted, not seconds, so that a suspended run times nobody out.
            if ticks * TICK_S >= timeout_s:
                return False
            if not self._handle_next() or time.monotonic() - ticked_s >= TICK_S:
                ticks, ticked_s = ticks + 1, time.monotonic()
                self._look_for_the_dead(ping=ticks % PING_TICKS == 0)
                if self._step is None and ticks % REMINDER_TICKS == 0:
                    _say(f"Still waiting for {named(self.seating.free(self.seating.groups))}")
        return True

    def _handle_next(self) -> bool:
        """False if no message came for a tick."""
        if (received := self.listener.receive()) is None:
            return False
        identity, data = received
        client = self.seating.clients.get(identity)
        try:
            if data is None:
                raise Refusal("malformed", "a message is one frame; use a DEALER socket, not REQ")
            message = decode_from_client(data)
            if message.type == "estimate" or message.type == "offer":
                self._take_answer(client, message)
            elif message.type == "leave":
                if client:
                    self._lose([client], f"left: {message.reason or 'it gave no reason'}")
                    del self.seating.clients[identity]
            elif message.type == "hello":
                self.listener.check_secret(message.secret)
                self._tell_of_rejoining(self.seating.admit(identity, message))
            else:
                self.listener.check_secret(message.secret)
                vacancies = {"type": "vacancies", "groups": self.seating.vacancies()}
                self.listener.send(identity, vacancies)
        except Refusal as refusal:
            self._refuse(identity, client, refusal)
        return True

    def _take_answer(self, client: Client | None, answer: Answer) -> None:
        holder = self.seating.holders.get(answer.vehicle)
        if client and holder is None and answer.vehicle in client.vehicles:
            self.seating.seat(client)
            self._tell_of_rejoining(client)
            raise Refusal("out_of_turn", "the answer came too late; the vehicle will rejoin")
        if client is None or holder is not client:
            raise Refusal("not_yours", f"this connection does not hold vehicle {answer.vehicle}")
        self._turns.accept(answer)
        self._last_refusal.pop(client, None)

    def _refuse(self, identity: bytes, client: Client | None, refusal: Refusal) -> None:
        error = {"type": "error", "code": refusal.code, "reason": str(refusal)}
        self.listener.send(identity, error)
        if self._strict:
            raise refusal
        if client:
            self._last_refusal[client] = str(refusal)
        self.refusals[refusal.code] += 1
        if self.refusals.total() <= MOST_REFUSALS_SHOWN:
            last = " (no more are shown)" * (self.refusals.total() == MOST_REFUSALS_SHOWN)
            _say(f"Refused a message from {client or 'a client without a seat'}: {refusal}{last}")

    def _tell_of_rejoining(self, client: Client) -> None:
        if self._step is not None:
            _say(f"The agent {client} rejoins after step {self._step}")

    def _send_start(self, client: Client) -> None:
        client.started = True
        start = {
            "type": "start",
            "protocol": PROTOCOL,
            "vehicles": list(client.vehicles),
            "seeds": [self._seeds[vehicle] for vehicle in client.vehicles],
            "briefing": self._briefing,
        }
        self.listener.send(client.identity, start)

    def _look_for_the_dead(self, ping: bool) -> None:
        for ticket, cause in self._exits():
            vehicle = self.seating.tickets[ticket]
            if self._step is None:
                raise AgentFault(f"The agent of vehicle {vehicle} could not start: {cause}")
            if client := self.seating.holders.get(vehicle):
                self._lose([client], f"ended: {cause}")
        if ping:
            for client in list(self.seating.clients.values()):
                if not self.listener.send(client.identity, {"type": "ping"}):
                    self._lose([client], "has disconnected")
                    del self.seating.clients[client.identity]

    def _lose(self, clients: list[Client], how: str) -> None:
        """Take their seats away and, unless the scenario goes on without them, end the run."""
        if not (clients := [client for client in clients if self.seating.is_seated(client)]):
            return
        vehicles = [vehicle for client in clients for vehicle in client.vehicles]
        for client in clients:
            self.seating.unseat(client)
        for vehicle in vehicles:
            self._turns.due.pop(vehicle, None)
        names = ", ".join(sorted({f"'{client.hello.name}'" for client in clients}))
        fault = f"The agent {names} of {named(vehicles)} {how}"
        if self._step is None:
            _say(fault)  # before the run, the seat is simply free again
            return
        fault = f"Step {self._step}: {fault}"
        if (refused := self._last_refusal.pop(clients[0], "")) not in fault:
            fault += f". Its last message was refused: {refused}"
        if self._settings.on_fault == "fail":
            raise AgentFault(_printable(fault))
        self.faults.append(_printable(fault).partition("\n")[0])
        _say(f"{fault}\nThe run goes on without it")


def _say(line: str) -> None:
    print(_printable(line), file=sys.stderr, flush=True)


def _printable(text: str) -> str:
    """Without the control characters that a client could send to a terminal."""
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)
