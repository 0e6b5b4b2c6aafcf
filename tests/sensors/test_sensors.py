import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from cosim.scenario_files import load_scenario
from cosim_bridge.sensors import Sensors, SensorSettings
from cosim_protocol.fleet import EMPTY
from tests.channel.rigs import standing, trace_of
from tests.sensors.drift import BERLIN, berlin_errors_m, fitted_drift, gnss_errors_m, statistics

EXACT = {"gnss_noise_m": 0.001}
TRIANGLE = [(0, 0), (30, 0), (0, 40)]
OTHERS = np.array([[1, 2], [0, 2], [0, EMPTY]])


def errors_m(steps, **settings):
    return gnss_errors_m(SensorSettings(**settings), steps)


def urban_drift():
    return load_scenario("urban").sensors.model_copy(update={"gnss_outlier_share": 0})


def assert_white_normal(samples, deviation):
    """(T, R, N, 2), independent along every axis."""
    assert stats.kstest(samples.ravel() / deviation, "norm").pvalue > 0.001
    for axis in range(samples.ndim):
        series = np.moveaxis(samples, axis, 0) / deviation
        assert abs(np.mean(series[1:] * series[:-1])) < 4 / np.sqrt(series[1:].size)


def test_gnss_noise_is_white_and_normal():
    assert_white_normal(errors_m(200), 2)


def assert_alike(simulated, real):
    assert simulated[0] == pytest.approx(real[0], rel=0.15)
    assert simulated[1:] == pytest.approx(real[1:], abs=0.1)


def test_urban_drift_has_berlins_statistics():
    assert_alike(statistics(gnss_errors_m(urban_drift(), 1420)), BERLIN)


@pytest.mark.reference
def test_urban_drift_is_fitted_to_berlin(reference_data):
    real_m, urban = berlin_errors_m(reference_data), urban_drift()
    assert statistics(real_m) == pytest.approx(BERLIN, rel=0.02)
    assert fitted_drift(real_m) == pytest.approx((urban.gnss_drift_m, urban.gnss_drift_time_s), 0.1)
    assert_alike(statistics(gnss_errors_m(urban, len(real_m))), statistics(real_m))


@pytest.mark.parametrize("common_share", [0, 0.6, 1])
def test_drift_is_stationary_with_its_time_and_common_share(common_share):
    settings = SensorSettings(
        **EXACT, gnss_drift_m=4, gnss_drift_time_s=2, gnss_common_share=common_share
    )
    drift = gnss_errors_m(settings, 11, vehicles=2, runs=range(3000)) / 4
    assert drift[[0, -1]].std(axis=(1, 2, 3)) == pytest.approx(1, abs=0.03)
    assert np.mean(drift[0] * drift[10]) == pytest.approx(np.exp(-1), abs=0.04)
    assert np.mean(drift[:, :, 0] * drift[:, :, 1]) == pytest.approx(common_share, abs=0.04)


def test_outliers_have_their_share_and_size():
    error_m = errors_m(500, **EXACT, gnss_outlier_share=0.05, gnss_outlier_m=20)
    hit = np.abs(error_m).max(axis=-1) > 0.01
    assert hit.mean() == pytest.approx(0.05, abs=0.003)
    assert error_m[hit].std() == pytest.approx(20, rel=0.03)


def test_random_outages_have_their_share_and_length():
    blind = np.isnan(errors_m(2000, gnss_outage_share=0.2, gnss_outage_s=5)[..., 0])
    assert blind.mean() == pytest.approx(0.2, abs=0.015)
    assert blind[0].mean() == pytest.approx(0.2, abs=0.08)
    assert 0.2 * blind[:-1].sum() / (blind[:-1] & ~blind[1:]).sum() == pytest.approx(5, rel=0.07)


def test_an_outage_by_time_blinds_all_and_changes_no_other_fix():
    usual, gapped = (
        errors_m(10, gnss_drift_m=4, gnss_outage_times_s=t) for t in ([], [(0.6, 1.2)])
    )
    usual[3:6] = np.nan
    np.testing.assert_array_equal(gapped, usual)


def test_an_outage_must_end_after_it_starts():
    with pytest.raises(ValidationError, match="must end after it starts"):
        SensorSettings(gnss_outage_times_s=[(60, 5)])


def test_velocity_is_optional_and_lost_with_the_fix_or_the_vehicle():
    frame = next(trace_of([[*TRIANGLE, (np.nan, np.nan)]]).frames())
    frame.velocity_mps[:3] = 3, -4
    area = {"x_m": 28, "y_m": 2, "radius_m": 5}
    settings = SensorSettings(gnss_velocity_noise_mps=0.1, gnss_outage_areas=[area])
    position_m, velocity_mps = Sensors(settings, 0.2, 0, range(2000), 4).gnss(0, frame)
    for measured in position_m, velocity_mps:
        assert (np.isnan(measured) == np.c_[[False, True, False, True]]).all()
    assert_white_normal(velocity_mps[:, [0, 2]] - (3, -4), 0.1)
    assert np.isnan(Sensors(SensorSettings(), 0.2, 0, [0], 4).gnss(0, frame)[1]).all()


def detections(sensor, settings, runs=range(50), in_sight=OTHERS):
    """Ids (T, R, N, 2) and measurements, with the poles standing where the vehicles do."""
    sensors = Sensors(SensorSettings(**settings), 0.2, 0, runs, 3)
    poles = [np.array(TRIANGLE, float)] if sensor == "a2t" else []
    frames = enumerate(standing(TRIANGLE, 100).frames())
    found = [getattr(sensors, sensor)(step, frame, *poles, in_sight) for step, frame in frames]
    return map(np.array, zip(*found, strict=True))


@pytest.mark.parametrize(("sensor", "noise_m"), [("a2a", 1), ("a2t", 3)])
def test_relative_measurements_are_own_minus_target_plus_noise(sensor, noise_m):
    ids, measured_m = detections(sensor, {"a2a_noise_m": 1, "a2t_noise_m": 3})
    assert (ids == OTHERS).all()
    assert (measured_m[:, :, 2, 1] == 0).all()
    true_m = np.array(TRIANGLE)[:, None] - np.array(TRIANGLE)[OTHERS]
    assert_white_normal((measured_m - true_m)[:, :, :2], noise_m)


@pytest.mark.parametrize("sensor", ["a2a", "a2t"])
def test_a_missed_detection_leaves_nothing_and_changes_no_other(sensor):
    _, usual_m = detections(sensor, {})
    ids, measured_m = detections(sensor, {"missed_share": 0.1})
    assert np.mean(ids[:, :, :2] == EMPTY) == pytest.approx(0.1, abs=0.01)
    np.testing.assert_array_equal(measured_m, usual_m * (ids != EMPTY)[..., None])


def test_noise_belongs_to_the_target_and_not_to_its_slot():
    _, both_m = detections("a2a", {})
    _, one_m = detections("a2a", {}, in_sight=OTHERS[:, 1:])
    np.testing.assert_array_equal(one_m[:, :, :, 0], both_m[:, :, :, 1])


def test_a_run_is_the_same_alone_as_among_others():
    urban = load_scenario("urban").sensors
    alone, among = (gnss_errors_m(urban, 50, runs=runs) for runs in ([7], [3, 7, 9]))
    np.testing.assert_array_equal(alone[:, 0], among[:, 1])
    (_, alone), (_, among) = (detections("a2t", dict(urban), runs) for runs in ([7], [3, 7]))
    np.testing.assert_array_equal(alone[:, 0], among[:, 1])
