"""A healthy server. Tests that take `served` also run against a real one."""

import shutil
import signal
from contextlib import closing

import numpy as np
import pytest
import shapely

from tests.carla_world.checks import assert_motion_agrees, assert_on_the_ring, recorded, recording
from tests.carla_world.lab import Lab, finish, only_error, succeeded, wait_for_rows
from tests.carla_world.standin.towns import LAMP_FEET_M
from tests.processes import wait_until


def record_repeatably(lab, steps, out, **tables):
    """Again if Traffic Manager's rare race struck, after which a seed does not repeat."""
    for _ in range(3):
        done = succeeded(lab.cosim(*recording(steps, out=out, **tables), "--seed", 1))
        if "Traffic Manager is stuck" not in done.stderr:
            return
        shutil.rmtree(lab.folder / out)


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    """Three recordings, one after another from one server, in a folder with an awkward name."""
    with closing(Lab(tmp_path_factory.mktemp("café ring"))) as lab:
        lab.standin()
        (lab.folder / "carla.py").write_text("raise SystemExit('not the library')")
        record_repeatably(lab, 100, "first")
        record_repeatably(lab, 40, "again", world={"poles": 5})
        other = recording(3, out="other", carla={"occluders": ["Fences"]}, world={"town": "RING"})
        succeeded(lab.cosim(*other, "--seed", 2))
        return {name: recorded(lab, name) for name in ("first", "again", "other")}


@pytest.mark.carla
class TestOnTheRing:
    def test_vehicles_keep_to_their_lanes_in_our_frame(self, ring):
        assert ring["first"].position_m.shape == (100, 20, 2)
        assert np.isfinite(ring["first"].position_m).all()
        assert_on_the_ring(ring["first"])
        assert_motion_agrees(ring["first"])

    def test_only_cars_are_spawned(self, ring):
        sizes_m = np.unique(ring["first"].size_m[0], axis=0)
        np.testing.assert_allclose(sizes_m, [(3.7, 1.8), (4.8, 2.1)], atol=1e-6)

    def test_the_seed_decides_the_traffic_after_a_reload(self, ring):
        np.testing.assert_array_equal(ring["again"].position_m, ring["first"].position_m[:40])
        assert not np.allclose(ring["other"].position_m, ring["first"].position_m[:3], atol=1)

    def test_each_mast_is_one_pole_at_its_foot(self, ring):
        np.testing.assert_allclose(ring["first"].scene.poles_m, sorted(LAMP_FEET_M), atol=1e-4)

    def test_fewer_poles_are_a_subset(self, ring):
        poles = {tuple(pole) for pole in ring["again"].scene.poles_m}
        assert len(poles) == 5
        assert poles < {tuple(pole) for pole in ring["first"].scene.poles_m}

    def test_only_solid_boxes_at_sight_height_occlude(self, ring):
        turned = shapely.affinity.rotate(shapely.box(70, 72, 110, 88), -30)
        expected = [turned, shapely.box(140, 65, 160, 95), shapely.box(164, 44.75, 176, 45.25)]
        outlines = [shapely.Polygon(corners) for corners in ring["first"].scene.buildings_m]
        assert len(outlines) == 3
        assert shapely.hausdorff_distance(outlines, expected).max() < 1e-3

    def test_occluders_can_be_chosen(self, ring):
        [fence] = ring["other"].scene.buildings_m
        np.testing.assert_allclose(fence.mean(axis=0), (80, 125), atol=1e-3)


def test_a_recording_is_consistent_and_leaves_the_server_as_found(served):
    before = served.server_state()
    succeeded(served.cosim(*recording(40, carla={"warm_up_s": 3, "rendering": False})))
    trace = recorded(served)
    assert trace.position_m.shape == (40, 20, 2)
    assert len(trace.scene.poles_m) > 10
    assert trace.scene.buildings_m
    assert_motion_agrees(trace)
    assert served.server_state() == before | {"vehicles": 0}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_an_interrupted_recording_is_readable_and_the_server_restored(served, number):
    before = served.server_state()
    process = served.start_cosim(*recording(100_000))
    wait_for_rows(served.folder / "trace", 100)
    process.send_signal(number)
    done = finish(process)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    if number == signal.SIGKILL:
        wait_until(lambda: not served.strays())
    assert not served.strays()
    assert recorded(served).steps >= 5
    assert served.server_state() == before | {"vehicles": 0}


@pytest.mark.parametrize(
    ("world", "message"),
    [
        ({"town": "Town99"}, "no map 'Town99'. Set world.town to one of"),
        ({"vehicles": 400}, "of 400 vehicles. Lower world.vehicles"),
        ({"poles": 5000}, "world.poles is 5000, but CARLA's town has only"),
    ],
    ids=["town", "vehicles", "poles"],
)
def test_asking_too_much_is_refused_and_undone(served, world, message):
    before = served.server_state()
    assert message in only_error(served.cosim(*recording(5, world=world)))
    assert served.server_state() == before | {"vehicles": 0}
