"""Each way in which a server or the client library is known to fail."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from cosim_bridge.worlds.base import DEFAULT_SIZE_M
from tests.carla_world.checks import assert_motion_agrees, assert_on_the_ring, recorded, recording
from tests.carla_world.lab import Lab, finish, only_error, succeeded, wait_for_rows
from tests.processes import COSIM, on_small_disk, wait_until

pytestmark = pytest.mark.carla
IMPATIENT = {"timeout_s": 2}
OCCUPY_PORT_8000 = (
    "import socket; s = socket.create_server(('', 8000)); print(flush=True); s.accept()"
)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """One recording that meets every fault which it should survive."""
    with closing(Lab(tmp_path_factory.mktemp("awkward"))) as lab:
        lab.start(sys.executable, "-c", OCCUPY_PORT_8000).stdout.readline()
        process = lab.start_cosim(*recording(30))
        assert "connecting" in process.stderr.readline()
        faults = "booting", "left-synchronous", "blocked-spawns", "flat-boxes", "lose-vehicle"
        lab.standin(*faults, after=80, version="294096eb1-dirty")
        done = finish(process)
        yield lab, done


class TestSurvived:
    def test_a_late_and_slow_server_a_busy_port_and_blocked_spawn_points(self, awkward):
        lab, done = awkward
        succeeded(done)
        assert np.isfinite(recorded(lab).position_m[0]).all()
        assert recorded(lab).position_m.shape == (30, 20, 2)

    def test_a_server_left_synchronous_stays_so(self, awkward):
        state = awkward[0].server_state()
        assert (state["synchronous_mode"], state["fixed_delta_seconds"]) == (True, None)
        assert state["vehicles"] == 0

    def test_a_box_of_no_width_gets_the_default(self, awkward):
        assert (recorded(awkward[0]).size_m[0, :, 1] == DEFAULT_SIZE_M[1]).all()

    def test_a_removed_vehicle_leaves_the_run(self, awkward):
        lab, done = awkward
        present = np.isfinite(recorded(lab).position_m[..., 0])
        assert present[:, 0].tolist() == [True] * 9 + [False] * 21
        assert present[:, 1:].all()
        assert "vehicle 0 was removed, and leaves the run at step 9" in done.stderr
        assert_on_the_ring(recorded(lab))


def test_traffic_manager_removes_a_stuck_vehicle(lab):
    lab.standin("stuck-vehicle")
    succeeded(lab.cosim(*recording(50, carla={"warm_up_s": 4}, world={"vehicles": 1})))
    position_m = recorded(lab).position_m[:, 0]
    present = np.isfinite(position_m[:, 0])
    assert present[0]
    assert not present[-1]
    assert (position_m[present] == position_m[0]).all()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("silent", "the port is open, but no CARLA answers"),
        ("silent-stream", "no frame arrives"),
        ("remapped-stream", "do not remap it"),
        ("wrong-payload", "client library crashed with SIGSEGV while connecting"),
        ("crash-on-load", "went away while loading Town02"),
        ("no-objects", "neither poles nor buildings"),
    ],
)
def test_a_server_that_never_gets_going(lab, fault, message):
    lab.standin(fault)
    carla = {"connect_timeout_s": 1} if fault.startswith(("silent", "remapped")) else {}
    assert message in only_error(lab.cosim(*recording(5, carla=carla)))


def test_another_version_is_refused_before_anything_else_is_asked(lab):
    lab.standin(version="0.9.15")
    assert "is version 0.9.15, but the client library is 0.9.16" in only_error(
        lab.cosim(*recording(5))
    )
    assert {line.split()[1] for line in lab.calls.read_text().splitlines()} == {"version"}
    succeeded(lab.cosim(*recording(2, carla={"check_version": False})))


@pytest.mark.parametrize(
    ("fault", "message"),
    [("hang", "stopped answering while driving"), ("crash", "went away while driving")],
)
def test_a_server_lost_in_mid_run_leaves_the_steps_so_far(lab, fault, message):
    lab.standin(fault, after=60)
    assert message in only_error(lab.cosim(*recording(100, carla=IMPATIENT)))
    assert recorded(lab).steps == 9


def test_a_full_disk_leaves_the_steps_so_far_and_a_clean_server(lab):
    lab.standin()
    before = lab.server_state()
    arguments = *recording(1000, out="disk/trace"), "--carla", lab.address
    done = finish(lab.start(*on_small_disk("64k"), COSIM, *arguments))
    assert "No space left on device. Make room" in only_error(done)
    trace = recorded(lab, "kept/trace")
    assert f"Saved {trace.steps} of 1000 steps" in done.stdout
    assert np.isfinite(trace.position_m).all()
    assert lab.server_state() == before


def test_a_disk_without_room_leaves_nothing_to_block_the_next_try(lab):
    lab.standin()
    arguments = *recording(10, out="disk/trace"), "--carla", lab.address
    assert "No space left" in only_error(finish(lab.start(*on_small_disk("4k"), COSIM, *arguments)))
    succeeded(lab.cosim(*recording(10, out="kept/trace")))


def test_an_abort_on_traffic_managers_thread_is_cleaned_up(lab):
    lab.standin("failing-call", after=60)
    before = lab.server_state()
    message = only_error(lab.cosim(*recording(100)))
    assert "crashed with SIGABRT" in message
    assert "unable to find weather" in message
    assert recorded(lab).steps == 9
    assert lab.server_state() == before


@pytest.fixture(scope="module")
def lost_wakeups(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "lost_wakeups.so"
    source = Path(__file__).with_name("lost_wakeups.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return str(library)


def test_a_stuck_traffic_manager_is_replaced_without_losing_a_step(lab, lost_wakeups):
    lab.standin("lose-vehicle", after=60)
    before = lab.server_state()
    done = succeeded(lab.cosim(*recording(65, carla={"timeout_s": 4}), LD_PRELOAD=lost_wakeups))
    assert done.stderr.count("Traffic Manager is stuck") >= 2
    trace = recorded(lab)
    assert np.isfinite(trace.yaw_deg[-1]).tolist() == [False] + [True] * 19
    assert trace.steps == 65
    assert_on_the_ring(trace)
    assert_motion_agrees(trace)
    assert np.nanmedian(np.linalg.norm(trace.velocity_mps[-1], axis=1)) > 3
    assert lab.server_state() == before


def test_a_client_that_hangs_otherwise_is_cleaned_up(lab):
    lab.standin()
    before = lab.server_state()
    process = lab.start_cosim(*recording(100_000, carla=IMPATIENT))
    wait_for_rows(lab.folder / "trace", 100)
    os.kill(*lab.strays(), signal.SIGSTOP)
    assert "client library hung for 2 s while driving" in only_error(finish(process))
    assert recorded(lab).steps >= 5
    assert lab.server_state() == before


def test_a_stuck_client_cleans_up_after_the_bridge_is_killed(lab, lost_wakeups):
    lab.standin()
    before = lab.server_state()
    process = lab.start_cosim(*recording(100, carla={"timeout_s": 300}), LD_PRELOAD=lost_wakeups)
    wait_for_rows(lab.folder / "trace", 19 * 20)
    time.sleep(0.5)  # for the client to reach the tick that hangs
    process.kill()
    wait_until(lambda: not lab.strays())
    assert lab.server_state() == before


def test_a_second_client_that_ticks_ends_the_run(lab):
    lab.standin()
    process = lab.start_cosim(*recording(100_000))
    wait_for_rows(lab.folder / "trace", 20)
    lab.server_state()
    assert "Another client ticked CARLA" in only_error(finish(process))


def test_a_missing_client_library_is_explained(lab):
    (lab.folder / "carla.py").write_text("raise ModuleNotFoundError(\"No module named 'carla'\")")
    done = lab.cosim(*recording(5), PYTHONPATH=str(lab.folder))
    assert "CARLA's client library is not installed" in only_error(done)
