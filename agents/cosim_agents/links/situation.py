"""What a vehicle knows about its links when it must choose among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cosim_protocol.arrays import Bools, Floats, Ints
from cosim_protocol.briefing import Briefing
from cosim_protocol.fleet import EMPTY, Observations

FEATURES = (
    "distance",
    "sensed",
    "recent_silence",
    "long_silence",
    "last_size",
    "own_poles",
    "own_gnss",
    "own_deviation",
    "neighbours",
    "youth",
)


@dataclass
class Situation:
    briefing: Briefing
    observations: Observations
    variance_m2: Floats  # (R, N) per axis, of the vehicle's own position; NaN if it keeps none
    age_steps: Ints  # (R, N) since the vehicle joined
    silent_steps: Floats  # (R, N, M) since the neighbour's last delivered payload; inf if never
    last_size_bytes: Floats  # (R, N, M) of that payload

    @cached_property
    def available(self) -> Bools:
        """(R, N, M)"""
        available: Bools = self.observations.neighbours != EMPTY
        return available

    @cached_property
    def a2a_m(self) -> Floats:
        """The A2A measurement of each neighbour, (R, N, M, 2); NaN if it was not sensed."""
        seen = self.observations
        same = (seen.neighbours[..., None] == seen.a2a_ids[:, :, None]) & self.available[..., None]
        return np.where(same.any(axis=-1, keepdims=True), same @ seen.a2a_m, np.nan)

    @cached_property
    def distance_m(self) -> Floats:
        """Measured, (R, N, M); NaN if the neighbour was not sensed."""
        return np.hypot(self.a2a_m[..., 0], self.a2a_m[..., 1])

    @cached_property
    def features(self) -> Floats:
        """`FEATURES`, each about 0 to 1, for learned policies: (R, N, M, len(FEATURES))."""
        seen = self.observations
        deviation_m = np.sqrt(self.variance_m2)
        of_link = (
            np.fmin(self.distance_m / max(self.briefing.sensors.range_m, 1), 1),
            np.isfinite(self.distance_m),
            1 - np.exp(-self.silent_steps / 3),
            1 - np.exp(-self.silent_steps / 50),
            np.minimum(self.last_size_bytes / self.briefing.packet_bytes, 1),
        )
        of_vehicle = (
            (1 + (seen.a2t_ids != EMPTY).sum(axis=-1)) ** -0.5,
            np.isfinite(seen.gnss_m[..., 0]),
            np.fmin(deviation_m / (deviation_m + 0.5), 1),
            1 / np.maximum(self.available.sum(axis=-1), 1),
            np.exp(-self.age_steps / 100),
        )
        features = np.empty((*self.available.shape, len(FEATURES)))
        for column, value in enumerate((*of_link, *(each[..., None] for each in of_vehicle))):
            features[..., column] = value
        return features
