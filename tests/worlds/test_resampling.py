import numpy as np

from cosim_bridge.worlds.trace_reader import read_trace


def read_rows(folder, rows):
    lines = ["time_s,vehicle,x_m,y_m,yaw_deg", *(",".join(map(str, row)) for row in rows)]
    (folder / "vehicles.csv").write_text("\n".join(lines))
    (folder / "poles.csv").write_text("pole,x_m,y_m")
    return read_trace(folder, 0.2)


def test_vehicles_with_their_own_rates_and_jitter_meet_on_one_grid(tmp_path):
    jittery_s = np.arange(101) * 0.1 + np.r_[0, np.random.default_rng(0).uniform(0, 0.04, 100)]
    fast = [(100 + t, "a", 3 * t, -t, 0) for t in jittery_s]
    slow = [(100 + t, "b", 0, 5 * t, (170 + 7 * t + 180) % 360 - 180) for t in range(11)]
    trace = read_rows(tmp_path, fast + slow)
    time_s = np.arange(51) * 0.2
    velocity_mps = np.array([[3, -1], [0, 5]])
    np.testing.assert_allclose(trace.position_m, time_s[:, None, None] * velocity_mps, atol=1e-5)
    np.testing.assert_allclose(trace.velocity_mps - velocity_mps, 0, atol=1e-4)
    np.testing.assert_allclose(trace.yaw_deg[:, 1] % 360, 170 + 7 * time_s)


def test_one_lost_sample_is_bridged_and_a_longer_gap_is_an_absence(tmp_path):
    steps = [0, 1, 2, 4, 5, 6, 10, 11, 12]
    trace = read_rows(tmp_path, [(k * 0.2, 0, k + 100 * (k > 6), 0, 0) for k in steps])
    expected_m = [0, 1, 2, 3, 4, 5, 6, np.nan, np.nan, np.nan, 110, 111, 112]
    np.testing.assert_allclose(trace.position_m[:, 0, 0], expected_m)
    np.testing.assert_allclose(
        trace.velocity_mps[:, 0, 0], np.where(np.isnan(expected_m), np.nan, 5)
    )
