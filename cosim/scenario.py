"""Everything that decides a run, as validated tables."""

from typing import Annotated, Self, TypeVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from cosim.batch.settings import BatchSettings
from cosim.groups import Group
from cosim_agents.registry import DEFAULT_AGENT, POLICIES
from cosim_bridge.carla_world.settings import CarlaSettings
from cosim_bridge.channel.settings import ChannelSettings
from cosim_bridge.sensors import SensorSettings
from cosim_bridge.server.settings import ServerSettings
from cosim_bridge.worlds.settings import WorldSettings
from cosim_protocol.arrays import Floats
from cosim_protocol.briefing import AgentOptions, Briefing, LinkOptions, NominalSensors
from cosim_protocol.limits import MAX_PAYLOAD_BYTES
from cosim_protocol.settings import Settings, one_of


class AgentSettings(AgentOptions):
    name: str = DEFAULT_AGENT
    """A built-in agent, `module:Class`, a Python file or an installed entry point."""


class LinkSettings(LinkOptions):
    policy: Annotated[str | None, one_of(POLICIES)] = None
    """How an agent chooses whom to hear. Unset: its own actor for `icp-mappo`, else `all`."""
    price: float = Field(0.02, ge=0)
    """What one link costs a vehicle in one step, in metres of its error."""
    price_schedule: tuple[tuple[NonNegativeInt, NonNegativeFloat], ...] = ()
    """Pairs [step, price]: from that step on, that price holds."""
    price_per_load: float = Field(0.0, ge=0)
    """Added to the price, times the channel's load (0 to 1) in the step before."""
    request_bytes: int = Field(0, ge=0, le=MAX_PAYLOAD_BYTES)
    """The size of a request for a link. 0: asking is free and lossless, as in the paper."""

    def price_at(self, step: int, load: Floats) -> Floats:
        begun = [change for change in self.price_schedule if change[0] <= step]
        return (max(begun)[1] if begun else self.price) + self.price_per_load * load


class Scenario(Settings):
    """The defaults are the paper's Section V-A."""

    name: str = "town02"
    """Shown in results."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Chooses all noise and all losses."""
    world: WorldSettings = WorldSettings()
    carla: CarlaSettings = CarlaSettings()
    sensors: SensorSettings = SensorSettings()
    channel: ChannelSettings = ChannelSettings()
    links: LinkSettings = LinkSettings()
    agent: AgentSettings = AgentSettings()
    groups: tuple[Group, ...] = ()
    """The parts of a mixed fleet."""
    server: ServerSettings = ServerSettings()
    batch: BatchSettings = BatchSettings()

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.channel.deadline_s > self.world.step_s:
            raise ValueError(
                f"channel.deadline_s ({self.channel.deadline_s}) must not exceed world.step_s "
                f"({self.world.step_s}): what arrives later comes in a later step"
            )
        if self.world.trace and self.carla.address:
            raise ValueError("world.trace and carla.address each name a world; give only one")
        if self.world.trace and self.batch.vary_traffic:
            raise ValueError(
                "batch.vary_traffic needs a built-in town or CARLA: a trace holds one traffic only"
            )
        return self

    @property
    def title(self) -> str:
        """For a folder's name, which must not claim a town for a user's trace."""
        return self.world.trace.name if self.world.trace else self.name

    def traffic(self, run: int) -> WorldSettings:
        """The world of this run."""
        seed = self.world.traffic_seed + run * self.batch.vary_traffic
        return self.world.model_copy(update={"traffic_seed": seed})

    def briefing(self) -> Briefing:
        """The part that agents may know."""
        return Briefing(
            step_s=self.world.step_s,
            rounds=self.channel.rounds,
            packet_bytes=self.channel.packet_bytes,
            sensors=_narrowed(self.sensors, NominalSensors),
            agent=_narrowed(self.agent, AgentOptions),
            links=_narrowed(self.links, LinkOptions),
        )


Allowed = TypeVar("Allowed", bound=Settings)


def _narrowed(settings: Settings, allowed: type[Allowed]) -> Allowed:
    return allowed(**settings.model_dump(include=set(allowed.model_fields)))
