"""The stand-in's maps: a small ring road of its own, or real files from the reference data."""

import csv
import json
import math
from dataclasses import dataclass

from tests.carla_world.standin.wire import (
    BUILDINGS,
    FENCES,
    POLES,
    WALLS,
    environment_object,
)

# The ring road in the OpenDRIVE frame. It lies off both axes, so a mirrored world misses it.
RING_CORE_M = (60.0, 50.0, 180.0, 110.0)  # the centre line keeps RING_RADIUS_M from this rectangle
RING_RADIUS_M = 25.0
LANE_WIDTH_M = 4.0
LAMP_FEET_M = [(x, y) for x in (60.0, 90.0, 120.0, 150.0, 180.0) for y in (19.0, 141.0)]
LAMP_FEET_M += [(29.0, 80.0), (211.0, 80.0)]


@dataclass
class Town:
    opendrive: str
    objects: list


def ring_opendrive():
    x0, y0, x1, y1 = RING_CORE_M
    pieces = []
    for side, (x, y) in enumerate([(x0, y0), (x1, y0), (x1, y1), (x0, y1)]):
        heading = side * math.pi / 2
        length = (x1 - x0, y1 - y0)[side % 2]
        x, y = x + RING_RADIUS_M * math.sin(heading), y - RING_RADIUS_M * math.cos(heading)
        pieces.append((x, y, heading, length, "<line/>"))
        x, y = x + length * math.cos(heading), y + length * math.sin(heading)
        arc = f'<arc curvature="{1 / RING_RADIUS_M}"/>'
        pieces.append((x, y, heading, RING_RADIUS_M * math.pi / 2, arc))
    lane = f"""<lane id="{{0}}" type="driving" level="false">
        <link><predecessor id="{{0}}"/><successor id="{{0}}"/></link>
        <width sOffset="0" a="{LANE_WIDTH_M}" b="0" c="0" d="0"/></lane>"""
    roads = "".join(
        f"""<road name="" length="{length}" id="{road}" junction="-1">
        <link><predecessor elementType="road" elementId="{(road - 1) % 8}" contactPoint="end"/>
        <successor elementType="road" elementId="{(road + 1) % 8}" contactPoint="start"/></link>
        <planView><geometry s="0" x="{x}" y="{y}" hdg="{heading}" length="{length}">{shape}
        </geometry></planView>
        <elevationProfile><elevation s="0" a="0" b="0" c="0" d="0"/></elevationProfile>
        <lanes><laneOffset s="0" a="0" b="0" c="0" d="0"/><laneSection s="0">
        <left>{lane.format(1)}</left><center><lane id="0" type="none" level="false"/></center>
        <right>{lane.format(-1)}</right></laneSection></lanes></road>"""
        for road, (x, y, heading, length, shape) in enumerate(pieces)
    )
    header = "<header><geoReference>+proj=tmerc +lat_0=0 +lon_0=0</geoReference></header>"
    return f'<?xml version="1.0"?><OpenDRIVE>{header}{roads}</OpenDRIVE>'


def lamp(x, y):
    """A mast at (x, y) whose arm pulls the box's centre 1.2 m aside."""
    return environment_object(POLES, (x, y + 1.2, 4), (1.4, 0.2, 4), 90, pivot=(x, y, 0))


def ring_town():
    """Three true occluders and LAMP_FEET_M, among the oddities of real towns' boxes."""
    *placed, (instanced_x, instanced_y) = LAMP_FEET_M
    objects = [
        *(lamp(x, -y) for x, y in placed),
        # An instanced mesh, whose transform is relative to its parent.
        environment_object(POLES, (instanced_x, -instanced_y, 3), (0.1, 0.1, 3), pivot=(3, 4, 0)),
        lamp(60.04, -19.03),  # doubled
        environment_object(POLES, (100, -19, 0.5), (0.1, 0.1, 0.5)),  # bollard
        environment_object(POLES, (105, -22, 7), (0.1, 3, 1.2)),  # arm on its own
        environment_object(POLES, (120, -5, 5), (45, 0.5, 5)),  # a whole power line
        environment_object(BUILDINGS, (90, -80, 6), (20, 8, 6), 30),
        environment_object(BUILDINGS, (90, -80, 2), (3, 2, 2)),  # inside the one above
        environment_object(BUILDINGS, (150, -80, 5), (-10, 15, -5)),  # mirrored
        environment_object(BUILDINGS, (150, -80, 5), (10, 15, 5)),  # doubled
        environment_object(BUILDINGS, (120, -40, 9), (5, 30, 3)),  # platform over the road
        environment_object(BUILDINGS, (120, -100, 9), (5, 5, 3)),  # roof on columns
        environment_object(BUILDINGS, (120, -120, 0.3), (5, 2, 0.3)),  # plinth
        environment_object(BUILDINGS, (125, -60, 5), (0, 0, 0)),
        environment_object(BUILDINGS, (900, -80, 50), (30, 30, 50)),  # skyline
        environment_object(WALLS, (170, -45, 1.5), (6, 0.25, 1.5)),
        environment_object(WALLS, (45, -35, 1.5), (18, 18, 1.5)),  # curved: the box covers lanes
        environment_object(FENCES, (80, -125, 1), (10, 0.1, 1)),
    ]
    return Town(ring_opendrive(), objects)


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def real_town02(data):
    """The recorded poles, and the street blocks as boxes."""
    folder = data / "town02-carla"
    objects = [lamp(float(p["x_m"]), -float(p["y_m"])) for p in rows(folder / "poles.csv")]
    corners = [(float(c["x_m"]), -float(c["y_m"])) for c in rows(folder / "buildings.csv")]
    for (x0, y0), (x1, y1) in zip(corners[::4], corners[2::4], strict=True):
        centre, extent = ((x0 + x1) / 2, (y0 + y1) / 2, 5), ((x1 - x0) / 2, (y1 - y0) / 2, 5)
        objects.append(environment_object(BUILDINGS, centre, extent))
    return Town((data / "maps/Town02.xodr").read_text(), objects)


def real_town10(data):
    """The building boxes and light positions that a real server returned.

    The data has no extents for lights and no yaw for small boxes.
    """
    folder = data / "town10-static"
    yaws = {int(b["id"]): float(b["yaw_deg"]) for b in rows(folder / "large-buildings.csv")}
    objects = [
        environment_object(
            BUILDINGS,
            [b[axis] for axis in "xyz"],
            [b[f"size_{axis}"] for axis in "xyz"],
            yaws.get(b["id"], 0.0),
        )
        for b in json.loads((folder / "building-boxes.json").read_text())
    ]
    for light in rows(folder / "street-lights.csv"):
        x, y, z, yaw = (float(light[key]) for key in ("x", "y", "z", "yaw_deg"))
        objects.append(environment_object(POLES, (x, y, z), (1.4, 0.2, z - 0.15), yaw))
    return Town((data / "maps/Town10HD.xodr").read_text(), objects)


def towns(data=None):
    """Maps by name. Without the reference data, every name is the ring road."""
    town02, town10 = (real_town02(data), real_town10(data)) if data else (ring_town(),) * 2
    return {"Town10HD_Opt": town10, "Town10HD": town10, "Town02": town02, "Ring": ring_town()}
