import numpy as np
import pytest

from tests.simulation import positions_m, simulate

AGENT, SHORT = "icp-distributed", "world.steps=40"


def counts(*assignments):
    """The links used and available, each (steps, vehicles)."""
    records = simulate(AGENT, SHORT, *assignments)
    used = np.array([record.links[0].sum(axis=-1) for record in records])
    return used, np.array([(r.observations.neighbours[0] >= 0).sum(axis=-1) for r in records])


def test_all_takes_every_link():
    np.testing.assert_array_equal(*counts("links.policy=all"))


def test_none_leaves_a_vehicle_alone():
    unlinked, alone = simulate(AGENT, SHORT, "links.policy=none"), simulate("icp-ego", SHORT)
    np.testing.assert_allclose(positions_m(unlinked), positions_m(alone), atol=1e-6, rtol=0)


@pytest.mark.parametrize("policy", ["all", "nearest", "random"])
def test_a_cap_holds(policy):
    used, available = counts(f"links.policy={policy}", "links.max_neighbours=2", "links.share=1")
    assert available.max() > 2
    np.testing.assert_array_equal(used, np.minimum(available, 2))


def test_random_takes_its_share():
    used, available = counts("links.policy=random", "links.share=0.3")
    assert used.sum() / available.sum() == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("within_m", [None, 25])
def test_nearest_goes_by_measured_distance(within_m):
    limit = [f"links.within_m={within_m}"] if within_m else []
    for record in simulate(AGENT, SHORT, "links.policy=nearest", *limit):
        seen = record.observations
        distance_m = np.where(seen.a2a_ids >= 0, np.linalg.norm(seen.a2a_m, axis=-1), np.nan)
        farthest_m = within_m or np.fmin.reduce(distance_m, axis=-1, keepdims=True)
        np.testing.assert_array_equal(record.links, distance_m <= farthest_m + 1e-9)
