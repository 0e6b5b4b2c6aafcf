"""Turns any number of measurements into a fixed number of inputs. Nothing here has a gradient."""

from dataclasses import dataclass
from math import hypot, log1p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosim_agents.compiled import kernel
from cosim_agents.icp_mappo.candidates import CANDIDATES, DESCRIBED, Singles, describe
from cosim_agents.icp_mappo.memory import (
    ANCHORS,
    MEMORY,
    REFERENCE,
    average,
    correct,
    predict,
    weighed,
)
from cosim_protocol.arrays import Bools, Floats, Ints
from cosim_protocol.briefing import Briefing, NominalSensors
from cosim_protocol.fleet import EMPTY, Observations

Points = NDArray[np.complex128]

UNKNOWN = complex(np.nan, np.nan)
SCALARS = 11
INPUTS = SCALARS + DESCRIBED
LOST_AFTER_FIXES = 5  # GNSS fixes in a row that are 6 deviations away: start afresh


@dataclass
class Inputs:
    """Of V vehicles: the R and N axes as one."""

    values: Singles  # (V, INPUTS)
    candidates: Singles  # (V, 2, CANDIDATES) along and across the heading
    references: Points  # (2, V) position and velocity in the world; NaN until the first is known
    axes: Points  # (2, V) what corrections of 1 along the heading add to them


def unit_of_m(sensors: NominalSensors) -> float:
    """The length that the network counts in."""
    return min(sensors.a2t_noise_m / 2, hypot(sensors.gnss_noise_m, sensors.gnss_drift_m))


class FrontEnd:
    def __init__(self, briefing: Briefing, vehicles: int) -> None:
        sensors = briefing.sensors
        self.unit_m = unit_of_m(sensors)
        # A neighbour's estimate is partly an echo of our own. Were it trusted more than GNSS, the
        # fleet would hold on to its common error, however exact the A2A measurements are.
        neighbour_m = max(sensors.a2a_noise_m, sensors.gnss_noise_m, sensors.gnss_drift_m / 2)
        self._memory = np.zeros(vehicles + 1, MEMORY)  # the last stays blank
        self._constants = (
            briefing.step_s,
            self.unit_m,
            sensors.gnss_noise_m**2,
            sensors.gnss_drift_m**2,
            (sensors.gnss_velocity_noise_mps or 0.0) ** 2,
            neighbour_m**2,
            sensors.a2t_noise_m**2,
        )

    def step(self, seen: Observations, reports: NDArray[Any]) -> Inputs:
        """`reports` are those of `Heard`."""
        count = seen.present.size
        values = np.zeros((count, INPUTS), np.float32)
        candidates = np.zeros((count, 2, CANDIDATES), np.float32)
        frames = np.empty((4, count), np.complex128)
        _advance(
            self._memory,
            self._constants,
            seen.present.ravel(),
            seen.joined.ravel(),
            _points(seen.gnss_m),
            _points(seen.gnss_velocity_mps),
            seen.a2a_ids.ravel(),
            _points(seen.a2a_m),
            seen.a2t_ids.ravel(),
            _points(seen.a2t_m),
            reports,
            values,
            candidates,
            frames,
        )
        return Inputs(values, candidates, frames[:2], frames[2:])


def _points(pairs: Floats) -> Points:
    return pairs.ravel().view(np.complex128)


