"""Observing a simulation that another client owns."""

import json
import re
import signal
from collections import defaultdict

import numpy as np
import pytest

from tests.carla_world.checks import STEP_S, recorded, recording
from tests.carla_world.lab import finish, only_error, succeeded, wait_for_rows

ATTACH = {"attach": True}


def own(lab, step_s=0.05):
    arguments = [f"--step-s={step_s}"] if step_s else []
    owner = lab.start_module("other_clients", "own", lab.port, *arguments)
    while (line := owner.stdout.readline()) != "driving\n":
        assert line, owner.stderr.read()
    return owner


def stop(owner):
    owner.terminate()
    succeeded(finish(owner))


def assert_follows_the_owners_log(lab, done, tolerance_m):
    """The recording is the owner's own view, mirrored, at even steps from one of its frames."""
    trace = recorded(lab)
    log = [json.loads(line) for line in (lab.folder / "truth.jsonl").read_text().splitlines()]
    actors = re.findall(r"actor (\d+) is vehicle", done.stderr)
    time_s = np.array([at for at, _ in log])
    true_m = np.array([[at.get(a, [np.nan] * 2) for a in actors] for _, at in log]) * (1, -1)
    rows = len(actors)
    start = np.nansum(np.abs(true_m - trace.position_m[0, :rows])[:, :5], axis=(1, 2))
    start[np.isnan(true_m[:, 0, 0])] = np.inf
    due_s = time_s[start.argmin()] + STEP_S * np.arange(trace.steps)
    expected_m = np.apply_along_axis(lambda m: np.interp(due_s, time_s, m), 0, true_m)
    known = np.isfinite(expected_m)
    assert known.mean() > 0.7
    assert np.abs(trace.position_m[:, :rows] - expected_m)[known].max() < tolerance_m
    assert np.ptp(expected_m[:, 1:5], axis=0).max() > 1, "nothing moved"


def test_vehicles_come_and_go_in_rows_of_their_own(served):
    owner = own(served)
    process = served.start_cosim(*recording(60, carla=ATTACH, world={"vehicles": 8}))
    wait_for_rows(served.folder / "trace", 20)
    owner.send_signal(signal.SIGUSR1)
    done = succeeded(finish(process))
    stop(owner)
    present = np.isfinite(recorded(served).position_m[..., 0])
    assert present[0].tolist() == [True] * 5 + [False] * 3
    assert present[-1].tolist() == [False] + [True] * 5 + [False] * 2
    assert_follows_the_owners_log(served, done, 1e-3)


@pytest.mark.parametrize(("step_s", "tolerance_m"), [(0.03, 1e-3), (None, 0.2)])
def test_other_steps_are_interpolated(served, step_s, tolerance_m):
    owner = own(served, step_s)
    done = succeeded(served.cosim(*recording(10, carla=ATTACH, world={"vehicles": 4})))
    stop(owner)
    assert "ignoring 1 more, since world.vehicles is 4" in done.stderr
    assert_follows_the_owners_log(served, done, tolerance_m)


@pytest.mark.carla
def test_an_owned_simulation_is_only_ever_read(lab):
    lab.standin()
    owner = own(lab)
    succeeded(lab.cosim(*recording(5, carla=ATTACH)))
    assert "carla.attach=true" in only_error(lab.cosim(*recording(5, out="driven")))
    coarse = recording(5, carla=ATTACH, world={"step_s": 0.02}, out="fine")
    assert "more than world.step_s" in only_error(lab.cosim(*coarse))
    stop(owner)
    calls = defaultdict(set)
    for line in lab.calls.read_text().splitlines():
        caller, method = line.split()
        calls[caller].add(method)
    assert "tick_cue" in calls.pop("1")
    assert {method for methods in calls.values() for method in methods if "get_" not in method} <= {
        "version",
        "query_lights_state",
    }


@pytest.mark.carla
@pytest.mark.parametrize(
    ("number", "message"),
    [(signal.SIGKILL, "the server or its owner has stopped"), (signal.SIGUSR2, "another map")],
    ids=["killed", "reloading"],
)
def test_an_owner_that_moves_on_ends_the_run(lab, number, message):
    lab.standin()
    owner = own(lab)
    process = lab.start_cosim(*recording(100_000, carla=ATTACH | {"timeout_s": 2}))
    wait_for_rows(lab.folder / "trace", 40)
    owner.send_signal(number)
    assert message in only_error(finish(process))
    assert recorded(lab).steps > 2


@pytest.mark.carla
def test_an_empty_simulation_is_named(lab):
    lab.standin()
    done = lab.cosim(*recording(5, carla=ATTACH | {"connect_timeout_s": 1}))
    assert "No vehicle appeared" in only_error(done)
