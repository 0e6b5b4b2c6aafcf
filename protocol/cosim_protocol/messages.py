"""Every message of the wire protocol. docs/protocol.md and its JSON Schema follow these models."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cosim_protocol.briefing import Briefing
from cosim_protocol.limits import MAX_PAYLOAD_BYTES

PROTOCOL = 1
MAX_REASON = 2000  # characters
MAX_MAGNITUDE = 1e15  # far beyond any map, and its square is still finite

Number = Annotated[float, Field(allow_inf_nan=False, ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
Pair = tuple[Number, Number]
Index = Annotated[int, Field(ge=0)]
Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,200}$")]
Data = Annotated[bytes, Field(max_length=MAX_PAYLOAD_BYTES)]
Reply = Literal["offer", "estimate"]
ErrorCode = Literal[
    "malformed",
    "too_large",
    "unknown_type",
    "invalid",
    "version",
    "denied",
    "no_seat",
    "not_yours",
    "out_of_turn",
    "not_a_neighbour",
]


class Model(BaseModel):
    # Python's constructors refuse a misspelt field; the decoders ignore unknown ones.
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Header(Model):
    vehicle: Index
    """The vehicle that the message is about."""
    step: Index
    """The step, counted from 0."""


class Hello(Model):
    """Asks for a seat."""

    type: Literal["hello"]
    protocol: int
    """The protocol version that the client speaks."""
    name: Name
    """The agent's name, shown in results."""
    payload_format: Name | None = None
    """What the agent's payloads hold. Nil: it neither sends nor listens."""
    seat: Name | None = None
    """`COSIM_SEAT`: a group's name, a vehicle's id as text, or a ticket. Nil: any open seat."""
    secret: str | None = None
    """`COSIM_SECRET`, if the bridge has a secret."""
    centralised: bool = False
    """Take every seat of the fleet. Such a client has no `payload_format`."""


class Start(Model):
    """A run begins: forget all about earlier ones."""

    type: Literal["start"]
    protocol: int
    """The protocol version that the bridge speaks."""
    vehicles: tuple[Index, ...]
    """The vehicles that the client holds, ascending: one, unless it is centralised."""
    seeds: tuple[Index, ...]
    """A seed below 2^48 for each, for the agent's own random draws."""
    briefing: Briefing
    """The settings that an agent may know."""


class Payload(Model):
    """A payload that has arrived."""

    sender: Index
    """The vehicle that sent it."""
    sent_step: Index
    """The step in which it was offered."""
    format: Name
    """The sender's `payload_format`. Skip a format that you cannot read."""
    data: Data
    """The bytes, as they were offered."""


class Observation(Header):
    """What one vehicle measures in one step."""

    type: Literal["observation"]
    reply: Reply
    """The type of the answer that is due."""
    joined: bool
    """The vehicle was not here in the step before: start from a fresh state."""
    gnss_m: Pair | None
    """The GNSS fix. Nil: there is none."""
    gnss_velocity_mps: Pair | None
    """The GNSS velocity. Nil: there is none."""
    a2a_ids: tuple[Index, ...]
    """The vehicles that were sensed, ascending."""
    a2a_m: tuple[Pair, ...]
    """For each, the own position minus that vehicle's."""
    a2t_ids: tuple[Index, ...]
    """The poles that were sensed, ascending."""
    a2t_m: tuple[Pair, ...]
    """For each, the own position minus that pole's."""
    neighbours: tuple[Index, ...]
    """The vehicles within radio reach, ascending."""
    neighbour_formats: tuple[Name | None, ...]
    """For each, its `payload_format`. Nil: it sends nothing."""
    price_m: float
    """What one link costs in this step, in metres of error."""
    late: tuple[Payload, ...]
    """What arrived after the last step's deadline."""
    remaining: Index
    """How many more observations of this step follow: 0, unless the client is centralised."""


