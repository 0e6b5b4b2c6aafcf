"""The episodes that everything is trained on: varied traffic, sensors and channels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from cosim.dotted_keys import changed
from cosim.scenario import Scenario
from cosim.scenario_files import load_scenario
from cosim_bridge.traffic.varied import varied_traffic
from cosim_bridge.worlds.base import Scene
from cosim_bridge.worlds.trace import Trace
from cosim_bridge.worlds.trace_reader import read_trace
from cosim_protocol.arrays import Floats
from cosim_protocol.draws import key_of
from cosim_protocol.settings import Settings

FLEETS = (6, 12, 16, 20, 20, 20, 20, 24, 28, 36)
OTHER_STEPS_S = (0.05, 0.1, 0.1, 0.4, 0.5, 1.0)
GAP_M = 2000.0  # between towns: beyond any sensor's or radio's reach


class EpisodeSettings(Settings):
    steps: int = Field(500, ge=2, le=100_000)
    """Length of an episode; less where a trace is shorter."""
    towns: int = Field(8, ge=1, le=100)
    """Traces that run side by side in one episode, out of each other's reach."""
    pool: int = Field(200, ge=1)
    """How many different traces are generated. Each is used at many angles."""
    scenario: str = "town02"
    """The scenario whose sensors, channel and step are trained for."""
    varied_share: float = Field(0.4, ge=0, le=1)
    """Share of episodes with other noise, sensor errors or channel faults than the scenario's."""
    other_step_share: float = Field(0.0, ge=0, le=1)
    """Share of generated episodes with a step between 0.05 and 1 s instead of the scenario's."""


Town = tuple[Trace, list[Floats]]  # traffic, and the centre lines of its lanes where known


@dataclass(frozen=True)
class Episode:
    scenario: Scenario
    trace: Trace  # all towns as one world
    lanes_m: list[Floats]  # their centre lines; none for a user's traces
    varied: bool  # whether sensors or channel differ from those of `episode.scenario`


class Episodes:
    """`episodes[index]` depends only on the settings, the seed and the index.

    Without folders of traces, the traffic is generated.
    """

    def __init__(self, settings: EpisodeSettings, seed: int, folders: Sequence[Path] = ()) -> None:
        self.settings = settings
        self.scenario = load_scenario(settings.scenario)
        self._seed = seed
        step_s = self.scenario.world.step_s
        self._given: list[Town] = [(read_trace(folder, step_s), []) for folder in folders]
        self._generated = lru_cache(128)(self._generate)

    def __getitem__(self, index: int) -> Episode:
        settings = self.settings
        rng = np.random.default_rng(key_of(self._seed, "episode", index))
        numbers = rng.integers(len(self._given) or settings.pool, size=settings.towns).tolist()
        step_s = self.scenario.world.step_s
        if (
            not self._given
            and settings.other_step_share
            and rng.random() < settings.other_step_share
        ):
            step_s = float(rng.choice(OTHER_STEPS_S))
        towns = [self._given[n] if self._given else self._generated(n, step_s) for n in numbers]
        steps = min(settings.steps, *(trace.steps for trace, _ in towns))
        towns = [_altered(town, steps, rng) for town in towns]
        changes = _faults(self.scenario, rng) if rng.random() < settings.varied_share else {}
        if step_s != self.scenario.world.step_s:
            deadline_s = min(self.scenario.channel.deadline_s, step_s)
            changes |= {"world.step_s": step_s, "channel.deadline_s": deadline_s}
        scenario = changed(self.scenario, changes | {"seed": int(rng.integers(2**62))})
        return Episode(scenario, *_side_by_side(towns), bool(changes))

    def _generate(self, number: int, step_s: float) -> Town:
        # No seed below 2**30 is trained on, which leaves those for tests.
        seed = 2**30 + key_of(self._seed, "traffic", number) % 2**30
        steps = self.settings.steps * 3 // 2
        return varied_traffic(seed, FLEETS[number % len(FLEETS)], steps, step_s)


