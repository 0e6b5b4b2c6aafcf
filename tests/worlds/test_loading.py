import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.settings import WorldSettings
from cosim_protocol.errors import CosimError
from tests.worlds.test_saved_files import SAMPLE


def load(**settings):
    return load_trace(WorldSettings(**settings))


@pytest.mark.parametrize(
    ("settings", "steps", "vehicles", "poles"),
    [
        ({}, 1500, 20, 72),
        ({"town": "town10"}, 1500, 20, 146),
        ({"vehicles": 1, "steps": 1, "poles": 0}, 1, 1, 0),
        ({"vehicles": 21, "steps": 1501, "poles": 73}, 1501, 21, 73),
        ({"town": "town10", "tiles": 2, "steps": 5, "step_s": 1}, 5, 40, 292),
        ({"tiles": 10, "steps": 5}, 5, 200, 720),
        ({"vehicles": 500, "steps": 5}, 5, 500, 360),
        ({"trace": SAMPLE, "vehicles": 2, "steps": 4, "poles": 1}, 4, 2, 1),
    ],
)
def test_the_world_has_the_size_asked_for(settings, steps, vehicles, poles):
    trace = load(**settings)
    assert trace.position_m.shape == trace.size_m.shape == (steps, vehicles, 2)
    assert trace.scene.poles_m.shape == (poles, 2)
    assert np.isfinite(trace.position_m).all()


def test_pole_subsets_are_nested_and_spread():
    subsets = [load(poles=count).scene.poles_m for count in (9, 18, 36, 72, 100)]
    for fewer, more in pairwise(subsets):
        assert (cdist(fewer, more).min(axis=1) == 0).all()
    assert pdist(subsets[0]).min() > 60


@pytest.mark.parametrize("town", ["town02", "town10"])
def test_the_seed_changes_the_traffic_and_not_the_town(town):
    shipped, first, again, longer = (
        load(town=town, traffic_seed=seed, steps=steps)
        for seed, steps in [(0, 50), (1, 50), (1, 50), (1, 3000)]
    )
    np.testing.assert_array_equal(first.position_m, again.position_m)
    np.testing.assert_array_equal(first.position_m, longer.position_m[:50])
    assert np.abs(first.position_m - shipped.position_m).mean() > 10
    np.testing.assert_allclose(first.scene.poles_m, shipped.scene.poles_m, atol=0.02)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trace": SAMPLE, "vehicles": 4}, "world.vehicles is 4, .* only 3"),
        ({"trace": SAMPLE, "steps": 7}, "world.steps is 7, .* only 6"),
        ({"trace": SAMPLE, "poles": 4}, "world.poles is 4, .* only 3"),
        ({"trace": SAMPLE, "tiles": 2}, "Leave it unset with a trace"),
        ({"town": "town03"}, "no built-in town 'town03'"),
        ({"vehicles": 1000, "tiles": 1}, "room for"),
        ({"vehicles": 5000, "steps": 100_000}, "vehicle-steps; the limit"),
    ],
)
def test_asking_for_too_much_is_refused(settings, message):
    with pytest.raises(CosimError, match=message):
        load(**settings)


def test_built_in_towns_need_no_sumo():
    code = (
        "import sys; sys.modules.update(sumo=None, sumolib=None)\n"
        "from cosim_bridge.worlds.loading import WorldSettings, load_trace\n"
        "load_trace(WorldSettings()); assert 'numba' not in sys.modules\n"
        "load_trace(WorldSettings(traffic_seed=1, steps=5))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
