"""Which client holds which vehicles."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from cosim_protocol.codec import Message, Refusal
from cosim_protocol.messages import Hello


@dataclass(frozen=True)
class SeatGroup:
    name: str
    vehicles: Sequence[int]
    tickets: Mapping[str, int] = field(default_factory=dict)  # to vehicles; with none, it is open
    agent: str | None = None  # the built-in agent that `cosim agent` should start for it


@dataclass(eq=False)
class Client:
    identity: bytes
    hello: Hello  # without its secret
    vehicles: Sequence[int]
    started: bool = False  # it has had this run's `start`

    def __str__(self) -> str:
        return f"'{self.hello.name}' of {named(self.vehicles)}"


class Seating:
    """The seats of `groups`, which are all or some of a fleet of `fleet_size` vehicles."""

    def __init__(self, groups: Sequence[SeatGroup], fleet_size: int) -> None:
        self.groups = groups
        self._fleet_size = fleet_size
        self.tickets = {text: seat for group in groups for text, seat in group.tickets.items()}
        self.clients: dict[bytes, Client] = {}  # also those that were dropped and may come back
        self.holders: dict[int, Client] = {}
        self.declared: dict[int, Hello] = {}  # what ran in each seat, which a successor must match

    def free(self, groups: Iterable[SeatGroup]) -> list[int]:
        return [seat for group in groups for seat in group.vehicles if seat not in self.holders]

    def vacancies(self) -> list[Message]:
        return [
            {"group": group.name, "vehicles": free, "agent": group.agent}
            for group in self.groups
            if not group.tickets and (free := self.free([group]))
        ]

    def admit(self, identity: bytes, hello: Hello) -> Client:
        known = self.clients.get(identity)
        if known and self.is_seated(known):
            raise Refusal("out_of_turn", "this connection has a seat already")
        if hello.centralised and hello.payload_format:
            raise Refusal("invalid", "a centralised client cannot have a payload_format")
        asked_for = self._asked_for(hello.seat)
        if not (free := [seat for seat in asked_for if seat not in self.holders]):
            raise Refusal("no_seat", f"the seat asked for is not free. {self._hint()}")
        if not (fitting := [seat for seat in free if self._fits(seat, hello)]):
            former = self.declared[free[0]]
            raise Refusal(
                "no_seat",
                f"only an agent like the one before may rejoin: '{former.name}', "
                f"with the payload format {former.payload_format!r}",
            )
        vehicles = self._whole_fleet() if hello.centralised else fitting[:1]
        client = Client(identity, hello.model_copy(update={"secret": None}), vehicles)
        self.clients[identity] = client
        self.seat(client)
        return client

    def is_seated(self, client: Client) -> bool:
        return self.holders.get(client.vehicles[0]) is client

    def seat(self, client: Client) -> None:
        client.started = False
        self.holders |= dict.fromkeys(client.vehicles, client)

    def unseat(self, client: Client) -> None:
        for vehicle in client.vehicles:
            del self.holders[vehicle]

    def _asked_for(self, seat: str | None) -> Sequence[int]:
        if seat in self.tickets:
            return [self.tickets[seat]]
        # Seats for which `cosim agent` has an agent of its own go last.
        groups = sorted(self.groups, key=lambda group: group.agent is not None)
        return [
            vehicle
            for group in groups
            for vehicle in group.vehicles
            if not group.tickets and seat in (None, group.name, str(vehicle))
        ]

    def _fits(self, seat: int, hello: Hello) -> bool:
        former = self.declared.get(seat, hello)
        traits = ("name", "payload_format", "centralised")
        return all(getattr(former, trait) == getattr(hello, trait) for trait in traits)

    def _whole_fleet(self) -> Sequence[int]:
        if len(self.free(self.groups[:1])) < self._fleet_size:
            raise Refusal(
                "no_seat",
                "a centralised agent must hold all vehicles, so it cannot be part of a mixed fleet",
            )
        return self.groups[0].vehicles

    def _hint(self) -> str:
        free = (f"{named(each['vehicles'])} in '{each['group']}'" for each in self.vacancies())
        return f"Free seats: {'; '.join(free) or 'none'}"


def named(vehicles: Iterable[int]) -> str:
    """Such as 'vehicle 3' or 'vehicles 0-9, 12'."""
    ordered = sorted(vehicles)
    spans = []
    for _, pairs in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        first, *others = (vehicle for _, vehicle in pairs)
        spans.append(f"{first}-{others[-1]}" if others else str(first))
    return f"vehicle{'s' * (len(ordered) > 1)} {', '.join(spans)}"
