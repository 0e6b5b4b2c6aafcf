"""Every command on a full disk, in a folder that it cannot use, and under Ctrl-C."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import cosim
from tests.live.helper import Command
from tests.processes import COSIM, on_small_disk, wait_until

EXAMPLE = Path(__file__).parents[2] / "examples/python/agent.py"
RESULT = Path(__file__).parents[1] / "samples/result"
RANDOM_PLAY = "reproduce makf-sr --task simple --method random --seeds 2"
WRITERS = [
    "run --agent kf-gnss --steps 5 --set world.vehicles=2",
    "batch --agent kf-gnss --steps 5 --runs 2",
    "traffic --steps 50",
    "train makf-sr --set episodes=1 --set episode.steps=5 --set agents=['icp-distributed']",
    "report RESULT",
    "reproduce --figure 5",
    RANDOM_PLAY,
]


def words_of(line):
    return [{"RESULT": RESULT, "EXAMPLE": EXAMPLE}.get(word, word) for word in line.split()]


def on_a_disk(size, folder, line):
    """The command's last line of errors."""
    command = [*on_small_disk(size), COSIM, *words_of(line), "--out", "disk/out"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr.splitlines()[-1]


@pytest.mark.parametrize("line", WRITERS)
def test_a_full_disk_is_named_with_a_remedy(line, tmp_path):
    error = on_a_disk("4k", tmp_path, line)
    assert "No space left on device" in error
    assert "another --out" in error or "Make room" in error
    assert {path.name for path in (tmp_path / "kept").rglob(".*")} <= {".lock"}


def test_a_live_run_that_fills_the_disk_keeps_its_first_steps(tmp_path):
    assert "is kept" in on_a_disk("250k", tmp_path, "run --agent kf-gnss --set world.vehicles=4")
    kept = cosim.load_result(tmp_path / "kept/out")
    steps = kept.agents["kf-gnss"]["steps"]
    assert kept.partial
    assert 500 <= steps < 1500
    settings = {"world.vehicles": 4, "world.steps": steps}
    whole = cosim.run_batch(agents="kf-gnss", runs=1, set=settings, out=tmp_path / "whole")
    assert kept.table("estimates")["x_m"].equals(whole.table("estimates")["x_m"])


@pytest.mark.parametrize("line", [*WRITERS, "record"])
def test_a_folder_that_cannot_be_made_is_refused(line, tmp_path):
    (tmp_path / "thesis").write_text("mine")
    with Command(tmp_path, *words_of(line), "--out", "thesis/out") as command:
        assert "Cannot write to thesis" in command.finish()
    assert (command.returncode, (tmp_path / "thesis").read_text()) == (1, "mine")


@pytest.mark.parametrize(
    ("line", "sign"),
    [
        ("bridge", "Waiting for agents"),
        ("agent --connect CLOSED", "Connecting"),
        ("check-agent -- python EXAMPLE", "ok"),
        ("train", "0/160"),
        ("report RESULT --out out --export out --format pdf", "Report:"),
        ("reproduce", "Batch: 0/"),
        ("reproduce price-change --agent icp-distributed", "Training"),
        ("reproduce makf-sr", "0/55"),
    ],
)
def test_ctrl_c_ends_a_command_and_all_its_processes(line, sign, tmp_path):
    """Runs, batches and recordings have such tests of their own."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        line = line.replace("CLOSED", f"127.0.0.1:{closed.getsockname()[1]}")
        with Command(tmp_path, *words_of(line)) as command:
            command.line_with(sign)
            command.send_signal(signal.SIGINT)
            assert command.finish().endswith("Interrupted.\n")
    assert command.returncode == 130


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=str)
def test_traffic_that_is_cut_short_leaves_no_trace_and_no_sumo(number, tmp_path):
    def sumo():
        return [process for process in command.family() if process.ppid() == command.pid]

    line = ("traffic", "--vehicles", 200, "--steps", 50_000, "--out", "out")
    with Command(tmp_path, *line, TMPDIR=str(tmp_path)) as command:
        wait_until(lambda: list(tmp_path.glob("*/trips.xml")) and sumo(), "routing", command)
        command.send_signal(number)
        command.finish()
    assert not (tmp_path / "out").exists()
    assert not list(tmp_path.iterdir()) or number == signal.SIGKILL


@pytest.mark.parametrize(
    "library",
    [
        "class Held:\n  def __del__(self): ctrl_c()\nHeld()",
        "try: ctrl_c()\nexcept KeyboardInterrupt: raise ImportError('half loaded')",
    ],
    ids=["in a finaliser", "recast"],
)
def test_no_library_swallows_ctrl_c(library):
    script = f"""
import signal, time
from cosim import cli

def ctrl_c():
    signal.raise_signal(signal.SIGINT)

def command():
    exec({library!r}, globals())
    for _ in range(6000):
        time.sleep(0.01)

cli.application = lambda: command
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")


def test_an_experiment_finds_its_folder_again(tmp_path):
    def trials():
        with Command(tmp_path, *RANDOM_PLAY.split(), "--format", "png") as command:
            output = command.finish()
        assert command.returncode == 0, output
        return {path: path.read_bytes() for path in tmp_path.glob("results/*/trials/*")}

    first = trials()
    assert len(first) == 1
    assert trials() == first  # a trial holds its own CPU time, so it did not run again
    assert list(tmp_path.glob("results/*/figures/*.png"))


def test_a_huge_trace_is_refused_unread(tmp_path):
    (tmp_path / "poles.csv").write_text("pole,x_m,y_m\n")
    (tmp_path / "vehicles.csv").touch()
    os.truncate(tmp_path / "vehicles.csv", 10**11)
    with pytest.raises(cosim.CosimError, match="larger than 8 GB"):
        cosim.run_batch(agents="kf-gnss", set={"world.trace": tmp_path}, out=tmp_path / "out")
