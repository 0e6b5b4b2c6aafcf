from functools import cache

import numpy as np
import pytest

from cosim.scenario import LinkSettings
from cosim.scenario_files import load_scenario
from cosim_agents.links.situation import FEATURES, Situation
from cosim_bridge.worlds.loading import load_trace
from tests.learning.helpers import link_share, records
from tests.simulation import errors_m, median_m

MAPPO = "links.policy=mappo"


@cache
def priced(agent, price):
    return records(agent, MAPPO, f"links.price={price}", steps=200)


@pytest.mark.parametrize("agent", ["neural-icp", "icp-distributed", "icp-mappo"])
def test_dearer_links_are_taken_less(agent):
    shares = [link_share(priced(agent, price)) for price in (0, 0.01, 0.04, 0.2, 1000)]
    assert 1 == shares[0] >= shares[1] > shares[2] > shares[3] >= shares[4] == 0


def test_it_follows_a_change_of_price_at_once():
    steps = records("neural-icp", MAPPO, "links.price_schedule=[[0, 0], [20, 1000]]", steps=22)
    assert (link_share(steps[:20]), link_share(steps[20:])) == (1, 0)


def test_it_keeps_to_a_cap():
    steps = records("neural-icp", MAPPO, "links.price=0", "links.max_neighbours=2", steps=20)
    assert max(step.links.sum(axis=2).max() for step in steps) == 2


def test_it_costs_less_than_all_links_none_or_as_many_at_random():
    def cost_m(steps):
        links = np.array([step.links.sum(axis=2) for step in steps])
        return np.mean(errors_m(steps) + LinkSettings().price * links)

    learned = records("neural-icp", MAPPO, steps=400, runs=3)
    for share in (0, link_share(learned), 1):
        chosen = ("links.policy=random", f"links.share={share}")
        assert cost_m(learned) < cost_m(records("neural-icp", *chosen, steps=400, runs=3))


def test_features_are_what_their_names_say():
    seen = records("icp-distributed", "sensors.missed_share=0.3", steps=1)[0].observations
    ones = np.ones(seen.neighbours.shape)
    own = np.full((1, 20), 0.25), np.full((1, 20), 100)
    situation = Situation(load_scenario().briefing(), seen, *own, 3 * ones, 150 * ones)
    for _, vehicle, slot in np.argwhere(situation.available):
        sensed = seen.a2a_m[
            0, vehicle, seen.a2a_ids[0, vehicle] == seen.neighbours[0, vehicle, slot]
        ]
        expected = {
            "distance": min(np.linalg.norm(sensed) / 70, 1) if len(sensed) else 1,
            "sensed": len(sensed),
            "recent_silence": 1 - np.exp(-1),
            "long_silence": 1 - np.exp(-3 / 50),
            "last_size": 0.5,
            "own_poles": (1 + (seen.a2t_ids[0, vehicle] >= 0).sum()) ** -0.5,
            "own_gnss": 1,
            "own_deviation": 0.5,
            "neighbours": 1 / (seen.neighbours[0, vehicle] >= 0).sum(),
            "youth": np.exp(-1),
        }
        found = dict(zip(FEATURES, situation.features[0, vehicle, slot], strict=True))
        assert found == pytest.approx(expected)
    assert 0 < np.isfinite(situation.distance_m).sum() < situation.available.sum()


@pytest.mark.reference
def test_on_the_recording_it_beats_icp_with_two_fifths_of_the_links(reference_data):
    recording = load_trace(load_scenario(trace=reference_data / "town02-carla").world)
    learned = records("neural-icp", MAPPO, world=recording, runs=8)
    assert link_share(learned) <= 0.4
    assert median_m(learned) < 0.9 * median_m(records("icp", world=recording, runs=8))
