import numpy as np
import pytest

from cosim_bridge.traffic.towns import built_in_town
from cosim_bridge.traffic.varied import varied_traffic
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.settings import WorldSettings
from tests.traffic.checks import assert_plausible, motion_statistics


@pytest.mark.parametrize("town", ["town02", "town10"])
@pytest.mark.parametrize("seed", [0, 1])
def test_town_traffic_keeps_to_its_lanes(town, seed):
    trace = load_trace(WorldSettings(town=town, traffic_seed=seed))
    assert_plausible(trace, built_in_town(town).plan.network().centre_lines())
    assert 2.5 < motion_statistics(trace)["deviation of acceleration per axis (m/s2)"] < 3.7


@pytest.mark.parametrize("settings", [{"vehicles": 100}, {"steps": 18_000}, {"step_s": 0.05}])
def test_traffic_keeps_flowing(settings):
    assert_plausible(load_trace(WorldSettings(**settings)))


def test_vehicles_cross_between_tiles():
    x_m = load_trace(WorldSettings(tiles=2)).position_m[..., 0]
    assert ((x_m.min(axis=0) < 180) & (x_m.max(axis=0) > 240)).any()


def test_varied_traffic_is_plausible_and_varies():
    poles, roughness, headings = [], [], []
    for seed in range(20):
        trace, lanes = varied_traffic(seed, steps=200)
        assert_plausible(trace, lanes)
        poles.append(len(trace.scene.poles_m))
        roughness.append(motion_statistics(trace)["brake taps per second"])
        headings.append(np.exp(4j * np.radians(trace.yaw_deg)).mean())
    assert min(poles) == 0
    assert max(poles) > 90
    assert max(roughness) > 3 * min(roughness)
    assert abs(np.mean(headings)) < 0.4


def test_lanes_run_in_the_driving_direction():
    trace, lanes = varied_traffic(3, steps=100)
    points_m = np.concatenate([lane[:-1] for lane in lanes])
    ahead_m = np.concatenate([np.diff(lane, axis=0) for lane in lanes])
    nearest = np.linalg.norm(trace.position_m[-1, :, None] - points_m, axis=2).argmin(axis=1)
    course = np.arctan2(ahead_m[nearest, 1], ahead_m[nearest, 0])
    assert np.median(np.cos(course - np.radians(trace.yaw_deg[-1]))) > 0.99


def test_a_seed_gives_the_same_traffic_again():
    np.testing.assert_array_equal(*(varied_traffic(5, 70, 50)[0].position_m for _ in range(2)))
