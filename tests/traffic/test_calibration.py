"""Generated traffic beside the part of a CARLA recording that it was fitted to."""

import carla
import numpy as np
import pytest

from cosim_bridge.sight import Line, Sight
from cosim_bridge.traffic.towns import town02
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.settings import WorldSettings
from tests.traffic.checks import lane_offset_m, motion_statistics

STEPS = 375


def statistics(trace, lanes):
    sight, frames = Sight(trace.scene), list(trace.frames())[::5]
    offset_m = lane_offset_m(trace, lanes)
    clear = [sight.between_vehicles(frame, 70) == Line.CLEAR for frame in frames]
    return motion_statistics(trace) | {
        "median distance to a lane centre (m)": np.median(offset_m),
        "90th percentile of that distance (m)": np.quantile(offset_m, 0.9),
        "vehicles in sight": np.sum(clear, axis=2).mean(),
        "poles in sight": np.sum([sight.to_poles(frame, 70) for frame in frames], axis=2).mean(),
    }


def carla_lanes(path):
    starts = [start for start, _ in carla.Map("town", path.read_text()).get_topology()]
    lanes = [[start, *start.next_until_lane_end(0.5)] for start in starts]
    return [[(w.transform.location.x, -w.transform.location.y) for w in lane] for lane in lanes]


@pytest.mark.reference
def test_generated_traffic_matches_the_recording(reference_data):
    recording = load_trace(WorldSettings(trace=reference_data / "town02-carla", steps=STEPS))
    recorded = statistics(recording, carla_lanes(reference_data / "maps" / "Town02.xodr"))
    lanes = town02().plan.network().centre_lines()
    traces = [load_trace(WorldSettings(traffic_seed=seed, steps=STEPS)) for seed in range(1, 13)]
    runs = [statistics(trace, lanes) for trace in traces]
    generated = {name: np.mean([run[name] for run in runs]) for name in recorded}
    for name in recorded:
        print(f"| {name} | {recorded[name]:.3g} | {generated[name]:.3g} |")
    assert generated == pytest.approx(recorded, rel=0.15, abs=0.03)
