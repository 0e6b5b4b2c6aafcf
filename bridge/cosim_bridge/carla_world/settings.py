"""The `[carla]` table."""

from pydantic import Field

from cosim_protocol.settings import Settings


class CarlaSettings(Settings):
    address: str | None = None
    """HOST[:PORT] of the server. Unset: CARLA is not used."""
    connect_timeout_s: float = Field(300.0, gt=0)
    """How long to wait for the server to become ready."""