class Addressed(Model):
    """A payload for one neighbour."""

    receiver: Index
    """The neighbour that may have it."""
    data: Data
    """The bytes."""


class Offer(Model):
    """What a vehicle would send in this round, and whom it wants to hear."""

    data: Data | None = None
    """The payload for every neighbour that wants one. Nil: none."""
    addressed: tuple[Addressed, ...] = ()
    """Payloads that these neighbours get instead of `data`; at most one each."""
    want: tuple[Index, ...] = ()
    """The neighbours that the vehicle wants to hear."""
    broadcast: bool = False
    """Send `data` once for all listeners, and pay once. Excludes `addressed`."""

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        if self.addressed:
            if self.broadcast:
                raise ValueError("a broadcast cannot have addressed payloads")
            if len({each.receiver for each in self.addressed}) < len(self.addressed):
                raise ValueError("two payloads are addressed to one receiver")
        return self


class OfferMessage(Offer, Header):
    """Answers a message whose `reply` is `offer`."""

    type: Literal["offer"]
    round: Index = 0
    """0 after an observation; after a delivery, its `round` plus 1."""


class Delivery(Header):
    """What has arrived in one round."""

    type: Literal["delivery"]
    reply: Reply
    """The type of the answer that is due: `estimate` after the last round."""
    round: Index
    """The round that has ended, counted from 0."""
    payloads: tuple[Payload, ...]
    """Ordered by `sent_step`, then by `sender`."""


class Estimate(Model):
    """Where a vehicle believes it is."""

    position_m: Pair | None
    """The position. Nil: no estimate, which results count as missing."""
    velocity_mps: Pair | None = None
    """The velocity."""
    covariance_m2: tuple[Pair, Pair] | None = None
    """The position's covariance, by rows: symmetric and positive semi-definite."""

    @model_validator(mode="after")
    def _has_a_covariance(self) -> Self:
        if self.covariance_m2:
            (xx, xy), (yx, yy) = self.covariance_m2
            slack = 1e-4 * (xx + yy)  # for single precision
            if min(xx, yy) < 0 or abs(xy - yx) > slack or abs(xy) > (xx * yy) ** 0.5 + slack:
                raise ValueError("covariance_m2 is not symmetric and positive semi-definite")
        return self


class EstimateMessage(Estimate, Header):
    """Answers a message whose `reply` is `estimate`, and ends the vehicle's step."""

    type: Literal["estimate"]


class Leave(Model):
    """Gives up the client's seats, so that the bridge need not wait for a timeout."""

    type: Literal["leave"]
    reason: Annotated[str, Field(max_length=MAX_REASON)] = ""
    """Shown to the user."""


class Stop(Model):
    """No more runs will come: exit."""

    type: Literal["stop"]
    failure: str | None
    """Why the run was cut short. Nil: all went well."""


class Ping(Model):
    """Comes while the bridge waits, to learn whether the connection stands. Ignore it."""

    type: Literal["ping"]


class Error(Model):
    """A message was refused, and has had no effect."""

    type: Literal["error"]
    code: ErrorCode
    """The rule that was broken."""
    reason: str
    """The same for a person to read."""


class Inquiry(Model):
    """Asks which seats are open. It is answered with `vacancies`."""

    type: Literal["inquiry"]
    secret: str | None = None
    """As in `hello`."""


class Vacancy(Model):
    """The free seats of one open group."""

    group: str
    """The group's name."""
    vehicles: tuple[Index, ...]
    """The seats that are free."""
    agent: str | None
    """The built-in agent that the scenario gives them. Nil: none."""


class Vacancies(Model):
    """The open seats."""

    type: Literal["vacancies"]
    groups: tuple[Vacancy, ...]
    """Every open group that has a free seat."""


Answer = OfferMessage | EstimateMessage
FromClient = Hello | Answer | Leave | Inquiry
FromBridge = Start | Observation | Delivery | Stop | Ping | Error | Vacancies
