"""Ten built-in and ten JavaScript vehicles, in real processes."""

import os
import socket
import subprocess

from scipy import stats

from cosim.results.result import load_result
from tests.processes import COSIM

GROUPS = {"built-in": slice(0, 10), "javascript": slice(10, 20)}


def run(scenario, out, *options, steps):
    command = [COSIM, "run", scenario, "--steps", str(steps), "--out", out, *options]
    subprocess.run(command, check=True, env=os.environ | {"COSIM_SECRET": "for this test"})
    return load_result(out)


def squared_errors_m2(result):
    rows = result.table("estimates").sort_by([("step", "ascending"), ("vehicle", "ascending")])
    return rows["error_m"].to_numpy().reshape(-1, 20) ** 2


def crosses_groups(result):
    packets = result.table("packets")
    return (packets["sender"].to_numpy() < 10) != (packets["receiver"].to_numpy() < 10)


def test_each_group_is_better_for_the_payloads_of_the_other(javascript, tmp_path):
    # Under another format's name, the groups cooperate within themselves only.
    source = (javascript / "agent.mjs").read_text("utf-8")
    (javascript / "apart.mjs").write_text(source.replace("cosim.position/1", "apart/1"), "utf-8")
    scenario = (javascript / "mixed.toml").read_text("utf-8")
    (javascript / "apart.toml").write_text(scenario.replace("agent.mjs", "apart.mjs"), "utf-8")
    mixed, apart = (
        run(javascript / f"{name}.toml", tmp_path / name, steps=300) for name in ("mixed", "apart")
    )
    assert crosses_groups(mixed).any()
    assert not crosses_groups(apart).any()

    with_m2, without_m2 = squared_errors_m2(mixed), squared_errors_m2(apart)
    (entry,) = mixed.summary["agents"].values()
    for name, vehicles in GROUPS.items():
        own_with_m2, own_without_m2 = with_m2[:, vehicles], without_m2[:, vehicles]
        print(
            f"{name}: RMSE {own_without_m2.mean() ** 0.5:.3f} -> {own_with_m2.mean() ** 0.5:.3f} m"
        )
        # Paired, in blocks of 2 s: an error is forgotten within about three steps.
        gain_m2 = (own_without_m2 - own_with_m2).reshape(-1, 10 * 10).mean(axis=1)
        assert stats.wilcoxon(gain_m2, alternative="greater").pvalue < 0.01
        assert entry["groups"][name]["missing_estimates"] == 0
        assert 0.9 <= entry["groups"][name]["coverage_95"] <= 0.99


def test_javascript_takes_an_open_seat_with_a_secret_file(javascript, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    access = {"COSIM_ADDRESS": f"tcp://127.0.0.1:{port}", "COSIM_SECRET_FILE": tmp_path / "secret"}
    agent = subprocess.Popen(["node", "agent.mjs"], cwd=javascript, env=os.environ | access)
    try:
        options = "--port", port, "--steps", "5", "--set", "world.vehicles=1"
        bridge = [COSIM, "bridge", *options, "--out", tmp_path / "out"]
        subprocess.run(bridge, check=True, env=os.environ | access)
        assert agent.wait() == 0
    finally:
        agent.kill()
    assert load_result(tmp_path / "out").table("estimates")["error_m"].to_numpy().max() < 10


def test_javascript_copes_with_the_urban_scenario_over_curve(javascript, tmp_path):
    scenario = (javascript / "mixed.toml").read_text("utf-8")
    (javascript / "urban.toml").write_text(scenario.replace("town02", "urban"), "utf-8")
    curve = "--set", f"server.curve_key_file={tmp_path / 'key'}"
    result = run(javascript / "urban.toml", tmp_path / "out", *curve, steps=60)
    (entry,) = result.summary["agents"].values()
    assert entry["groups"]["javascript"]["median_error_m"] < 4.7  # that of a raw fix
    assert entry["groups"]["javascript"]["coverage_95"] > 0.85
