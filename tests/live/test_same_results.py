"""Where an agent runs, and how fast, changes nothing."""

import multiprocessing
import os

import numpy as np
import pytest

from cosim.live.crew import Crew
from cosim_agents.registry import AGENTS
from tests.live.helper import ROUGH, Outcome, outcome_of, plugin, scenario_with

SINGLE_PRECISION = {"icp-mappo", "icp-mappo-ego", "neural-icp"}
MIXED = {
    "groups": [
        {"name": "kalman", "vehicles": [0, 2, 5], "agent": "icp-distributed"},
        {"name": "gossip", "vehicles": 2, "agent": plugin("Gossip")},
    ]
}


@pytest.mark.parametrize("agent", AGENTS)
def test_a_live_run_equals_the_run_in_process(agent):
    room = {"channel.packet_bytes": 200} if agent == "neural-icp" else {}
    scenario = scenario_with(ROUGH, room, agent=agent)
    within = 1e-3 if agent in SINGLE_PRECISION else 1e-6
    outcome_of(scenario, "launched").assert_equals(outcome_of(scenario), within)


@pytest.mark.parametrize(
    "changes",
    [
        {"links": {"broadcast": True, "policy": "random"}},
        {"links": {"request_bytes": 20, "policy": "nearest", "max_neighbours": 2}},
        {"channel.delay_s": 0.402},  # two steps late, and then before the deadline
        {"channel": {"model": "sidelink", "deadline_s": 0.02}},
    ],
)
def test_that_holds_for_other_links_and_channels(changes):
    scenario = scenario_with(ROUGH, changes, agent="icp-distributed")
    outcome_of(scenario, "launched").assert_equals(outcome_of(scenario), 1e-6)


def test_a_mixed_fleet_is_the_same_live_and_skips_foreign_payloads():
    scenario = scenario_with(ROUGH, MIXED)
    here = outcome_of(scenario)
    outcome_of(scenario, "launched").assert_equals(here, 1e-6)
    links = set(zip(here.ledger.sender.tolist(), here.ledger.receiver.tolist(), strict=True))
    assert {sender for sender, receiver in links if receiver == 0} == {2, 5}
    assert {sender for sender, receiver in links if receiver == 1} == {0, 2, 3, 5}
    assert not [link for link in links if 4 in link]  # kf-gnss, the scenario's agent


def test_runs_side_by_side_equal_runs_one_after_another_on_the_same_connections():
    scenario = scenario_with(ROUGH, MIXED)
    together = outcome_of(scenario, runs=[3, 4])
    with Crew(scenario, "launched") as crew:
        for index, run in enumerate([3, 4]):
            alone = Outcome(scenario, crew, [run])
            for name in ("position_m", "velocity_mps"):
                expected = getattr(together, name)[:, index]
                np.testing.assert_allclose(getattr(alone, name)[:, 0], expected, 0, 1e-6)


def spin():
    while True:
        pass


def test_load_and_the_order_of_answers_change_nothing():
    quiet = outcome_of(scenario_with(ROUGH, agent=plugin("Gossip")), "launched")
    hogs = [multiprocessing.Process(target=spin) for _ in range(min(os.cpu_count(), 4))]
    for hog in hogs:
        hog.start()
    try:
        outcome_of(scenario_with(ROUGH, agent=plugin("Dawdling")), "launched").assert_equals(quiet)
    finally:
        for hog in hogs:
            hog.kill()
            hog.join()
    other_seed = outcome_of(scenario_with(ROUGH, {"seed": 1}, agent=plugin("Gossip")))
    assert not np.array_equal(other_seed.position_m, quiet.position_m, equal_nan=True)


def test_spawned_processes_give_the_same():
    scenario = scenario_with(ROUGH, {"server.start_method": "spawn"}, agent=plugin("Gossip"))
    outcome_of(scenario, "launched").assert_equals(outcome_of(scenario))


def test_a_vehicle_that_comes_back_gets_a_new_agent():
    joined_step = outcome_of(scenario_with(agent=plugin("Echo"))).velocity_mps[:, 0, :, 0]
    assert joined_step[-1].tolist() == [0, 0, 0, 0, 5, 15]
    assert np.isnan(joined_step[10:15, 5]).all()
