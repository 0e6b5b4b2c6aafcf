"""What a vehicle knows about its links when it must choose among them."""

from dataclasses import dataclass
from functools import cached_property
from math import exp, hypot, isfinite, sqrt

import numpy as np

from cosim_agents.compiled import kernel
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
    def distance_m(self) -> Floats:
        """Measured, (R, N, M); NaN if the neighbour was not sensed."""
        seen = self.observations
        distance_m = np.empty(seen.neighbours.shape)
        _measure(seen.neighbours, seen.a2a_ids, seen.a2a_m, distance_m)
        return distance_m

    @cached_property
    def features(self) -> Floats:
        """`FEATURES`, each about 0 to 1, for learned policies: (R, N, M, len(FEATURES))."""
        seen = self.observations
        features = np.empty((*seen.neighbours.shape, len(FEATURES)))
        _describe(
            self.available,
            self.distance_m,
            self.silent_steps,
            self.last_size_bytes.copy(),  # Copies are contiguous, so one compilation serves.
            seen.a2t_ids,
            seen.gnss_m,
            self.variance_m2.copy(),
            self.age_steps,
            max(self.briefing.sensors.range_m, 1.0),
            self.briefing.packet_bytes,
            features,
        )
        return features


@kernel
def _measure(neighbours: Ints, a2a_ids: Ints, a2a_m: Floats, distance_m: Floats) -> None:
    for r, n, m in np.ndindex(neighbours.shape):
        distance_m[r, n, m] = np.nan
        for a in range(a2a_ids.shape[2]):
            if a2a_ids[r, n, a] == neighbours[r, n, m] != EMPTY:
                distance_m[r, n, m] = hypot(a2a_m[r, n, a, 0], a2a_m[r, n, a, 1])


@kernel
def _describe(
    available: Bools,
    distance_m: Floats,
    silent_steps: Floats,
    last_size_bytes: Floats,
    a2t_ids: Ints,
    gnss_m: Floats,
    variance_m2: Floats,
    age_steps: Ints,
    range_m: float,
    packet_bytes: int,
    features: Floats,
) -> None:
    for r, n in np.ndindex(age_steps.shape):
        poles = neighbours = 0
        for pole in a2t_ids[r, n]:
            poles += pole != EMPTY
        for neighbour in available[r, n]:
            neighbours += neighbour
        deviation_m, youth = sqrt(variance_m2[r, n]), exp(-age_steps[r, n] / 100)
        for m in range(available.shape[2]):
            sensed, link = isfinite(distance_m[r, n, m]), features[r, n, m]
            link[0] = min(distance_m[r, n, m] / range_m, 1) if sensed else 1
            link[1] = sensed
            link[2] = 1 - exp(-silent_steps[r, n, m] / 3)
            link[3] = 1 - exp(-silent_steps[r, n, m] / 50)
            link[4] = min(last_size_bytes[r, n, m] / packet_bytes, 1)
            link[5] = 1 / sqrt(1 + poles)
            link[6] = isfinite(gnss_m[r, n, 0])
            link[7] = deviation_m / (deviation_m + 0.5) if isfinite(deviation_m) else 1
            link[8] = 1 / max(neighbours, 1)
            link[9] = youth
