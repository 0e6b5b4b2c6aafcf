import numpy as np
import pytest

from cosim.scenario_files import load_scenario
from tests.kalman.textbook import Textbook
from tests.simulation import positions_m, simulate

SMALL = ("world.vehicles=8", "world.poles=20", "world.steps=25")
ERRORS = (
    "sensors.gnss_drift_m=4",
    "sensors.gnss_common_share=0.3",
    "sensors.missed_share=0.2",
    "sensors.gnss_velocity_noise_mps=0.5",
    "sensors.gnss_outage_times_s=[[1, 2]]",
)
both_sensor_sets = pytest.mark.parametrize("sensors", [(), ERRORS], ids=["paper", "errors"])


def assert_same(textbook, estimates, run, vehicle, tolerance):
    position_m, covariance_m2 = textbook.marginal("position", vehicle)
    assert estimates.position_m[run, vehicle] == pytest.approx(position_m, abs=tolerance)
    assert estimates.covariance_m2[run, vehicle] == pytest.approx(covariance_m2, abs=tolerance)
    velocity_mps, _ = textbook.marginal("velocity", vehicle)
    assert estimates.velocity_mps[run, vehicle] == pytest.approx(velocity_mps, abs=10 * tolerance)


@both_sensor_sets
def test_icp_equals_the_textbook_filter(sensors):
    records = simulate("icp", *SMALL, *sensors, runs=(0, 1))
    assert any((record.observations.a2a_ids >= 0).any() for record in records)
    for run in (0, 1):
        textbook = Textbook(load_scenario("town02", sensors))
        for record in records:
            textbook.step(record.observations, run, range(8))
            for vehicle in range(8):
                assert_same(textbook, record.estimates, run, vehicle, 1e-6)


@both_sensor_sets
@pytest.mark.parametrize("agent", ["kf-gnss", "icp-ego"])
def test_lone_filters_equal_the_textbook_filter(agent, sensors):
    records = simulate(agent, *SMALL, *sensors)
    for vehicle in (0, 5):
        textbook = Textbook(load_scenario("town02", sensors))
        for record in records:
            textbook.step(record.observations, 0, [vehicle], poles=agent == "icp-ego")
            assert_same(textbook, record.estimates, 0, vehicle, 1e-6)


@both_sensor_sets
def test_distributed_counts_each_measurement_once_in_a_graph_full_of_loops(sensors):
    everyone = ("channel.line_of_sight=false", "channel.reach_m=1000", "sensors.range_m=1000")
    # Every step of every neighbour is used only where no vehicle's GNSS drifts on its own.
    sensors = (*sensors, "sensors.gnss_common_share=1")
    records = simulate("icp-distributed", *SMALL, *everyone, *sensors, "world.steps=15")
    for vehicle in (0, 5):
        textbook = Textbook(load_scenario("town02", sensors))
        for record in records:
            textbook.step(record.observations, 0, range(8), lambda *ends, v=vehicle: v in ends)
            # A payload rounds each detection to a tick, here 3 cm.
            assert_same(textbook, record.estimates, 0, vehicle, 0.02)
            exact_m2 = textbook.marginal("position", vehicle)[1]
            assert record.estimates.covariance_m2[0, vehicle] == pytest.approx(exact_m2, abs=1e-6)


@pytest.mark.parametrize("scenario", ["town02", "urban"])
@pytest.mark.parametrize("agent", ["icp-ego", "icp", "icp-distributed"])
def test_a_run_is_the_same_alone_as_among_others(agent, scenario):
    alone = simulate(agent, "world.steps=30", scenario=scenario, runs=[2])
    among = simulate(agent, "world.steps=30", scenario=scenario, runs=range(4))
    np.testing.assert_allclose(
        positions_m(alone)[:, 0], positions_m(among)[:, 2], atol=1e-6, rtol=0
    )


def test_runs_that_stop_sharing_a_covariance_midway_stay_exact():
    rare = ("world.steps=40", "world.vehicles=4", "sensors.missed_share=0.002", "seed=1")
    among = simulate("icp", *rare, runs=(0, 1))
    differ = [(r.observations.a2t_ids[0] != r.observations.a2t_ids[1]).any() for r in among]
    assert differ.index(True) > 0
    alone = simulate("icp", *rare, runs=[1])
    np.testing.assert_allclose(
        positions_m(alone)[:, 0], positions_m(among)[:, 1], atol=1e-6, rtol=0
    )
