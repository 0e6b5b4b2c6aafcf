"""`cosim run --carla`: CARLA's client, the bridge and one agent process per vehicle."""

import json

import numpy as np
import pytest

from cosim.results.result import load_result
from tests.carla_world.checks import recorded
from tests.carla_world.lab import finish, only_error, succeeded
from tests.processes import COSIM

RUN = "--agent", "icp-distributed", "--seed", 3


def test_a_live_run_and_the_replay_of_its_trace_agree(served):
    succeeded(served.cosim("run", *RUN, "--steps", 40, "--out", "live"))
    succeeded(finish(served.start(COSIM, "run", *RUN, "--trace", "live/trace", "--out", "replay")))
    live, replay = (load_result(served.folder / name) for name in ("live", "replay"))
    figures = live.agents["icp-distributed"]
    assert not live.partial
    assert (figures["vehicle_steps"], figures["missing_estimates"]) == (20 * 40, 0)
    assert figures["packets_sent"] > 0
    assert figures["median_error_m"] < 1.5  # a raw fix is off by 2.35 m
    for table in ("truth", "estimates", "packets"):
        ours, theirs = live.table(table), replay.table(table)
        for name in ours.column_names:
            np.testing.assert_array_equal(ours[name], theirs[name], err_msg=f"{table}.{name}")


@pytest.mark.carla
def test_a_lost_vehicle_and_then_a_lost_server_leave_a_partial_result(lab):
    lab.standin("lose-vehicle", "crash", after=140)
    done = lab.cosim("run", "--agent", "kf-gnss", "--out", "live")
    assert "went away while driving" in only_error(done)
    summary = json.loads((lab.folder / "live/summary.json").read_text())
    assert summary["partial"]
    assert "went away" in summary["problems"][0]
    assert summary["agents"]["kf-gnss"]["steps"] == recorded(lab, "live/trace").steps == 9
    assert summary["agents"]["kf-gnss"]["vehicle_steps"] == 20 * 4 + 19 * 5
    assert summary["agents"]["kf-gnss"]["missing_estimates"] == 0
    assert (lab.folder / "live/report.html").exists()


@pytest.mark.carla
def test_with_nothing_listening_it_says_so(lab):
    done = lab.cosim("run", "--agent=kf-gnss", "--set=carla.connect_timeout_s=1", "--out", "live")
    assert "was not ready within 1 s" in only_error(done)
    assert "nothing is listening" in only_error(done)
    assert not (lab.folder / "live").exists()
