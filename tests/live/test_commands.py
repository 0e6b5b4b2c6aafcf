"""`cosim run`, `bridge` and `agent`, as a user starts and stops them."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cosim import load_result
from tests.live.helper import Command, plugin
from tests.processes import wait_until

EXAMPLE = Path(__file__).parents[2] / "examples/python/agent.py"
SMALL = ("--steps", 10, "--set", "world.vehicles=4", "--out", "out")
MIXED = """
[[groups]]
name = "launched"
vehicles = 1
command = "python 'my agent.py'"

[[groups]]
name = "plug-in"
vehicles = 1
agent = "my agent.py"
"""


def hanging(folder):
    """The options of a run whose vehicle 1 hangs in step 3, and a wait for its process id."""
    sign = folder / "sign"
    options = ("--set", "agent.options.trouble=hang", "--set", f"agent.options.sign={sign}")
    return options, lambda: int(wait_until(lambda: sign.exists() and sign.read_text(), "step 3"))


def address_of(bridge):
    return bridge.line_with("COSIM_ADDRESS=").split("=")[1].strip()


def test_the_default_run_is_neural_icp_in_twenty_processes(tmp_path):
    with Command(tmp_path, "run", "--steps", 60) as run:
        run.line_with("0/60")
        run.send_signal(signal.SIGSTOP)
        assert len(run.family()) == 1 + 1 + 20  # the bridge, and the agents' parent
        run.send_signal(signal.SIGCONT)
        assert "neural-icp" in run.finish()
    assert run.returncode == 0
    (folder,) = (tmp_path / "results").iterdir()
    entry = load_result(folder).agents["neural-icp"]
    assert (entry["steps"], entry["missing_estimates"], entry["partial"]) == (60, 0, False)
    assert entry["bytes_sent"] > 0
    assert (folder / "report.html").exists()


def test_a_scenarios_agents_are_found_beside_it(tmp_path):
    (folder := tmp_path / "mes scénarios").mkdir()
    (folder / "mixed.toml").write_text(MIXED)
    shutil.copy(EXAMPLE, folder / "my agent.py")
    with Command(tmp_path, "run", folder / "mixed.toml", "--agent", "kf-gnss", *SMALL) as run:
        output = run.finish()
    assert run.returncode == 0, output
    groups = load_result(tmp_path / "out").agents["mixed"]["groups"]
    steps = {name: group["vehicle_steps"] for name, group in groups.items()}
    assert steps == {"launched": 10, "plug-in": 10, "rest": 20}


def test_the_halves_make_a_run_and_the_secret_stays_out_of_it(tmp_path):
    secret = {"COSIM_SECRET": "open sesame"}
    groups = ("--set", "groups=[{name='mine', vehicles=1, open=true}]", "--agent", "kf-gnss")
    with Command(tmp_path, "bridge", *groups, *SMALL, **secret) as bridge:
        address = address_of(bridge)
        with Command(tmp_path, "agent", "--connect", address) as denied:
            assert "secret is missing" in denied.finish()
        with Command(tmp_path, "agent", "--connect", address, **secret) as agents:
            assert "3 seats with kf-gnss" in agents.line_with("Taking")
            variables = os.environ | secret | {"COSIM_ADDRESS": address}
            subprocess.run([sys.executable, EXAMPLE], env=variables, check=True)
            output = agents.finish() + bridge.finish()
    assert (denied.returncode, agents.returncode, bridge.returncode) == (1, 0, 0), output
    entry = load_result(tmp_path / "out").agents["mixed"]
    assert entry["missing_estimates"] == 0
    assert "mine is driven by AlphaBeta" in " ".join(entry["labels"])
    stored = [path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert b"sesame" not in b"".join(stored) + output.encode()


def test_a_bridges_result_names_the_agent_that_connected(tmp_path):
    with (
        Command(tmp_path, "bridge", *SMALL) as bridge,
        Command(tmp_path, "agent", "--agent", "icp", COSIM_ADDRESS=address_of(bridge)) as agents,
    ):
        output = agents.finish() + bridge.finish()
    assert (agents.returncode, bridge.returncode) == (0, 0), output
    entry = load_result(tmp_path / "out").agents["icp"]
    assert (entry["centralised"], entry["bytes_sent"], entry["weights"]) == (True, None, {})


@pytest.mark.parametrize(
    ("victim", "number", "words"),
    [
        ("bridge", signal.SIGINT, "Interrupted"),
        ("bridge", signal.SIGTERM, "Interrupted"),
        ("agent", signal.SIGKILL, "vehicle 1 ended: its process was killed by signal 9"),
        ("parent", signal.SIGKILL, "parent process ended"),
    ],
)
def test_a_run_that_is_cut_short_leaves_a_partial_result_and_no_process(
    victim, number, words, tmp_path
):
    options, agent_id = hanging(tmp_path)
    with Command(tmp_path, "run", "--agent", plugin("Troubled"), *options, *SMALL) as run:
        ids = {"agent": agent_id(), "bridge": run.pid}
        (ids["parent"],) = (each.pid for each in run.family() if each.ppid() == run.pid)
        os.kill(ids[victim], number)
        run.finish()
    assert run.returncode != 0
    result = load_result(tmp_path / "out")
    assert result.partial
    assert words in result.summary["problems"][0]
    assert len(result.table("estimates")) == 3 * 4


def test_killing_the_bridge_leaves_no_process_not_even_a_deaf_commands_child(tmp_path):
    deaf = "groups=[{name='deaf', vehicles=1, command=['sh', '-c', 'sleep 600 & touch up; wait']}]"
    with Command(tmp_path, "run", "--agent", plugin("Echo"), "--set", deaf, *SMALL) as run:
        wait_until(lambda: (tmp_path / "up").exists() and len(run.family()) == 7, "all to start")
        run.kill()
        run.finish()


def test_agents_whose_bridge_is_killed_exit(tmp_path):
    options, agent_id = hanging(tmp_path)
    with (
        Command(tmp_path, "bridge", *options, *SMALL) as bridge,
        Command(
            tmp_path, "agent", "--agent", plugin("Troubled"), "--connect", address_of(bridge)
        ) as agents,
    ):
        agent_id()
        bridge.kill()
        assert "has gone" in agents.finish()
    assert agents.returncode == 1


def test_a_wrong_agent_is_refused_and_nothing_is_left(tmp_path):
    with Command(tmp_path, "run", "--agent", "icp-mapo", *SMALL) as run:
        assert "did you mean 'icp-mappo'" in run.finish()
    assert run.returncode == 1
    assert not list(tmp_path.iterdir())
