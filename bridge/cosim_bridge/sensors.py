"""GNSS, vehicle-to-vehicle (A2A) and vehicle-to-pole (A2T) measurements: Eqs. 2-4."""

import math
from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from pydantic import Field, field_validator

from cosim_bridge.worlds.base import Frame
from cosim_protocol.arrays import Bools, Floats, Ints
from cosim_protocol.briefing import NominalSensors
from cosim_protocol.draws import normal_pairs, run_keys, uniform
from cosim_protocol.fleet import EMPTY
from cosim_protocol.settings import Settings

Spans = tuple[tuple[float, float], ...]


class OutageArea(Settings):
    """A disc without GNSS."""

    x_m: float
    y_m: float
    radius_m: float = Field(gt=0)


class SensorSettings(NominalSensors):
    gnss_outage_share: float = Field(0.0, ge=0, lt=1)
    """Share of the time that a vehicle spends in random GNSS outages."""
    gnss_outage_s: float = Field(5.0, gt=0)
    """Mean length of a random outage."""
    gnss_outage_times_s: Spans = ()
    """Spans [from, to) of the run in which no vehicle has GNSS."""
    gnss_outage_areas: tuple[OutageArea, ...] = ()
    """Discs, each with `x_m`, `y_m` and `radius_m`, in which there is no GNSS."""
    missed_share: float = Field(0.0, ge=0, le=1)
    """Share of A2A and A2T detections that are missed."""

    @field_validator("gnss_outage_times_s")
    @classmethod
    def _run_forwards(cls, spans: Spans) -> Spans:
        for start_s, end_s in spans:
            if end_s <= start_s:
                raise ValueError(f"[{start_s}, {end_s}] must end after it starts: give [from, to]")
        return spans


class Sensors:
    """The sensors of N vehicles in R runs. Call `gnss` once in every step."""

    def __init__(
        self, settings: SensorSettings, step_s: float, seed: int, runs: Sequence[int], vehicles: int
    ) -> None:
        self._settings = settings
        self._step_s = step_s
        self._keys = cache(lambda purpose: run_keys(seed, runs, purpose)[:, None])
        self._vehicles = np.arange(vehicles)
        self._drift: Floats = np.zeros((len(runs), vehicles, 2))  # in units of its deviation
        self._in_outage = np.zeros((len(runs), vehicles), np.bool_)

    def gnss(self, step: int, frame: Frame) -> tuple[Floats, Floats]:
        """Position and velocity, each (R, N, 2) and NaN where there is none."""
        settings = self._settings
        normal = partial(self._normal, step)
        position_m = frame.position_m + settings.gnss_noise_m * normal("gnss")
        if settings.gnss_drift_m:
            position_m += settings.gnss_drift_m * self._next_drift(step)
        if settings.gnss_outlier_share:
            hit = self._uniform(step, "outlier") < settings.gnss_outlier_share
            position_m += hit[..., None] * settings.gnss_outlier_m * normal("outlier size")
        position_m[self._next_outages(step, frame)] = np.nan

        if settings.gnss_velocity_noise_mps is None:
            return position_m, np.full_like(position_m, np.nan)
        velocity_mps = frame.velocity_mps + settings.gnss_velocity_noise_mps * normal("velocity")
        return position_m, np.where(np.isnan(position_m), np.nan, velocity_mps)

    def a2a(self, step: int, frame: Frame, in_sight: Ints) -> tuple[Ints, Floats]:
        noise_m = self._settings.a2a_noise_m
        return self._relative("a2a", noise_m, step, frame.position_m, frame.position_m, in_sight)

    def a2t(self, step: int, frame: Frame, poles_m: Floats, in_sight: Ints) -> tuple[Ints, Floats]:
        noise_m = self._settings.a2t_noise_m
        return self._relative("a2t", noise_m, step, frame.position_m, poles_m, in_sight)

    def _relative(
        self, sensor: str, noise_m: float, step: int, own_m: Floats, targets_m: Floats, ids: Ints
    ) -> tuple[Ints, Floats]:
        """Detected ids (R, N, width) and own minus target positions, for `ids` (N, width)."""
        runs = len(self._drift)
        vehicle, slot = np.nonzero(ids != EMPTY)
        target = ids[vehicle, slot]
        noise = normal_pairs(self._keys(sensor), step, vehicle, target)
        measured_m = np.zeros((runs, *ids.shape, 2))
        measured_m[:, vehicle, slot] = own_m[vehicle] - targets_m[target] + noise_m * noise
        detected = np.repeat(ids[None], runs, axis=0)
        if self._settings.missed_share:
            chance = uniform(self._keys(f"{sensor} missed"), step, vehicle, target)
            run, missed = np.nonzero(chance < self._settings.missed_share)
            detected[run, vehicle[missed], slot[missed]] = EMPTY
            measured_m[run, vehicle[missed], slot[missed]] = 0
        return detected, measured_m

    def _next_drift(self, step: int) -> Floats:
        """d <- ρ d + sqrt(1 - ρ²) w with ρ = exp(-step_s / time), stationary from step 0."""
        common_share = self._settings.gnss_common_share
        common = normal_pairs(self._keys("common drift"), step)
        own = self._normal(step, "drift")
        push = math.sqrt(common_share) * common + math.sqrt(1 - common_share) * own
        kept = math.exp(-self._step_s / self._settings.gnss_drift_time_s) if step else 0.0
        self._drift = kept * self._drift + math.sqrt(1 - kept**2) * push
        return self._drift

    def _next_outages(self, step: int, frame: Frame) -> Bools:
        """Random outages are a two-state Markov process, stationary from step 0."""
        settings = self._settings
        if share := settings.gnss_outage_share:
            kept = np.exp(-self._step_s / (settings.gnss_outage_s * (1 - share))) if step else 0.0
            chance = kept * self._in_outage + (1 - kept) * share
            self._in_outage = self._uniform(step, "outage") < chance
        blind = self._in_outage.copy()
        time_s = round(step * self._step_s, 9)
        if any(start <= time_s < end for start, end in settings.gnss_outage_times_s):
            blind[:] = True
        for area in settings.gnss_outage_areas:
            blind |= np.hypot(*(frame.position_m - (area.x_m, area.y_m)).T) <= area.radius_m
        return blind

    def _normal(self, step: int, purpose: str) -> Floats:
        return normal_pairs(self._keys(purpose), step, self._vehicles)

    def _uniform(self, step: int, purpose: str) -> Floats:
        return uniform(self._keys(purpose), step, self._vehicles)
