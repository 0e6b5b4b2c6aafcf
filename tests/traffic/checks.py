"""What any generated traffic must satisfy, and the statistics that describe its motion."""

import numpy as np
import shapely
from scipy.spatial import KDTree


def assert_plausible(trace, lanes=None):
    position_m, speed_mps = trace.position_m, np.linalg.norm(trace.velocity_mps, axis=2)
    assert speed_mps.max() < 22
    assert speed_mps[-trace.steps // 4 :].mean() > 1.5
    assert np.abs(np.diff(position_m, 2, axis=0)).max() / trace.step_s**2 < 35
    course = np.arctan2(trace.velocity_mps[..., 1], trace.velocity_mps[..., 0])
    assert np.cos(course - np.radians(trace.yaw_deg))[speed_mps > 1].min() > 0.95
    assert (nearest_vehicle_m(trace) < 2).mean() < 0.01
    points_m = np.concatenate([position_m[::5].reshape(-1, 2), trace.scene.poles_m])
    for corners_m in trace.scene.buildings_m:
        assert not shapely.contains_xy(shapely.Polygon(corners_m), points_m).any()
    if lanes:
        assert lane_offset_m(trace, lanes).max() < 3


def nearest_vehicle_m(trace):
    return np.array([KDTree(at).query(at, 2)[0][:, 1] for at in trace.position_m[::5]])


def lane_offset_m(trace, lanes):
    tree = shapely.STRtree([shapely.LineString(lane) for lane in lanes])
    points = shapely.points(trace.position_m[::5].reshape(-1, 2))
    return tree.query_nearest(points, return_distance=True, all_matches=False)[1]


def autocorrelation(values, lag):
    values = values - values.mean()
    return (values[lag:] * values[:-lag]).mean() / values.var()


def motion_statistics(trace):
    velocity_mps = np.diff(trace.position_m, axis=0) / trace.step_s
    speed_mps = np.linalg.norm(velocity_mps, axis=2)
    along_mps2 = np.diff(speed_mps, axis=0) / trace.step_s
    accel_mps2 = np.diff(velocity_mps, axis=0) / trace.step_s
    braking = along_mps2 < -2
    return {
        "mean speed (m/s)": speed_mps.mean(),
        "deviation of speed (m/s)": speed_mps.std(),
        "share of time below 0.5 m/s": (speed_mps < 0.5).mean(),
        "share of time above 6.3 m/s": (speed_mps > 6.3).mean(),
        "deviation of acceleration per axis (m/s2)": accel_mps2.std(),
        "99th percentile of acceleration (m/s2)": np.quantile(np.hypot(*accel_mps2.T), 0.99),
        "brake taps per second": (braking[1:] & ~braking[:-1]).mean() / trace.step_s,
        "autocorrelation of speed at 1 s": autocorrelation(speed_mps, 5),
        "autocorrelation of acceleration at 0.2 s": autocorrelation(along_mps2, 1),
        "autocorrelation of acceleration at 0.4 s": autocorrelation(along_mps2, 2),
        "median distance to the nearest vehicle (m)": np.median(nearest_vehicle_m(trace)),
    }
