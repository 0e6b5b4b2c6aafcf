"""The `[channel.sidelink]` table."""

import math
from itertools import pairwise
from typing import Annotated

from pydantic import Field, field_validator

from cosim_protocol.settings import Settings, one_of

THERMAL_NOISE_DBM_PER_HZ = -174
PATH_LOSS_MODELS = ("tr37885-urban", "winner-b1")

# LTE, 190 bytes, QPSK at code rate 0.7 (3GPP R1-160284).
LTE_ERROR_CURVE = (
    (0, 1), (2, 0.9), (4, 0.7), (6, 0.4), (8, 0.13),
    (10, 0.045), (12, 0.017), (14, 0.007), (16, 0.001),
)  # fmt: skip

Curve = tuple[tuple[float, Annotated[float, Field(ge=0, le=1)]], ...]


class SidelinkSettings(Settings):
    path_loss: Annotated[str, one_of(PATH_LOSS_MODELS)] = "tr37885-urban"
    """`tr37885-urban` or `winner-b1`."""
    frequency_ghz: float = Field(5.9, ge=0.5, le=100)
    """Carrier frequency."""
    power_dbm: float = Field(23.0, ge=-50, le=50)
    """Transmit power, spread over the subchannels that a packet takes."""
    antenna_gain_db: float = Field(3.0, ge=-30, le=30)
    """Gain of each of the two antennas."""
    antenna_height_m: float = Field(1.6, ge=0.1, le=10)
    """Height of every antenna."""
    blocker_height_m: float = Field(1.6, gt=0)
    """Height of a vehicle that stands between two others: 1.6 for cars, 3 for trucks."""
    shadowing: bool = True
    """Whether the loss varies at random around its mean."""
    noise_figure_db: float = Field(9.0, ge=0, le=50)
    """Noise figure of a receiver."""
    sensing_dbm: float = Field(-90.5, ge=-200, le=0)
    """The weakest packet that a vehicle can receive, or keep out of the way of."""
    busy_dbm: float = Field(-94.0, ge=-200, le=0)
    """The power above which a subchannel counts as busy in the load."""
    error_curve: Curve = Field(LTE_ERROR_CURVE, min_length=1)
    """Points [SINR in dB, chance of a packet error]. The chance is 1 below them and 0 above."""
    slot_s: float = Field(0.001, ge=0.000125, le=0.01)
    """Length of a slot."""
    subchannels: int = Field(4, ge=1, le=32)
    """Subchannels in each slot."""
    subchannel_hz: float = Field(1.8e6, ge=1e3, le=1e9)
    """Bandwidth of a subchannel: ten resource blocks of 180 kHz."""
    subchannel_bytes: int = Field(190, ge=1)
    """The payload that one subchannel carries in one slot."""
    window_s: float = Field(0.1, gt=0, le=10)
    """The shortest selection window: on a quiet channel, a packet arrives within this time."""
    keep_probability: float = Field(0.0, ge=0, le=1)
    """The chance that a reservation which has run out is renewed in place."""

    @property
    def sensing_mw(self) -> float:
        return math.pow(10, self.sensing_dbm / 10)

    @property
    def busy_mw(self) -> float:
        return math.pow(10, self.busy_dbm / 10)

    @property
    def noise_mw(self) -> float:
        """In one subchannel."""
        dbm_per_hz = THERMAL_NOISE_DBM_PER_HZ + self.noise_figure_db
        return math.pow(10, dbm_per_hz / 10) * self.subchannel_hz

    @field_validator("error_curve")
    @classmethod
    def _falls(cls, curve: Curve) -> Curve:
        if any(b[0] <= a[0] or b[1] > a[1] for a, b in pairwise(curve)):
            raise ValueError("from point to point the SINR must rise, and the chance must not")
        return curve
