"""The `[server]` table."""

from pydantic import Field

from cosim_protocol.settings import Settings


class ServerSettings(Settings):
    timeout_s: float = Field(30.0, gt=0)
    """How long an agent may take to answer."""
