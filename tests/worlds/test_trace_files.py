import resource
import signal
import subprocess
import sys

import numpy as np
import pytest

from cosim_bridge.worlds.base import Scene
from cosim_bridge.worlds.trace import Trace
from cosim_bridge.worlds.trace_files import TraceWriter, write_trace
from cosim_bridge.worlds.trace_reader import read_trace
from cosim_protocol.errors import CosimError

MOTION = ("position_m", "velocity_mps", "yaw_deg", "size_m")


def random_trace(seed, step_s=0.2, absent=0.4, poles=12):
    rng = np.random.default_rng(seed)
    states = rng.uniform(1, 200, (30, 12, 7))
    states[..., :2] *= step_s / 4  # at speeds that cars can reach
    states[rng.random((30, 12)) < absent] = np.nan
    if absent:
        states[[0, 1, 15, 28, 29]] = states[:, [3, 11]] = np.nan
    scene = Scene(rng.normal(size=(poles, 2)), list(rng.normal(size=(poles, 3, 2))))
    return Trace(scene, step_s, states[..., :2], states[..., 2:4], states[..., 4], states[..., 5:])


@pytest.mark.parametrize("step_s", [0.01, 1 / 30, 0.2, 10])
@pytest.mark.parametrize(("absent", "poles"), [(0, 0), (0.4, 12), (0.8, 1)])
def test_a_written_trace_reads_back_bit_for_bit(tmp_path, step_s, absent, poles):
    trace = random_trace(1, step_s, absent, poles)
    write_trace(trace, tmp_path / "é b")
    again = read_trace(tmp_path / "é b", step_s)
    for name in MOTION:
        np.testing.assert_array_equal(getattr(again, name), getattr(trace, name), strict=True)
    np.testing.assert_array_equal(again.scene.poles_m, trace.scene.poles_m, strict=True)
    np.testing.assert_array_equal(again.scene.buildings_m, trace.scene.buildings_m)


def test_the_folder_is_readable_after_every_frame(tmp_path):
    trace = random_trace(2)
    with TraceWriter(tmp_path, trace.scene, 0.2) as writer:
        for steps, frame in enumerate(trace.frames(), 1):
            writer.add(frame)
            if steps > 2:
                so_far = read_trace(tmp_path, 0.2)
                np.testing.assert_array_equal(so_far.position_m, trace.position_m[:steps])


def test_a_full_disk_leaves_whole_frames(tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    trace = random_trace(3, absent=0)
    write_trace(trace, tmp_path / "whole")
    copy = (
        "from pathlib import Path; from cosim_bridge.worlds.trace_files import *\n"
        "from cosim_bridge.worlds.trace_reader import read_trace\n"
        "trace = read_trace(Path('whole'), 0.2)\n"
        "with TraceWriter(Path('cut'), trace.scene, 0.2) as writer:\n"
        "    for frame in trace.frames(): writer.add(frame)"
    )
    command = [sys.executable, "-B", "-c", copy]
    result = subprocess.run(command, cwd=tmp_path, preexec_fn=small_disk, capture_output=True)
    assert b"OSError" in result.stderr
    cut = read_trace(tmp_path / "cut", 0.2)
    assert 0 < cut.steps < trace.steps
    np.testing.assert_array_equal(cut.size_m, trace.size_m[: cut.steps])


def test_a_writer_that_got_no_frame_leaves_no_trace(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with TraceWriter(tmp_path, random_trace(2).scene, 0.2):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_trace_is_never_overwritten(tmp_path):
    write_trace(random_trace(4), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(CosimError, match="already holds a trace"):
        write_trace(random_trace(5), tmp_path)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