@kernel
def _advance(
    memory: NDArray[Any],
    constants: tuple[float, ...],
    present: Bools,
    joined: Bools,
    gnss_m: Points,
    gnss_mps: Points,
    a2a_ids: Ints,
    a2a_m: Points,
    a2t_ids: Ints,
    a2t_m: Points,
    reports: NDArray[Any],
    values: Singles,
    candidates: Singles,
    frames: Points,
) -> None:
    """One step of every vehicle. Lists of targets are flat; the last three are filled in."""
    step_s, unit_m, gnss_m2, drift_m2, velocity_m2, a2a_m2, a2t_m2 = constants
    a2a_width, a2t_width = len(a2a_ids) // len(joined), len(a2t_ids) // len(joined)
    next_report = 0
    for i in range(len(joined)):
        own = memory[i]
        if own.steps and (joined[i] or own.far_fixes >= LOST_AFTER_FIXES):
            memory[i] = memory[-1]
        predict(own, step_s)
        predicted_m = own.track_m[REFERENCE]

        # Sums of weights, and of weighted distances from the prediction: GNSS, neighbours, poles.
        gnss, gnss_sum_m = weighed(own, gnss_m[i], gnss_m2 + drift_m2)
        if gnss:
            own.far_fixes = own.far_fixes + 1 if gnss * (gnss_m2 + drift_m2) < 0.25 else 0
        heard, near, near_sum_m = 0, 0.0, 0j
        while next_report < len(reports) and reports[next_report].row == i:
            report, heard, next_report = reports[next_report], heard + 1, next_report + 1
            for slot in range(i * a2a_width, (i + 1) * a2a_width):
                if a2a_ids[slot] == report.sender:
                    variance_m2 = a2a_m2 + drift_m2 / 4 + (3 * report.age_s) ** 2
                    weight, sum_m = weighed(own, report.position_m + a2a_m[slot], variance_m2)
                    near, near_sum_m = near + weight, near_sum_m + sum_m
        weight, sum_m = 0.0, 0j
        for slot in range(i * a2t_width, (i + 1) * a2t_width):
            k = a2t_ids[slot] % ANCHORS
            if own.anchor_id[k] == a2t_ids[slot]:
                pole = own.sightings[k] / (own.sightings[k] + 1) / a2t_m2
                weight += pole
                sum_m += pole * (own.anchor_m[k] + a2t_m[slot] - predicted_m)
        poles = weight
        offset_m, offset_weight = own.offset_m[1, REFERENCE], own.offset_weight[1, REFERENCE]
        if offset_weight:
            trust = offset_weight / (offset_weight + gnss + near)
            weight += trust * (gnss + near)
            sum_m += trust * (gnss_sum_m + near_sum_m - (gnss + near) * offset_m)

        fix_m = predicted_m + sum_m / weight if weight else predicted_m
        correct(own, fix_m, weight, gnss_mps[i], velocity_m2)
        position_m, variance_m2 = own.track_m[REFERENCE], own.track_covariance[REFERENCE, 0]

        seen, novelty = 0, 0.0
        for slot in range(i * a2t_width, (i + 1) * a2t_width):
            if a2t_ids[slot] != EMPTY:
                k = a2t_ids[slot] % ANCHORS
                count = own.sightings[k] + 1 if own.anchor_id[k] == a2t_ids[slot] else 1
                own.anchor_m[k] += (position_m - a2t_m[slot] - own.anchor_m[k]) / count
                own.anchor_id[k], own.sightings[k] = a2t_ids[slot], count
                seen, novelty = seen + 1, novelty + 1 / count
        # The local frame slips as far as new anchors take over from old ones.
        slip_m2 = variance_m2 * (novelty / max(seen, 1)) ** 2
        moved_m = position_m - predicted_m
        gnss_sum_m, near_sum_m = gnss_sum_m - gnss * moved_m, near_sum_m - near * moved_m
        average(own, 0, gnss, gnss_sum_m, slip_m2)
        # Neighbours echo each other, so all together count for less than one GNSS fix; and
        # what they said early on, when they knew little, is forgotten sooner.
        share = 1 / (1 + near * a2a_m2)
        slip_m2 += 3 * (unit_m / (own.steps + 1)) ** 2 if near else 0
        average(own, 1, gnss + share * near, gnss_sum_m + share * near_sum_m, slip_m2)
        if own.steps or seen or gnss or near:
            own.steps += 1

        offset_weight = own.offset_weight[1, REFERENCE]
        known = present[i] and offset_weight > 0
        frames[0, i] = position_m + own.offset_m[1, REFERENCE] if known else UNKNOWN
        frames[1, i] = own.track_mps[REFERENCE] if known else UNKNOWN
        frames[2, i], frames[3, i] = unit_m * own.heading, own.heading
        scalars = (
            3 * weight * unit_m**2,
            3 * gnss * unit_m**2,
            6 * near * unit_m**2,
            poles * unit_m**2,
            float(heard),
            variance_m2 / unit_m**2,
            10 / (1 + offset_weight * unit_m**2),
            drift_m2 / unit_m**2,
            unit_m,
            5 * step_s,
            1.0 if velocity_m2 else 0.0,
        )
        for k in range(SCALARS):
            values[i, k] = log1p(scalars[k])
        describe(own, step_s, unit_m, values[i, SCALARS:], candidates[i])
