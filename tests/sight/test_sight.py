import numpy as np
import pytest
import shapely
from shapely import affinity

from cosim_bridge.sight import Line, Sight, padded_ids
from cosim_bridge.worlds.base import Frame, Scene


def box(centre_m, size_m, yaw_deg):
    upright = shapely.box(*(centre_m - size_m / 2), *(centre_m + size_m / 2))
    return affinity.rotate(upright, yaw_deg)


@pytest.mark.parametrize("seed", range(8))
def test_lines_agree_with_shapely(seed):
    rng = np.random.default_rng(seed)
    blocks = [
        box(rng.uniform(0, 120, 2), rng.uniform(3, 30, 2), rng.uniform(0, 90)) for _ in range(6)
    ]
    blocks.append(shapely.Polygon([(0, 0), (30, 0), (30, 5), (5, 5), (5, 30), (0, 30)]))
    built = shapely.union_all(blocks)
    points_m = rng.uniform(0, 120, (90, 2))
    points_m = points_m[~shapely.contains_xy(built, *points_m.T)]
    cars_m, poles_m = points_m[:25], points_m[25:]
    frame = Frame(cars_m, 0 * cars_m, rng.uniform(-180, 180, 25), rng.uniform(2, 9, (25, 2)))
    bodies = list(map(box, cars_m, frame.size_m, frame.yaw_deg))
    sight = Sight(Scene(poles_m, [np.array(block.exterior.coords)[:-1] for block in blocks]))

    lines, seen = sight.between_vehicles(frame, 70), sight.to_poles(frame, 70)
    assert set(lines.ravel()) == set(Line)
    for i, car_m in enumerate(cars_m):
        for j, other_m in enumerate(cars_m):
            line = shapely.LineString([car_m, other_m])
            if i == j or line.length > 70:
                assert lines[i, j] == Line.OUT_OF_RANGE
            elif line.intersects(built):
                assert lines[i, j] == Line.BUILDING
            else:
                hit = any(line.intersects(b) for k, b in enumerate(bodies) if k not in (i, j))
                assert lines[i, j] == (Line.VEHICLE if hit else Line.CLEAR)
        for k, pole_m in enumerate(poles_m):
            line = shapely.LineString([car_m, pole_m])
            assert seen[i, k] == (line.length <= 70 and not line.intersects(built))


def test_an_absent_vehicle_neither_sees_nor_blocks():
    position_m = np.array([[0, 0], [np.nan, np.nan], [20, 0]])
    frame = Frame(position_m, 0 * position_m, np.zeros(3), np.full((3, 2), 4.0))
    sight = Sight(Scene(np.array([[5.0, 5.0]]), []))
    assert padded_ids(sight.between_vehicles(frame, 70) == Line.CLEAR).tolist() == [[2], [-1], [0]]
    assert sight.to_poles(frame, 70).ravel().tolist() == [True, False, True]
