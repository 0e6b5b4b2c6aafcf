"""The `[channel.sidelink]` table."""

from cosim_protocol.settings import Settings


class SidelinkSettings(Settings):
    power_dbm: float = 23.0
    """Transmit power."""
