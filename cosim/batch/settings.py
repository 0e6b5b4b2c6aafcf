"""The `[batch]` table."""

from cosim_protocol.settings import Settings


class BatchSettings(Settings):
    vary_traffic: bool = False
    """Whether each run has traffic of its own, as well as noise of its own."""
