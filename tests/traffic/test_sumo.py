import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cosim_bridge.traffic.sumo_traffic import sumo_trace
from cosim_bridge.traffic.towns import built_in_town
from cosim_bridge.worlds.trace_reader import read_trace
from cosim_protocol.errors import CosimError
from tests.traffic.checks import assert_plausible, lane_offset_m
from tests.traffic.test_calibration import carla_lanes

BIN = Path(sys.executable).parent
STREET = Path(__file__).with_name("street.xodr")


def test_the_command_writes_a_trace_and_never_overwrites_it(tmp_path):
    command = [BIN / "cosim", "traffic", "town10", "--vehicles=7", "--steps=300", "--poles=9"]
    subprocess.run([*command, "--seed=4"], cwd=tmp_path, check=True)
    trace = read_trace(tmp_path / "traces" / "town10-sumo-4", 0.2)
    assert (trace.steps, trace.vehicles, len(trace.scene.poles_m)) == (300, 7, 9)
    assert_plausible(trace, built_in_town("town10").plan.network().centre_lines())
    again = sumo_trace("town10", 7, 300, seed=4)
    np.testing.assert_array_equal(trace.position_m, again.position_m)
    refused = subprocess.run([*command, "--seed=4"], cwd=tmp_path, capture_output=True, text=True)
    assert refused.returncode
    assert "already holds a trace" in refused.stderr


def test_an_opendrive_map_keeps_its_frame_poles_and_buildings(tmp_path):
    trace = sumo_trace(str(shutil.copy(STREET, tmp_path / "rue, é.xodr")), 4, 1000)
    np.testing.assert_allclose(trace.scene.poles_m, [[1050, 2005], [1120, 1995]], atol=0.02)
    (house_m,) = trace.scene.buildings_m
    np.testing.assert_allclose([house_m.min(0), house_m.max(0)], [[1085, 2015], [1115, 2025]])
    y_m, east_mps = trace.position_m[..., 1], trace.velocity_mps[..., 0]
    assert np.median(y_m[east_mps > 1]) == pytest.approx(2000 - 1.75, abs=0.05)
    assert np.median(y_m[east_mps < -1]) == pytest.approx(2000 + 1.75, abs=0.05)
    assert (np.ptp(np.sign(east_mps), axis=0) == 2).all()  # all turn round at a dead end


@pytest.mark.parametrize("options", [["--sidewalks.guess", "-L", "2"], ["--no-internal-links"]])
def test_a_sumo_network_gets_poles_and_buildings(tmp_path, options):
    path = tmp_path / "grid.net.xml"
    grid = ["--grid", "--grid.number=3", "--grid.length=90", "-o", path, *options]
    subprocess.run([BIN / "netgenerate", *grid], check=True)
    trace = sumo_trace(str(path), 10, 300, autopilot_share=0.5)
    assert_plausible(trace)
    assert len(trace.scene.buildings_m) == 4
    assert 30 < len(trace.scene.poles_m) < 70


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("map.osm", "<osm/>", "not a built-in town"),
        ("cut.xodr", STREET.read_text()[:400], "netconvert failed"),
        ("walk.xodr", STREET.read_text().replace("driving", "none", 1), "keep driving"),
    ],
)
def test_a_bad_map_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(CosimError, match=message):
        sumo_trace(str(tmp_path / name), 2, 10)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sumo", None)
    with pytest.raises(CosimError, match="'sumo' extra"):
        sumo_trace("town02", 2, 10)


@pytest.mark.reference
@pytest.mark.parametrize("name", ["Town01", "Town02", "Town10HD"])
def test_vehicles_drive_on_the_lanes_that_carla_finds_in_its_maps(reference_data, name):
    path = reference_data / "maps" / f"{name}.xodr"
    trace = sumo_trace(str(path), 20, 500)
    assert_plausible(trace)
    assert np.median(lane_offset_m(trace, carla_lanes(path))) < 0.2
