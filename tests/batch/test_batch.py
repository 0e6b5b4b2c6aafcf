"""A batch gives the same figures however it is run, and the same as `cosim run`."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cosim
from cosim import CosimError, load_result, make_scenario, run_batch, run_cases
from cosim.results import provenance
from cosim.results.summary import NETWORK_OFF
from cosim.simulator import seats_for
from cosim.training.loop import Request, train
from cosim_agents import stored_weights
from cosim_agents.registry import AGENTS, POLICIES, built_in_agent
from tests.batch.helper import ENVIRONMENT, SMALL, assert_same, complete, rows
from tests.batch.plugins import Fix

LOSSY = SMALL | {"channel.loss": 0.2, "channel.delay_s": 0.1, "links.policy": "random"}
EXAMPLE = Path(__file__).parents[2] / "examples" / "python" / "agent.py"


def batch(out, agents=(), set=SMALL, runs=5, **options):
    return run_batch(agents=agents, set=set, runs=runs, out=out, report=False, **options)


def positions_m(result, runs=None):
    table = result.table("estimates", runs=runs)
    return np.column_stack([table["x_m"], table["y_m"]])


def test_the_command_compares_agents(tmp_path):
    agents = ("--agent", "kf-gnss", "--agent", "icp")
    status, output = complete(
        "batch", *agents, "--runs", 3, "--seed", 7, "--out", "o", cwd=tmp_path
    )
    assert status == 0, output
    assert "\x1b" not in output
    assert "6/6 runs" in output
    summary = json.loads((tmp_path / "o" / "summary.json").read_text())
    assert list(summary["agents"]) == ["kf-gnss", "icp"]
    lone, central = summary["agents"].values()
    assert (lone["runs"], lone["seed"], lone["bytes_sent"], central["bytes_sent"]) == (
        3,
        7,
        0,
        None,
    )
    assert summary["cosim_version"] == provenance.VERSION
    gain = summary["differences"][0]
    assert (gain["a"], gain["b"], gain["metric"]) == ("icp", "kf-gnss", "median_error_m")
    assert gain["low"] < gain["difference"] < gain["high"] < 0
    assert (tmp_path / "o" / "report.html").exists()


@pytest.mark.parametrize(
    ("source", "agent", "run"),
    [("town02", "icp", 0), ("town02", "icp-ego", 3), ("urban", "icp-distributed", 3)],
)
def test_a_run_equals_the_live_one(tmp_path, source, agent, run):
    arguments = ("run", source, "--agent", agent, "--run", run, "--out", "live")
    status, output = complete(*arguments, settings=LOSSY, cwd=tmp_path)
    assert status == 0, output
    live, batched = (
        load_result(tmp_path / "live"),
        batch(tmp_path / "b", agent, LOSSY, scenario=source),
    )
    np.testing.assert_allclose(positions_m(batched, [run]), positions_m(live), rtol=0, atol=1e-6)
    assert rows(batched.table("packets", runs=[run])) == rows(live.table("packets"))
    assert bool(live.table("packets")) == (agent == "icp-distributed")


def test_a_networks_run_has_the_live_ones_median(tmp_path):
    status, output = complete("run", "--agent", "icp-mappo", "--out", "live", cwd=tmp_path)
    assert status == 0, output
    [live] = load_result(tmp_path / "live").runs["median_error_m"].to_pylist()
    batched = batch(tmp_path / "batch", "icp-mappo", runs=2, workers=1)
    assert batched.runs["median_error_m"][0].as_py() == pytest.approx(live, rel=0.01)


def test_the_number_of_workers_changes_nothing(tmp_path):
    one, two = (
        batch(tmp_path / str(n), ["icp", "icp-distributed"], LOSSY, workers=n) for n in (1, 2)
    )
    assert_same(one, two)


def test_zeromq_changes_nothing(tmp_path):
    here, wired = (
        batch(
            tmp_path / str(wire),
            ["icp-distributed", str(EXAMPLE)],
            LOSSY,
            2,
            zeromq=wire,
            workers=1,
        )
        for wire in (False, True)
    )
    np.testing.assert_allclose(positions_m(wired), positions_m(here), rtol=0, atol=1e-6)
    for name in here.agents:
        assert wired.agents[name]["fates"] == here.agents[name]["fates"]


def test_one_connection_serves_run_after_run_of_a_command(tmp_path):
    (script := tmp_path / "mine.py").write_text(
        "import os, pathlib, runpy\n"
        "pathlib.Path(f'started-{os.getpid()}').touch()\n"
        f"runpy.run_path({str(EXAMPLE)!r}, run_name='__main__')\n"
    )
    outside = {"name": "outside", "vehicles": 2, "command": [sys.executable, script.name]}
    settings = SMALL | {"agent.name": "icp-ego", "groups": [outside | {"folder": tmp_path}]}
    result = batch(tmp_path / "out", (), settings, 3, sweep={"seed": [1, 2]}, workers=1)
    assert len(list(tmp_path.glob("started-*"))) == 2
    entry = result.agents["mixed seed=2"]
    counts = {
        name: (each["vehicles"], each["vehicle_steps"]) for name, each in entry["groups"].items()
    }
    assert counts == {"outside": (2, 120), "rest": (6, 360)}
    assert entry["missing_estimates"] == 0
    assert entry["inputs"] == {"agent:outside": hashlib.sha256(script.read_bytes()).hexdigest()}


def test_a_plug_in_that_changed_is_not_mixed_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for agent in ("mine.py", "mine:Mine"):
        source = "from tests.batch.plugins import Fix\nclass Mine(Fix): pass\n"
        Path("mine.py").write_text(source)
        batch(tmp_path / agent[-2:], agent, runs=1)
        Path("mine.py").write_text(source + "# changed\n")
        with pytest.raises(CosimError, match=r"inputs has changed \(agent\)"):
            batch(tmp_path / agent[-2:], agent, runs=2)


def test_a_script_with_its_own_class_works_under_spawn(tmp_path):
    (tmp_path / "study.py").write_text(
        "import multiprocessing, cosim\n"
        "from tests.batch.plugins import Fix\n"
        "class Mine(Fix): pass\n"
        "if __name__ == '__main__':\n"
        "    multiprocessing.set_start_method('spawn')\n"
        f"    cosim.run_batch(agents=[Mine], set={SMALL}, runs=3, out='là bas', report=False)\n"
    )
    subprocess.run([sys.executable, "study.py"], cwd=tmp_path, env=ENVIRONMENT, check=True)
    forked = batch(tmp_path / "forked", Fix, runs=3)
    np.testing.assert_array_equal(
        positions_m(load_result(tmp_path / "là bas")), positions_m(forked)
    )


def test_a_sweep_pairs_cases_that_differ_in_one_thing(tmp_path):
    sweep = {"sensors.gnss_noise_m": [1, 3]}
    result = batch(tmp_path, [Fix, "kf-gnss"], sweep=sweep, runs=2)
    metrics = result.metrics.to_pydict()
    assert metrics["sensors.gnss_noise_m"] == [1, 1, 3, 3]
    # The same draws, three times as large.
    assert metrics["rmse_m"][2] == pytest.approx(3 * metrics["rmse_m"][0])
    place = {name: index for index, name in enumerate(result.agents)}
    pairs = {(place[each["a"]], place[each["b"]]) for each in result.summary["differences"]}
    assert pairs == {(1, 0), (2, 0), (3, 1), (3, 2)}


def test_named_cases_may_vary_the_traffic_and_drop_the_ledger(tmp_path):
    fixed = make_scenario(set=SMALL | {"agent.name": "icp-distributed"})
    varied = make_scenario(fixed, {"batch.vary_traffic": True, "batch.keep_packets": False})
    result = run_cases({"fixed": fixed, "../<b>": varied}, runs=2, out=tmp_path, report=False)
    medians = result.runs["median_error_m"].to_pylist()
    assert medians[0] == pytest.approx(medians[2])
    first, second = (result.table("truth", "../<b>", [run])["x_m"] for run in (0, 1))
    assert first == result.table("truth", "fixed")["x_m"] != second
    assert result.agents["../<b>"]["packets_sent"] > 0
    with pytest.raises(CosimError, match="keep_packets"):
        result.table("packets", "../<b>")


def test_the_recorded_hashes_are_those_of_the_weights_in_use(monkeypatch):
    def safe_open(path, *arguments, real=stored_weights.safe_open):
        opened.add(hashlib.sha256(path.read_bytes()).hexdigest())
        return real(path, *arguments)

    opened, recorded = set(), set()
    monkeypatch.setattr(stored_weights, "safe_open", safe_open)
    cases = [{"agent.name": agent} for agent in AGENTS]
    cases += [{"agent.name": "icp-distributed", "links.policy": policy} for policy in POLICIES]
    for changes in cases:
        scenario = make_scenario(set=changes)
        opened.clear()
        built_in_agent(scenario.agent.name)(scenario.briefing(), seats_for(0, [0], 2))
        hashes = set(provenance.describe("", scenario).weights.values())
        assert opened <= hashes, changes  # a loader may have cached its file
        recorded |= hashes
    shipped = stored_weights.SHIPPED.glob("*.safetensors")
    assert recorded == {hashlib.sha256(path.read_bytes()).hexdigest() for path in shipped}


@pytest.mark.parametrize(("agent", "labelled"), [("neural-icp", True), ("icp", False)])
def test_only_an_agent_that_reads_the_lanes_has_their_label(tmp_path, agent, labelled):
    scenario = make_scenario(set={"agent.name": agent, "agent.lanes": tmp_path / "town.xodr"})
    assert provenance.describe("", scenario).lane_prior == labelled


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agents": "ipc"}, "did you mean 'icp'"),
        ({"agents": "nowhere:Agent"}, "cannot be loaded"),
        ({"agents": "icp", "set": {"groups": [{"name": "a", "agent": "kf-gnss"}]}}, "none is left"),
        ({"runs": 0}, "from 1 to"),
        ({"workers": 0}, "at least one worker"),
        ({"set": {"world.trace": "nowhere"}}, "nowhere"),
        ({"set": {"world.trace": ".", "batch.vary_traffic": True}}, "one traffic only"),
        ({"set": {"groups": [{"name": "a", "open": True}]}, "workers": 2}, "single server"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(tmp_path, options, message):
    with pytest.raises(CosimError, match=message):
        batch(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_package_imports_nothing_heavy_until_it_is_used():
    check = "import sys, cosim; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
    assert all(hasattr(cosim, name) for name in cosim.__all__)


def test_a_result_says_where_a_network_was_left_out(tmp_path):
    agents, sweep = ["neural-icp", "icp-mappo", "icp"], {"sensors.gnss_noise_m": [0.02, 2]}
    result = run_batch(agents=agents, runs=1, sweep=sweep, set=SMALL, out=tmp_path)
    labelled = [name for name, entry in result.agents.items() if NETWORK_OFF in entry["labels"]]
    assert labelled == [f"{agent} sensors.gnss_noise_m=0.02" for agent in agents[:2]]
    assert "network off" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("agent", ["neural-icp", "icp-mappo"])
def test_a_network_is_used_near_the_noise_of_its_own_training(tmp_path, agent):
    (tmp_path / "rtk.toml").write_text("sensors.gnss_noise_m = 0.02")
    keys = (
        "episodes=1",
        "episode.steps=10",
        "episode.towns=1",
        f"episode.scenario={tmp_path}/rtk.toml",
    )
    weights = train(Request(agent, assignments=keys), tmp_path / "weights")

    def is_left_out(noise_m):
        changes = {"agent.name": agent, "agent.weights": weights, "sensors.gnss_noise_m": noise_m}
        return bool(provenance.describe("", make_scenario(set=changes)).uncorrected)

    assert (is_left_out(0.02), is_left_out(2)) == (False, True)
