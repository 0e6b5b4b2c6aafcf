"""Tiny weights from the first release, which every later one must open and run."""

from pathlib import Path

import pytest

from tests.simulation import median_m, simulate

SAMPLES = Path(__file__).parents[1] / "samples/weights"


@pytest.mark.parametrize("agent", ["icp-mappo", "neural-icp"])
def test_an_agents_weights_still_run(agent):
    stored, shipped = (
        simulate(agent, "world.steps=40", *weights)
        for weights in ([f"agent.weights='{SAMPLES}'"], [])
    )
    assert median_m(shipped) < median_m(stored) < 1


@pytest.mark.parametrize("policy", ["mappo", "makf-sr"])
def test_a_link_policys_weights_still_run(policy):
    settings = (f"links.policy={policy}", f"links.weights='{SAMPLES}'", "links.price=0.002")
    records = simulate("icp-distributed", "world.steps=40", *settings)
    assert any(record.links.any() for record in records)
