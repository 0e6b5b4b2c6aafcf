import numpy as np
import pytest

from cosim_bridge.channel.sidelink import path_loss
from cosim_bridge.channel.sidelink.propagation import Propagation
from cosim_bridge.channel.sidelink.settings import SidelinkSettings
from cosim_bridge.sight import Sight
from tests.channel.rigs import standing, trace_of

WALL = [[(40, -500), (50, -500), (50, 500), (40, 500)]]
RADIATED_DBM = 23 + 2 * 3


def loss_db(world, runs=1, **settings):
    """Between vehicles 0 and 1, (T, R)."""
    propagation = Propagation(
        SidelinkSettings(**settings), Sight(world.scene), 0, range(runs), world.vehicles
    )
    received_mw = []
    for step, frame in enumerate(world.frames()):
        propagation.advance(step, frame)
        power_mw = propagation.received_mw()
        assert (power_mw == power_mw.transpose(0, 2, 1)).all()
        received_mw.append(power_mw[:, 0, 1])
    return RADIATED_DBM - 10 * np.log10(received_mw)


@pytest.mark.parametrize(
    ("distance_m", "clear_db", "behind_building_db"),
    [(10, 68.1913, 80.0605), (100, 84.8913, 110.0605), (1000, 101.5913, 140.0605)],
)
def test_path_loss_matches_the_test_values_of_ns3(distance_m, clear_db, behind_building_db):
    pair, wall = [(0, 0), (distance_m, 0)], [[(4, -5), (6, -5), (6, 5), (4, 5)]]
    for buildings_m, expected_db in ([], clear_db), (wall, behind_building_db):
        world = standing(pair, 1, buildings_m=buildings_m)
        found_db = loss_db(world, frequency_ghz=5, shadowing=False).item()
        assert found_db == pytest.approx(expected_db, abs=1e-4)


def test_winner_has_two_slopes_and_is_never_below_free_space():
    near, mid, beyond, far = path_loss.winner_b1_db(np.array([5, 150, 200, 2000]), 5.91, 1.5)
    assert near == pytest.approx(32.45 + 20 * np.log10(5 * 5.91), abs=0.01)
    assert mid == pytest.approx(22.7 * np.log10(150) + 27 + 20 * np.log10(5.91))
    assert beyond == pytest.approx(95.59, abs=0.01)
    assert far - beyond == pytest.approx(40)


@pytest.mark.parametrize(
    ("distance_m", "heights_m", "extra_db"),
    [(100, (3, 1.6), 0), (100, (1.6, 1.6), 5), (100, (1.6, 3), 9), (1000, (1.6, 3), 13)],
)
def test_a_vehicle_in_between_adds_its_blockage(distance_m, heights_m, extra_db):
    settings = dict(zip(("antenna_height_m", "blocker_height_m"), heights_m, strict=True))
    clear, blocked = (
        loss_db(standing([(0, 0), (distance_m, 0), (30, y_m)], 1), shadowing=False, **settings)
        for y_m in (5, 0)
    )
    assert (blocked - clear).item() == pytest.approx(extra_db)


def test_blockage_is_gaussian_in_decibels_and_never_a_gain():
    clear, blocked = (loss_db(standing([(0, 0), (100, 0), (30, y)], 1), 4000) for y in (5, 0))
    extra_db = blocked - clear
    assert np.quantile(extra_db, [0, 0.5, 0.8413]) == pytest.approx([0, 5, 9], abs=0.25)


@pytest.mark.parametrize(
    ("buildings_m", "deviation_db", "decorrelation_m"), [([], 3, 10), (WALL, 4, 13)]
)
def test_shadowing_decorrelates_with_the_distance_moved(buildings_m, deviation_db, decorrelation_m):
    path = [[(0, y_m), (100, y_m)] for y_m in (0, 0, 2, 5)]
    losses_db = loss_db(trace_of(path, buildings_m=buildings_m), 4000)
    assert losses_db.std(axis=1) == pytest.approx(deviation_db, rel=0.04)
    expected = np.exp(-np.array([0, 0, 4, 10]) / decorrelation_m)
    assert np.corrcoef(losses_db)[0] == pytest.approx(expected, abs=0.04)


def test_shadowing_does_not_depend_on_who_else_comes_and_goes():
    path = np.array([[(0, t), (100, t), (0, 90), (90, 90)] for t in range(6)], float)
    fickle = path.copy()
    fickle[[0, 3], 2] = fickle[[2, 3], 3] = np.nan
    np.testing.assert_array_equal(loss_db(trace_of(path), 2), loss_db(trace_of(fickle), 2))
