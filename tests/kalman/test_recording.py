"""Against figures of an independent implementation, on a real CARLA recording."""

import numpy as np
import pytest

from cosim_bridge.worlds.trace_reader import read_trace
from tests.simulation import coverage, errors_m, median_m, simulate

pytestmark = pytest.mark.reference


@pytest.fixture(scope="module")
def trace(reference_data):
    return read_trace(reference_data / "town02-carla", 0.2)


@pytest.mark.parametrize(
    ("agent", "median", "rmse"),
    [("kf-gnss", 1.249, 1.515), ("icp-ego", 0.574, 0.710), ("icp", 0.461, 0.572)],
)
def test_baselines_match(trace, agent, median, rmse):
    records = simulate(agent, trace=trace, runs=range(4))
    assert median_m(records) == pytest.approx(median, rel=0.04)
    assert np.sqrt(np.mean(errors_m(records) ** 2)) == pytest.approx(rmse, rel=0.04)
    assert 0.9 < coverage(records) < 0.99


def test_vehicles_see_as_much_as_they_should(trace):
    seen = [record.observations for record in simulate("kf-gnss", trace=trace)]
    assert np.mean([(s.a2a_ids >= 0).sum(-1) for s in seen]) == pytest.approx(2.39, abs=0.01)
    assert np.mean([(s.a2t_ids >= 0).sum(-1) for s in seen]) == pytest.approx(8.52, abs=0.01)


def test_distributed_comes_near_centralised(trace):
    records = simulate("icp-distributed", trace=trace, runs=range(2))
    assert median_m(records) <= 0.5
    assert 0.9 < coverage(records) < 0.99


def test_cooperation_averages_out_urban_drift(trace):
    medians_m = {}
    for agent in ("kf-gnss", "icp-ego", "icp", "icp-distributed"):
        records = simulate(agent, scenario="urban", trace=trace, runs=range(10))
        medians_m[agent] = median_m(records)
        assert 0.9 < coverage(records) < 0.99, agent
    assert medians_m["icp-distributed"] <= 0.6 * medians_m["icp-ego"]
    assert medians_m["icp-distributed"] <= 1.25 * medians_m["icp"]