def _faults(scenario: Scenario, rng: np.random.Generator) -> dict[str, Any]:
    """Each of these departures from the scenario, with its own chance."""
    sensors = scenario.sensors
    noises = ("gnss_noise_m", "a2a_noise_m", "a2t_noise_m")
    factors = 2 ** (rng.uniform(-1.2, 1.2) + rng.uniform(-0.4, 0.4, 3))
    noise = {name: getattr(sensors, name) * f for name, f in zip(noises, factors, strict=True)}
    drift = {
        "gnss_noise_m": rng.uniform(0.4, 2),
        "gnss_drift_m": rng.uniform(1, 5),
        "gnss_drift_time_s": rng.uniform(15, 60),
        "gnss_common_share": max(rng.uniform(-0.5, 0.5), 0),
    }
    departures: list[tuple[float, str, dict[str, Any]]] = [
        (0.5, "sensors", noise),
        (0.3, "sensors", drift),
        (0.3, "sensors", {"gnss_outlier_share": rng.uniform(0, 0.04)}),
        (0.3, "sensors", {"gnss_outage_share": rng.uniform(0, 0.3)}),
        (0.3, "sensors", {"missed_share": rng.uniform(0, 0.3)}),
        (0.15, "sensors", {"range_m": rng.uniform(30, 100)}),
        (0.15, "sensors", {"gnss_velocity_noise_mps": 10 ** rng.uniform(-1.2, -0.3)}),
        (0.3, "channel", {"loss": rng.uniform(0, 0.6)}),
        (0.15, "channel", {"delay_s": rng.uniform(0, 0.5)}),
        (0.2, "channel", {"line_of_sight": False, "reach_m": rng.uniform(50, 120)}),
    ]
    return {
        f"{table}.{key}": value
        for chance, table, values in departures
        if rng.random() < chance
        for key, value in values.items()
    }


def _altered(town: Town, steps: int, rng: np.random.Generator) -> Town:
    """Some stretch of the trace at some angle, at times with fewer poles and with absences."""
    trace, lanes_m = town
    start = rng.integers(trace.steps - steps + 1)
    kept = slice(start, start + steps)
    angle_rad = rng.uniform(0, 2 * np.pi)
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    turn = np.array([[cos, sin], [-sin, cos]])

    pole_share = rng.choice([1, rng.random(), 0], p=[0.8, 0.16, 0.04])
    poles_m = trace.scene.poles_m[rng.random(len(trace.scene.poles_m)) < pole_share]
    position_m = trace.position_m[kept] @ turn
    for vehicle in np.flatnonzero(rng.random(trace.vehicles) < 0.1):
        leaves = rng.integers(steps)
        position_m[leaves : leaves + rng.integers(1, 20), vehicle] = np.nan
    return Trace(
        Scene(poles_m @ turn, [outline @ turn for outline in trace.scene.buildings_m]),
        trace.step_s,
        position_m,
        trace.velocity_mps[kept] @ turn,
        trace.yaw_deg[kept] + np.degrees(angle_rad),
        trace.size_m[kept],
    ), [line_m @ turn for line_m in lanes_m]


def _side_by_side(with_lanes: Sequence[Town]) -> Town:
    """One world that holds the towns in a row."""
    towns, lanes_m = zip(*with_lanes, strict=True)
    shifts_m: list[Floats] = []
    east_m = 0.0
    for town in towns:
        x_m = np.append(town.position_m[..., 0], town.scene.poles_m[:, 0])
        x_m = x_m[np.isfinite(x_m)] if np.isfinite(x_m).any() else np.zeros(1)
        shifts_m.append(np.array([east_m - x_m.min(), 0]))
        east_m += np.ptp(x_m) + GAP_M
    placed = list(zip(towns, shifts_m, strict=True))
    scene = Scene(
        np.concatenate([town.scene.poles_m + shift_m for town, shift_m in placed]),
        [outline + shift_m for town, shift_m in placed for outline in town.scene.buildings_m],
    )
    return replace(
        towns[0],
        scene=scene,
        position_m=np.hstack([town.position_m + shift_m for town, shift_m in placed]),
        velocity_mps=np.hstack([town.velocity_mps for town in towns]),
        yaw_deg=np.hstack([town.yaw_deg for town in towns]),
        size_m=np.hstack([town.size_m for town in towns]),
    ), [
        line_m + shift_m
        for lines_m, shift_m in zip(lanes_m, shifts_m, strict=True)
        for line_m in lines_m
    ]
