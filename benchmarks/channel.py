"""The sidelink channel: its cost, what it delivers, and how it compares with published figures.

With COSIM_REFERENCE_DATA set, it also fits the GNSS drift to the Berlin recording.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
from measure import show

sys.path.insert(0, str(Path(__file__).parents[1]))

from cosim.scenario_files import load_scenario
from cosim_bridge.channel.packets import Fate
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.settings import WorldSettings
from tests.channel import rigs
from tests.sensors import drift


def cost_ms(parts, world, broadcast, runs=1):
    """The median CPU time of these methods, for each run and step."""
    simulator = rigs.simulator_of(world, rigs.SIDELINK, range(runs))
    spent_s = np.zeros(world.steps)

    def timed(method):
        def call(*arguments):
            start_s = time.process_time()
            result = method(*arguments)
            spent_s[simulator._step] += time.process_time() - start_s
            return result

        return call

    for owner, name in parts(simulator):
        setattr(owner, name, timed(getattr(owner, name)))
    for _ in simulator.run(rigs.Chatter(300, broadcast)):
        pass
    return np.median(spent_s) / runs * 1000


def model(simulator):
    return [(simulator._radio.model, name) for name in ("begin_step", "carry")]


def whole_channel(simulator):
    return [(simulator._exchange, name) for name in ("begin_step", "carry", "end_step")]


def show_speed():
    town = load_trace(WorldSettings(steps=200))
    city = load_trace(WorldSettings(tiles=10, steps=40))
    jam = load_trace(WorldSettings(vehicles=200, steps=40))
    for mode, broadcast in ("unicast", False), ("broadcast", True):
        for name, world, limit_ms in (
            ("20 vehicles", town, 1),
            ("200 vehicles on ten times the area", city, 15),
            ("200 vehicles in Town02", jam, 15),
        ):
            step_ms = cost_ms(model, world, broadcast)
            show(f"sidelink model, {mode}, {name}: a step", step_ms, "ms", at_most=limit_ms)
        for runs in 1, 10:
            step_ms = cost_ms(whole_channel, town, broadcast, runs)
            show(f"whole channel, {mode}, 20 vehicles, {runs} runs: a run's step", step_ms, "ms")


def show_urban():
    world = load_trace(WorldSettings(steps=300))
    for mode, broadcast in ("unicast", False), ("broadcast", True):
        for size_bytes in 150, 300:
            fleet = rigs.Chatter(size_bytes, broadcast)
            packets, load = rigs.ledger(world, fleet, rigs.SIDELINK, range(4))
            name = f"urban, {mode}, {size_bytes} bytes:"
            for fate in Fate:
                if share := rigs.share(packets, fate):
                    show(f"{name} {fate.name.lower()}", share)
            show(f"{name} within the deadline", np.mean(packets.latency_s <= 0.1))
            show(f"{name} load", load.mean())


def show_highway():
    for density in 100, 300:
        found = rigs.highway_delivery(density, steps=35)
        name = f"highway, {density} vehicles/km:"
        for distance_m, ratio in zip(rigs.HIGHWAY_DISTANCES_M, found, strict=True):
            show(f"{name} delivered at {distance_m} m", ratio)
        for (at_density, kind), published in rigs.PUBLISHED_DELIVERY.items():
            if at_density == density:
                gap = np.abs(found - published).max()
                show(f"{name} largest gap to the {kind} figures", gap, at_most=0.08)


def show_drift():
    urban = load_scenario("urban").sensors.model_copy(update={"gnss_outlier_share": 0})
    errors_m = {"urban without outliers": drift.gnss_errors_m(urban, 1377)}
    if folder := os.environ.get("COSIM_REFERENCE_DATA"):
        errors_m["Berlin"] = drift.berlin_errors_m(Path(folder))
        deviation_m, time_s = drift.fitted_drift(errors_m["Berlin"])
        show("GNSS drift fitted to Berlin: deviation per axis", deviation_m, "m")
        show("GNSS drift fitted to Berlin: correlation time", time_s, "s")
    for name, error_m in errors_m.items():
        rms_m, at_1_s, at_10_s = drift.statistics(error_m)
        show(f"GNSS error, {name}: RMS", rms_m, "m")
        show(f"GNSS error, {name}: autocorrelation at 1 s", at_1_s)
        show(f"GNSS error, {name}: autocorrelation at 10 s", at_10_s)


if __name__ == "__main__":
    show_speed()
    show_urban()
    show_highway()
    show_drift()
