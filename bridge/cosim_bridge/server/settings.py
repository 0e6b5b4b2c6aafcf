"""The `[server]` table. It holds no secret, so results may store it whole."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from cosim_protocol.settings import Settings


class ServerSettings(Settings):
    host: str = "127.0.0.1"
    """The address to listen on; 0.0.0.0 is every one. Beyond loopback, clients need a secret."""
    port: int = Field(0, ge=0, le=65_535)
    """0: any free port."""
    secret_file: Path | None = None
    """Holds the secret, which is generated if the file is missing. `COSIM_SECRET` goes first."""
    curve_key_file: Path | None = None
    """Turns on CURVE encryption with the key in this file, which is generated if it is missing."""
    timeout_s: float = Field(30.0, gt=0)
    """How long an agent may take to answer."""
    join_timeout_s: float = Field(300.0, gt=0)
    """How long to wait for the next agent to take its seat."""
    on_fault: Literal["fail", "continue"] = "fail"
    """When an agent is silent or gone: end the run, or go on without it and let it rejoin."""
    start_method: Literal["fork", "spawn"] | None = None
    """How agent processes start. Unset: `fork` on Linux, otherwise `spawn`."""
