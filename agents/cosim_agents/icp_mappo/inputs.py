"""The belief network's inputs: what `memory` makes of a step's observations."""

from dataclasses import dataclass

import numpy as np

from cosim_agents.icp_mappo.memory import CANDIDATES, INPUTS, MEMORY, Points, Singles, advance
from cosim_protocol.arrays import Floats, Ints
from cosim_protocol.briefing import Briefing
from cosim_protocol.fleet import Observations


@dataclass
class Inputs:
    """Of V vehicles: the R and N axes as one."""

    values: Singles  # (V, INPUTS)
    candidates: Singles  # (V, 2, 2, CANDIDATES): positions and offsets, along and across
    position_m: Points  # (V,) of the reference, in the world; NaN until that is known
    velocity_mps: Points  # (V,)
    heading: Points  # (V,) of length 1


@dataclass
class Reports:
    """Where L neighbours said that they would be by now, ordered by `row`."""

    row: Ints  # of the listener
    sender: Ints
    position_m: Points
    age_s: Floats


class FrontEnd:
    def __init__(self, briefing: Briefing, vehicles: int) -> None:
        sensors = briefing.sensors
        self.unit_m = sensors.a2t_noise_m / 2
        self._memory = np.zeros(vehicles + 1, MEMORY)  # the last stays blank
        self._constants = (
            briefing.step_s,
            self.unit_m,
            sensors.gnss_noise_m**2,
            sensors.gnss_drift_m**2,
            (sensors.gnss_velocity_noise_mps or 0.0) ** 2,
            sensors.a2a_noise_m**2,
            sensors.a2t_noise_m**2,
        )

    def step(self, seen: Observations, reports: Reports) -> Inputs:
        count = seen.present.size
        values = np.zeros((count, INPUTS), np.float32)
        candidates = np.zeros((count, 2, 2, CANDIDATES), np.float32)
        frames = np.empty((3, count), np.complex128)
        advance(
            self._memory,
            self._constants,
            (seen.joined | ~seen.present).ravel(),
            _points(seen.gnss_m),
            _points(seen.gnss_velocity_mps),
            seen.a2a_ids.ravel(),
            _points(seen.a2a_m),
            seen.a2t_ids.ravel(),
            _points(seen.a2t_m),
            reports.row,
            reports.sender,
            reports.position_m,
            reports.age_s,
            values,
            candidates,
            frames,
        )
        return Inputs(values, candidates, *frames)


def _points(pairs: Floats) -> Points:
    return pairs.ravel().view(np.complex128)
