"""The `[batch]` table."""

from pydantic import Field

from cosim_protocol.settings import Settings


class BatchSettings(Settings):
    vary_traffic: bool = False
    """Whether each run has traffic of its own, as well as noise of its own."""
    runs_per_chunk: int = Field(10, ge=1, le=1000)
    """How many runs a worker simulates side by side. Fewer need less memory."""
    keep_packets: bool = True
    """Whether the packet ledger stays on disk once its metrics are worked out."""
