import carla
import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.special import fresnel

from cosim_agents.neural_icp.opendrive import centre_lines
from cosim_protocol.errors import CosimError

ROAD = """<OpenDRIVE {namespace}><road length="40" {rule}>
<planView><geometry s="0" x="10" y="20" hdg="0" length="40">{shape}</geometry></planView>
<lanes><laneOffset s="0" a="{offset}" b="0" c="0" d="0"/><laneSection s="0"><right>
<lane id="-2" type="sidewalk"><width sOffset="0" a="2" b="0" c="0" d="0"/></lane>
<lane id="-1" type="driving"><width sOffset="0" a="4" b="0" c="0" d="0"/></lane>
</right></laneSection></lanes></road></OpenDRIVE>"""


def lane(tmp_path, shape, offset=2, rule="", namespace=""):
    path = tmp_path / "road.xodr"
    path.write_text(ROAD.format(shape=shape, offset=offset, rule=rule, namespace=namespace))
    (line_m,) = centre_lines(path)
    return line_m - (10, 20)


CLOTHOID_M = np.sqrt(np.pi * 40 / 0.05)


@pytest.mark.parametrize(
    ("shape", "end_m"),
    [
        ("<line/>", (40, 0)),
        ('<arc curvature="0.05"/>', (20 * np.sin(2), 20 - 20 * np.cos(2))),
        (
            '<spiral curvStart="0" curvEnd="0.05"/>',
            CLOTHOID_M * np.array(fresnel(40 / CLOTHOID_M))[::-1],
        ),
        ('<poly3 a="0" b="0.75" c="0" d="0"/>', (32, 24)),
        ('<paramPoly3 aU="0" bU="24" cU="0" dU="0" aV="0" bV="32" cV="0" dV="0"/>', (24, 32)),
    ],
)
def test_each_shape_ends_where_geometry_says(tmp_path, shape, end_m):
    assert lane(tmp_path, shape)[-1] == pytest.approx(end_m, abs=0.01)


def test_left_hand_traffic_runs_the_other_way(tmp_path):
    line_m = lane(tmp_path, "<line/>", offset=0, rule='rule="LHT"', namespace='xmlns="urn:x"')
    np.testing.assert_allclose(line_m[[0, -1]], [(40, -2), (0, -2)], atol=1e-9)


@pytest.mark.parametrize("text", ["", "a,b\n", "<net/>", "<OpenDRIVE><road/></OpenDRIVE>"])
def test_other_files_are_refused(tmp_path, text):
    (tmp_path / "map.xodr").write_text(text)
    with pytest.raises(CosimError, match=r"map\.xodr.*Set agent\.lanes"):
        centre_lines(tmp_path / "map.xodr")


@pytest.mark.reference
@pytest.mark.parametrize("town", ["Town02", "Town10HD"])
def test_lanes_agree_with_carlas_own_reader(reference_data, town):
    path = reference_data / "maps" / f"{town}.xodr"
    share = np.linspace(0, 1, 25)[:, None, None]
    pieces = []
    for line_m in centre_lines(path):
        steps_m = np.diff(line_m, axis=0)
        directions = steps_m / np.linalg.norm(steps_m, axis=1, keepdims=True)
        points = np.broadcast_arrays(line_m[:-1] + share * steps_m, directions)
        pieces.append(np.concatenate(points, axis=-1).reshape(-1, 4))
    poses = [w.transform for w in carla.Map(town, path.read_text()).generate_waypoints(2)]
    yaws_rad = -np.radians([pose.rotation.yaw for pose in poses])
    points_m = [(pose.location.x, -pose.location.y) for pose in poses]
    theirs = np.column_stack([points_m, np.cos(yaws_rad), np.sin(yaws_rad)])
    assert KDTree(np.concatenate(pieces)).query(theirs)[0].max() < 0.2
