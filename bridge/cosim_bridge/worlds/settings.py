"""The `[world]` table."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from cosim_protocol.limits import MAX_POLES, MAX_STEPS, MAX_VEHICLES
from cosim_protocol.settings import Settings, one_of

# What makes the traffic when no trace and no CARLA server is given: `WorldSettings` -> `Trace`.
SOURCES = {"town": "cosim_bridge.traffic.town_traffic:town_trace"}


class WorldSettings(Settings):
    source: Annotated[str, one_of(SOURCES)] = "town"
    """What makes the traffic when there is no trace and no CARLA server."""
    town: str = "town02"
    """A built-in town, or any map that the CARLA server has."""
    trace: Path | None = None
    """A trace folder to replay instead of the town."""
    vehicles: int | None = Field(None, ge=1, le=MAX_VEHICLES)
    """Fleet size. Unset: all of a trace's vehicles, otherwise 20."""
    poles: int | None = Field(None, ge=0, le=MAX_POLES)
    """Pole count. Unset: all that the world has."""
    steps: int | None = Field(None, ge=1, le=MAX_STEPS)
    """Length of a run. Unset: all of a trace, otherwise 1500."""
    step_s: float = Field(0.2, ge=0.01, le=10)
    """Time between steps."""
    traffic_seed: int = Field(0, ge=0)
    """Chooses the traffic of a town, apart from the noise."""
    tiles: int | None = Field(None, ge=1, le=250)
    """Copies of a built-in town, joined in a row, each with its poles and by default 20 vehicles.
    Unset: one for every 100 vehicles."""
