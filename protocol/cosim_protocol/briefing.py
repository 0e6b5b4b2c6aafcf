"""All that an agent is told before a run: an allow-list that holds nothing of the world."""

from pathlib import Path

from pydantic import BaseModel, Field

from cosim_protocol.settings import Settings


class NominalSensors(Settings):
    """What a data sheet would say. Deviations are per axis."""

    range_m: float = Field(70.0, ge=0)
    """How far vehicles and poles are sensed, given a line of sight."""
    gnss_noise_m: float = Field(2.0, ge=0.001, le=1000)
    """White noise of a GNSS fix."""
    a2a_noise_m: float = Field(2.0, ge=0.001, le=1000)
    """White noise of a vehicle-to-vehicle measurement."""
    a2t_noise_m: float = Field(2.0, ge=0.001, le=1000)
    """White noise of a vehicle-to-pole measurement."""
    gnss_drift_m: float = Field(0.0, ge=0, le=1000)
    """Stationary deviation of the Gauss-Markov GNSS drift."""
    gnss_drift_time_s: float = Field(33.0, gt=0)
    """Correlation time of the drift."""
    gnss_common_share: float = Field(0.0, ge=0, le=1)
    """Share of the drift's variance that all vehicles have in common."""
    gnss_outlier_share: float = Field(0.0, ge=0, lt=1)
    """Share of fixes that are multipath outliers."""
    gnss_outlier_m: float = Field(20.0, ge=0)
    """Deviation of the extra error of an outlier."""
    gnss_velocity_noise_mps: float | None = Field(None, ge=0.001, le=1000)
    """White noise of the GNSS velocity. Unset: there is no GNSS velocity."""


class AgentOptions(Settings):
    acceleration_noise_mps2: float = Field(3.0, gt=0, le=1000)
    """Per-axis deviation of the acceleration in constant-velocity filters."""
    map_poles: int = Field(96, ge=1, le=2000)
    """The most poles in one vehicle's map, which keeps the nearest. `icp` keeps all."""
    weights: Path | None = None
    """Weights from `cosim train`. Unset: the shipped ones."""
    lanes: Path | None = None
    """An OpenDRIVE file that gives `neural-icp` a lane prior."""
    options: dict[str, bool | int | float | str] = Field(default_factory=dict)
    """Anything else that your own agent wants to be told."""


class LinkOptions(Settings):
    policy: str | None = None
    """How an agent chooses whom to hear. Unset: its own actor for `icp-mappo`, else `all`."""
    max_neighbours: int | None = Field(None, ge=0)
    """The most links that a vehicle may ask for in a step."""
    share: float = Field(0.5, ge=0, le=1)
    """The chance that `random` takes a link."""
    within_m: float | None = Field(None, ge=0)
    """The measured distance up to which `nearest` takes links."""
    weights: Path | None = None
    """Weights of a learned policy, from `cosim train`. Unset: the shipped ones."""
    broadcast: bool = False
    """Whether built-in agents send one broadcast instead of a copy to each listener."""


class Briefing(BaseModel, frozen=True):
    step_s: float
    rounds: int
    """Offers and deliveries in each step."""
    packet_bytes: int
    sensors: NominalSensors
    agent: AgentOptions
    links: LinkOptions
