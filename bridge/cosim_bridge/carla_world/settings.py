"""The `[carla]` table."""

import re
import socket
from typing import Literal

from pydantic import Field, field_validator

from cosim_protocol.settings import Settings

DEFAULT_PORT = 2000
Occluder = Literal["Buildings", "Walls", "Fences", "Vegetation", "Car", "Truck", "Bus"]


class CarlaSettings(Settings):
    address: str | None = None
    """HOST[:PORT] of the server. Unset: CARLA is not used."""
    attach: bool = False
    """Only observe the vehicles of a simulation that another client owns."""
    connect_timeout_s: float = Field(300.0, gt=0, le=86_400)
    """How long to wait for the server to become ready."""
    load_timeout_s: float = Field(300.0, gt=0, le=86_400)
    """How long loading the town and spawning its traffic may take."""
    timeout_s: float = Field(30.0, gt=0, le=86_400)
    """How long one step may take before the server counts as hung."""
    warm_up_s: float = Field(5.0, ge=0, le=3600)
    """Simulated time in which new vehicles settle and pull away before the first step."""
    rendering: bool = True
    """False stops the server drawing during the run, which makes it faster."""
    occluders: tuple[Occluder, ...] = ("Buildings", "Walls")
    """The labels of the environment objects that block lines of sight."""
    check_version: bool = True
    """False accepts a server of any version, such as your own build."""

    @field_validator("address")
    @classmethod
    def _is_an_address(cls, address: str | None) -> str | None:
        if address is not None:
            _split(address)
        return address

    @property
    def host_and_port(self) -> tuple[str, int]:
        return _split(self.address or "")

    def knock(self, timeout_s: float) -> None:
        """Raise `OSError` unless something listens at the address."""
        with socket.socket() as probe:
            probe.settimeout(timeout_s)
            probe.connect(self.host_and_port)


def _split(address: str) -> tuple[str, int]:
    parts = re.fullmatch(r"([\w-]{1,63}(?:\.[\w-]{1,63})*)(?::(\d{1,5}))?", address, re.ASCII)
    if not parts or not 0 < (port := int(parts[2] or DEFAULT_PORT)) < 65_535:
        raise ValueError("must be HOST or HOST:PORT, such as localhost:2000")
    return parts[1], port
