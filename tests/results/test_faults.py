"""What is left of a live run that goes wrong, and of a result that is damaged later."""

import errno
import gc
import json
import signal

import pytest

from cosim.results import part, recorder
from cosim.results.result import load_result
from cosim.results.rows import Step
from cosim.results.single import record_run
from cosim.scenario_files import load_scenario
from cosim.simulator import Simulator
from cosim_protocol.errors import CosimError
from tests.results.helper import Chatty, scenario_with, small_trace

LATE = scenario_with({"channel.delay_s": 0.5, "channel.loss": 0.2, "agent.name": "a"})


@pytest.fixture(autouse=True)
def short_blocks(monkeypatch):
    monkeypatch.setattr(recorder, "BLOCK_STEPS", 5)


def run(folder, at_step=None, happens=None, trace=None):
    class Unlucky(Chatty):
        def estimate(self):
            if self.seen.step == at_step:
                happens()
            self.ages.clear()
            return super().estimate()

    simulator = Simulator(LATE, trace or small_trace())
    return record_run(folder, simulator, Unlucky(LATE.briefing(), simulator.seats))


def fail():
    raise CosimError("The agent of vehicle 3 crashed")


def interrupt():
    signal.raise_signal(signal.SIGINT)


def test_a_whole_run_has_every_promised_file(tmp_path, capsys):
    run(tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["format"], summary["partial"], list(summary["agents"])) == (1, False, ["a"])
    assert load_scenario(tmp_path / "scenario.toml") == LATE
    assert (tmp_path / "report.html").stat().st_size > 0
    assert f"{summary['agents']['a']['median_error_m']:.3f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("happens", "raised", "problem"),
    [(fail, CosimError, "vehicle 3 crashed"), (interrupt, KeyboardInterrupt, "Interrupted")],
)
def test_a_fault_leaves_a_partial_result(tmp_path, capsys, happens, raised, problem):
    with pytest.raises(raised):
        run(tmp_path, 17, happens)
    result = load_result(tmp_path)
    entry, ledger = result.agents["a"], result.table("packets")
    assert (result.partial, entry["partial"], entry["steps"]) == (True, True, 17)
    assert problem in result.summary["problems"][0]
    assert "PARTIAL" in capsys.readouterr().out
    assert entry["packets_in_flight"] > 0
    assert max(ledger["step"].to_pylist()) == 16
    ends = ("delivered", "lost", "in_flight")
    assert len(ledger) == entry["packets_offered"] == sum(entry[f"packets_{end}"] for end in ends)


def test_a_fault_before_the_first_step_leaves_an_empty_partial_result(tmp_path):
    with pytest.raises(CosimError, match="crashed"):
        run(tmp_path, 0, fail)
    result = load_result(tmp_path)
    assert (result.partial, result.agents, len(result.table("estimates"))) == (True, {}, 0)


def test_ctrl_c_while_writing_loses_no_step(tmp_path, monkeypatch):
    def write_table(path, table, write=part.write_table):
        if path.name == "estimates-0000005.parquet":
            interrupt()
        write(path, table)

    monkeypatch.setattr(part, "write_table", write_table)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path)
    assert sorted(set(load_result(tmp_path).table("estimates")["step"].to_pylist())) == [*range(11)]


def test_a_full_disk_keeps_the_blocks_written_before(tmp_path, monkeypatch):
    def write_part_of_it(table, file, **_):
        file.write(b"PAR1")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(CosimError, match=r"No space left.*is kept"):
        run(tmp_path, 12, lambda: patch.setattr("pyarrow.parquet.write_table", write_part_of_it))
    result = load_result(tmp_path)
    assert (result.partial, result.agents["a"]["steps"]) == (True, 10)
    assert not list(tmp_path.rglob(".*parquet*"))


def test_a_run_can_be_read_while_it_goes_on_or_after_a_kill(tmp_path):
    seen = []
    run(tmp_path, 22, lambda: seen.append(load_result(tmp_path)))
    assert (seen[0].partial, seen[0].agents["a"]["steps"]) == (True, 20)


@pytest.mark.parametrize(
    "name", ["summary.json", "manifest.json", "runs.parquet", "part.json", "truth-0000005.parquet"]
)
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_cut_off_file_is_named(tmp_path, name, kept):
    run(tmp_path)
    [path] = tmp_path.rglob(name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(CosimError, match=f"{name} is missing, cut off or damaged"):
        load_result(tmp_path).replay("a")


def test_other_folders_are_refused(tmp_path):
    with pytest.raises(CosimError, match="is not a result"):
        load_result(tmp_path)
    (tmp_path / "manifest.json").write_text('{"format": 2}')
    with pytest.raises(CosimError, match="later cosim"):
        load_result(tmp_path)


def test_the_recorder_holds_no_more_than_a_block_of_steps(tmp_path):
    def held():
        return sum(type(each) is Step for each in gc.get_objects())

    gc.collect()
    before, counts = held(), []
    run(tmp_path, 98, lambda: counts.append(held()), small_trace(100))
    assert 1 <= counts[0] - before <= 6
