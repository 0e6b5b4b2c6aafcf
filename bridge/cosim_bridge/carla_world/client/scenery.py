"""Poles and occluders, from the boxes of the server's environment objects.

The boxes are in world space and may be rotated, mirrored, empty, doubled or off the ground.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import carla
import numpy as np
import shapely

from cosim_bridge.carla_world.settings import CarlaSettings
from cosim_bridge.worlds.base import Scene
from cosim_protocol.arrays import Floats
from cosim_protocol.errors import CosimError

SIGHT_HEIGHT_M = 1.5  # lines of sight run this far above the road
LEAST_POLE_HEIGHT_M = 2.0
MOST_POLE_WIDTH_M = 20.0  # admits a mast with a long arm, but not a power line
SAME_POLE_M = 0.5
ROADSIDE_M = 100.0  # what lies further from every lane is skyline


@dataclass(frozen=True)
class Solid:
    footprint: shapely.Polygon
    height_m: float  # above the nearest road
    pivot: shapely.Point


def read_scene(world: carla.World, roads: carla.Map, settings: CarlaSettings) -> Scene:
    poles = world.get_environment_objects(carla.CityObjectLabel.Poles)
    labels = [getattr(carla.CityObjectLabel, name) for name in settings.occluders]
    occluders = [found for label in labels for found in world.get_environment_objects(label)]
    if not poles and not occluders:
        raise CosimError(
            f"CARLA at {settings.address} reports neither poles nor buildings in {roads.name}. "
            "Use a town that has them, with its layers loaded."
        )
    lanes = [waypoint.transform.location for waypoint in roads.generate_waypoints(2.0)]
    return Scene(
        _masts(list(_solids(poles, roads))),
        _outlines(list(_solids(occluders, roads)), shapely.points([(at.x, -at.y) for at in lanes])),
    )


def _solids(objects: list[carla.EnvironmentObject], roads: carla.Map) -> Iterator[Solid]:
    """The boxes that reach through the height of sight: no kerbs, roofs or bridges."""
    for found in objects:
        # Unlike `contains`, the vertices honour the box's rotation, and any sign of its extents.
        vertices = found.bounding_box.get_world_vertices(carla.Transform())
        corners_m = np.array([(vertex.x, -vertex.y, vertex.z) for vertex in vertices])
        if not np.isfinite(corners_m).all():
            continue
        bottom_m, top_m = corners_m[:, 2].min(), corners_m[:, 2].max()
        centre, pivot = found.bounding_box.location, found.transform.location
        road = roads.get_waypoint(carla.Location(centre.x, centre.y, bottom_m))
        road_m = road.transform.location.z
        footprint = shapely.MultiPoint(corners_m[:, :2]).convex_hull
        if footprint.area > 0 and bottom_m <= road_m + SIGHT_HEIGHT_M <= top_m:
            yield Solid(footprint, top_m - road_m, shapely.Point(pivot.x, -pivot.y))


def _masts(solids: list[Solid]) -> Floats:
    """One point per pole, sorted, since the server's order changes from load to load."""
    # A lamp's arm pulls its box aside, but its pivot is the mast's foot. A pivot outside the box
    # belongs to a parent object.
    feet = [
        solid.pivot if solid.footprint.dwithin(solid.pivot, 0.01) else solid.footprint.centroid
        for solid in solids
        if solid.height_m >= LEAST_POLE_HEIGHT_M
        and 2 * shapely.minimum_bounding_radius(solid.footprint) <= MOST_POLE_WIDTH_M
    ]
    feet_m: Floats = np.unique(shapely.get_coordinates(feet), axis=0)
    points = shapely.points(feet_m)
    first, second = shapely.STRtree(points).query(points, "dwithin", SAME_POLE_M)
    return np.delete(feet_m, second[first < second], axis=0)


def _outlines(solids: list[Solid], lane_points: shapely.Geometry) -> list[Floats]:
    """The footprints that can block a line, largest first."""
    by_size = sorted((solid.footprint for solid in solids), key=lambda f: (-f.area, f.bounds))
    footprints = np.array(by_size, dtype=object)
    lanes = shapely.STRtree(lane_points)
    (near, _) = lanes.query_nearest(footprints, ROADSIDE_M, all_matches=False)
    # Vehicles drive through such a box, so it is not solid: a curved wall's, for example.
    (on_lane, _) = lanes.query(footprints, "intersects")
    footprints = footprints[np.setdiff1d(near, on_lane)]
    outer, inner = shapely.STRtree(footprints).query(shapely.buffer(footprints, 0.01), "covers")
    footprints = np.delete(footprints, inner[outer < inner])
    return [shapely.get_coordinates(footprint)[:-1] for footprint in footprints]
