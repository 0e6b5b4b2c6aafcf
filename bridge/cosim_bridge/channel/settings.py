"""The `[channel]` table, and the models that it can name."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from cosim_bridge.channel.sidelink.settings import SidelinkSettings
from cosim_protocol.settings import Settings, one_of

MODELS = {
    "direct": "cosim_bridge.channel.fixed_latency:Direct",
    "network": "cosim_bridge.channel.fixed_latency:ThroughNetwork",
    "sidelink": "cosim_bridge.channel.sidelink.model:Sidelink",
}


class ChannelSettings(Settings):
    model: Annotated[str, one_of(MODELS)] = "direct"
    """`direct` (1 ms a packet), `network` (4 ms a packet) or `sidelink`."""
    packet_bytes: int = Field(300, ge=16, le=65_536)
    """The most payload that one packet carries."""
    loss: float = Field(0.0, ge=0, le=1)
    """The chance that a packet which would arrive is lost at random."""
    delay_s: float = Field(0.0, ge=0, le=60)
    """Latency added to every packet."""
    deadline_s: float = Field(0.005, ge=0)
    """What arrives this long after a step begins is delivered in that step."""
    rounds: int = Field(1, ge=1, le=100)
    """Offers and deliveries in each step."""
    reach_m: float = Field(70.0, ge=0)
    """How far apart two vehicles may be and still be neighbours."""
    line_of_sight: bool = True
    """Whether neighbours must also see each other."""
    sidelink: SidelinkSettings = SidelinkSettings()

    @model_validator(mode="after")
    def _packet_fits_a_slot(self) -> Self:
        slot_bytes = self.sidelink.subchannels * self.sidelink.subchannel_bytes
        if self.model == "sidelink" and self.packet_bytes > slot_bytes:
            raise ValueError(
                f"packet_bytes ({self.packet_bytes}) must not exceed what a sidelink slot carries "
                f"({slot_bytes}): lower it, or raise sidelink.subchannels"
            )
        return self
