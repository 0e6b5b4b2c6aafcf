"""The real Town02 and Town10HD files, served by the stand-in."""

import xml.etree.ElementTree as ET

import carla
import numpy as np
import pytest
import shapely

from cosim_bridge.worlds.trace_reader import read_trace
from tests.carla_world.checks import STEP_S, as_complex, assert_motion_agrees
from tests.carla_world.lab import succeeded

pytestmark = pytest.mark.reference


def run_in(lab, data, scenario):
    lab.standin(data=data)
    succeeded(lab.cosim("run", scenario, "--agent", "icp-ego", "--steps", 300, "--out", "result"))
    trace = read_trace(lab.folder / "result/trace", STEP_S)
    assert np.isfinite(trace.position_m).all()
    assert trace.position_m.shape == (300, 20, 2)
    assert_motion_agrees(trace)
    return trace


def reference_line(piece):
    """Points along one line or arc of a road, from the file's own numbers."""
    x, y, heading, length = (float(piece.get(key)) for key in ("x", "y", "hdg", "length"))
    turn = float(piece[0].get("curvature", 0)) * length * np.linspace(0, 1, 100)
    points = complex(x, y) + np.cumsum(np.exp(1j * (heading + turn))) * length / 100
    return np.column_stack([points.real, points.imag])


def assert_on_lanes(trace, opendrive):
    # The file fixes the frame; the library's map then says which lane is where.
    plan = ET.fromstring(opendrive).iterfind("road/planView/geometry")
    reference_lines = shapely.STRtree(shapely.linestrings([*map(reference_line, plan)]))
    position_m = trace.position_m.reshape(-1, 2)
    _, distance_m = reference_lines.query_nearest(shapely.points(position_m), return_distance=True)
    assert distance_m.max() < 12  # the outer lane of the widest road

    roads = carla.Map("", opendrive)
    lanes = [roads.get_waypoint(carla.Location(x, -y)) for x, y in position_m]
    centre_m = np.array([(w.transform.location.x, -w.transform.location.y) for w in lanes])
    assert np.linalg.norm(position_m - centre_m, axis=1).max() < 2
    lane_deg = np.array([-lane.transform.rotation.yaw for lane in lanes])
    astray_deg = np.abs((trace.yaw_deg.ravel() - lane_deg + 180) % 360 - 180)
    assert astray_deg[[not lane.is_junction for lane in lanes]].max() < 45


def test_town02_matches_a_real_recording(lab, reference_data):
    trace = run_in(lab, reference_data, "town02")
    assert_on_lanes(trace, (reference_data / "maps/Town02.xodr").read_text())
    real = read_trace(reference_data / "town02-carla", STEP_S)
    np.testing.assert_allclose(
        trace.scene.poles_m, np.unique(real.scene.poles_m, axis=0), atol=1e-3
    )
    assert len(trace.scene.buildings_m) == len(real.scene.buildings_m)

    # Wherever one of ours drives, a really recorded vehicle has driven the same way.
    ours_m, real_m = as_complex(trace.position_m[::5]).ravel(), as_complex(real.position_m).ravel()
    turn_deg = trace.yaw_deg[::5].reshape(-1, 1) - real.yaw_deg.ravel()
    alike = (np.abs(ours_m[:, None] - real_m) < 1.5) & (np.cos(np.radians(turn_deg)) > 0.9)
    assert alike.any(axis=1).mean() > 0.9


def test_town10_among_its_real_boxes(lab, reference_data):
    trace = run_in(lab, reference_data, "town10")
    assert_on_lanes(trace, (reference_data / "maps/Town10HD.xodr").read_text())
    assert len(trace.scene.poles_m) == 141  # of 142 lights, two lie 5 cm apart
    buildings = shapely.union_all([shapely.Polygon(b) for b in trace.scene.buildings_m])
    assert not shapely.intersects_xy(buildings, trace.position_m.reshape(-1, 2)).any()
    assert shapely.intersects_xy(buildings, [(0, 20), (-75, -80), (30, -90), (75, -48)]).all()
    assert not shapely.intersects_xy(buildings, 12.5, -145)  # under the raised platform
