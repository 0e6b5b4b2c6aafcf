"""Slips that would otherwise end in a figure with the wrong name, or in a traceback."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cosim import CosimError, load_result, make_scenario, run_batch
from cosim.batch import runner
from cosim.report.page import report_on
from cosim.results.idle_keys import idle_keys
from cosim.results.single import record_run
from cosim.simulator import Simulator
from cosim_agents.kalman.lone import KfGnss
from cosim_bridge.worlds import settings
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.settings import WorldSettings
from cosim_bridge.worlds.trace_files import write_trace
from cosim_protocol import Offer
from examples.python.agent import AlphaBeta
from tests.live.helper import Command

EXAMPLE = Path(__file__).parents[2] / "examples/python/agent.py"
SMALL = {"world.steps": 5, "world.vehicles": 3}


class Mute(AlphaBeta):
    def offer(self, round_index):
        return Offer(data=b"hello")


class Flat(KfGnss):
    def estimate(self):
        return replace(super().estimate(), covariance_m2=None)


def each_second(world):
    return replace(load_trace(WorldSettings(steps=5)), step_s=1.0)


def batch(out, agents="kf-gnss", runs=1, changes=None, **options):
    changes = SMALL | (changes or {})
    return run_batch(agents=agents, runs=runs, set=changes, out=out, report=False, **options)


def empty_street():
    trace = load_trace(WorldSettings(steps=10, vehicles=3))
    trace.position_m[:5] = np.nan
    return trace


def said_by(folder, *words):
    with Command(folder, *words) as command:
        output = command.finish()
    return command.returncode, output


@pytest.mark.parametrize(
    ("idle", "remedy"),
    [
        ({"links.share": 0.1}, {"links.policy": "random"}),
        ({"links.weights": "mine"}, {"links.policy": "mappo"}),
        ({"links.within_m": 5}, {"agent.name": str(EXAMPLE)}),
        ({"agent.weights": "mine"}, {"agent.name": "icp-mappo"}),
        ({"agent.lanes": "town.xodr"}, {"agent.name": "neural-icp"}),
        ({"channel.sidelink.power_dbm": 0}, {"channel.model": "sidelink"}),
        ({"sensors.gnss_common_share": 0.5}, {"sensors.gnss_drift_m": 3}),
        ({"world.town": "town10", "world.trace": "drive"}, {"world.trace": None}),
    ],
    ids=str,
)
def test_a_key_that_no_case_reads_is_named(idle, remedy):
    scenario = make_scenario(set={"agent.name": "icp-distributed"} | idle)
    (label,) = idle_keys([make_scenario(scenario, {"agent.name": "icp"}), scenario])
    assert next(iter(idle)).startswith(label.split()[1].rstrip(":"))
    assert idle_keys([scenario, make_scenario(scenario, remedy)]) == []


@pytest.mark.parametrize("name", ["town02", "town10", "urban"])
def test_no_built_in_scenario_has_an_idle_key(name):
    assert idle_keys([make_scenario(name)]) == []


def test_an_idle_sweep_says_so(tmp_path, capsys):
    batch(tmp_path, sweep={"links.share": [0.1, 0.5]})
    assert "kf-gnss: unused links.share: it needs links.policy=random" in capsys.readouterr().out


def test_a_batch_does_not_resume_under_other_code(tmp_path, monkeypatch):
    batch(tmp_path)
    monkeypatch.setattr(runner, "source_sha256", lambda: "edited")
    with pytest.raises(CosimError, match="own code has changed"):
        batch(tmp_path, runs=2)


def test_a_report_warns_of_unlike_sweeps_and_names_a_trace(tmp_path):
    write_trace(load_trace(WorldSettings(steps=5)), tmp_path / "Monday")
    sweep = {"channel.loss": [0, 0.5]}
    batch(tmp_path / "a", sweep=sweep)
    batch(tmp_path / "b", sweep=sweep, changes={"world.trace": tmp_path / "Monday"})
    document = report_on([tmp_path / "a", tmp_path / "b"])
    assert "did not meet the same" in document.notices[-1]
    assert document.title == "Positioning in town02, Monday"


@pytest.mark.parametrize(("agent", "remedy"), [(Mute, "payload_format"), (Flat, "covariance_m2")])
def test_a_half_written_agent_is_told_what_it_lacks(tmp_path, capsys, agent, remedy):
    with pytest.warns(UserWarning, match=remedy):
        batch(tmp_path, ["kf-gnss", agent])
    assert capsys.readouterr().out.count(f"PARTIAL RESULT: {__name__}:{agent.__name__} failed") == 1


def test_a_source_with_a_step_of_its_own_is_refused(monkeypatch):
    monkeypatch.setitem(settings.SOURCES, "slow", f"{__name__}:each_second")
    with pytest.raises(CosimError, match="steps of 1 s"):
        load_trace(WorldSettings(source="slow"))


def test_steps_without_a_vehicle_are_refused(tmp_path):
    write_trace(empty_street(), tmp_path / "late")
    with pytest.raises(CosimError, match="No vehicle is present"):
        batch(tmp_path / "out", changes={"world.trace": tmp_path / "late"})


def test_a_live_world_that_stays_empty_still_gives_a_result(tmp_path):
    trace, scenario = empty_street(), make_scenario(set={"agent.name": "kf-gnss"})
    trace.position_m[:] = np.nan
    simulator = Simulator(scenario, trace)
    result = record_run(tmp_path, simulator, KfGnss(scenario.briefing(), simulator.seats))
    assert result.agents["kf-gnss"]["median_error_m"] is None


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("run --agent icp --agent=kf-gnss", "takes one --agent"),
        ("batch --trace a --trace b", "--sweep world.trace"),
        ("run --agent icp-ego --set groups=[{name='a',agent='kf-gnss'}]", "none is left"),
        ("check-agent agent.py", "give: python agent.py"),
        ("check-agent -- python -c pass", "must call serve()"),
    ],
)
def test_a_mistaken_command_gets_its_remedy(tmp_path, words, remedy):
    status, output = said_by(tmp_path, *words.split())
    assert (status, remedy in output) == (1, True), output


def test_a_results_scenario_runs_again_from_another_folder(tmp_path):
    shutil.copy(EXAMPLE, tmp_path / "mine.py")
    options = ("--agent", "mine.py", "--steps", 5, "--set", "world.vehicles=2", "--run", 3)
    said_by(tmp_path, "run", *options, "--out", "first")
    hint = (tmp_path / "first/scenario.toml").read_text().splitlines()[0]
    said_by(tmp_path / "first", "run", "scenario.toml", *hint.split()[-2:], "--out", "../again")
    first, again = (load_result(tmp_path / name).table("estimates") for name in ("first", "again"))
    assert first["x_m"].equals(again["x_m"])
