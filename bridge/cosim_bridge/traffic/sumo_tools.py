"""SUMO's part: netconvert turns a map into lanes, and duarouter finds routes over them."""

import os
import shutil
import subprocess
import xml.etree.ElementTree as xml
from pathlib import Path

import numpy as np

from cosim_bridge.traffic.curves import Curve, direction
from cosim_bridge.traffic.plan import Plan
from cosim_protocol.errors import CosimError, import_extra

NET, OBJECTS = "town.net.xml", "objects.xml"
MAP_OPTIONS = {
    ".xodr": [
        "--opendrive.curve-resolution=1",
        "--opendrive.internal-shapes",
        f"--polygon-output={OBJECTS}",
        "--opendrive-files",
    ],
    ".net.xml": ["--sumo-net-file"],
    ".net.xml.gz": ["--sumo-net-file"],
}


def convert_map(path: Path, scratch: Path) -> None:
    """Write the map's NET into `scratch`, and its OBJECTS if it has any."""
    suffix = next((end for end in MAP_OPTIONS if path.name.lower().endswith(end)), None)
    if suffix is None or not path.is_file():
        raise CosimError(
            f"{path} is not a built-in town (town02, town10), nor an existing OpenDRIVE file "
            "(.xodr) or SUMO network (.net.xml)."
        )
    shutil.copyfile(path, scratch / f"map{suffix}")  # SUMO would split a path at its commas
    _netconvert(scratch, *MAP_OPTIONS[suffix], f"map{suffix}")


def convert_plan(plan: Plan, scratch: Path) -> None:
    """Write the plan's NET into `scratch`."""
    nodes, edges = xml.Element("nodes"), xml.Element("edges")
    junctions: dict[complex, str] = {}
    for road, way in enumerate(plan.one_way()):
        start, end = (junctions.setdefault(point, str(len(junctions))) for point in way.ends)
        left_side = way.centre - 0.5j * way.median_m * direction(way.centre)
        edge = {"id": road, "from": start, "to": end, "shape": _shape(left_side)}
        _add(edges, "edge", edge | {"numLanes": way.lanes, "width": plan.lane_width_m})
    for point, name in junctions.items():
        node = {"id": name, "x": point.real, "y": point.imag, "radius": plan.kerb_radius_m}
        _add(nodes, "node", node)
    xml.ElementTree(nodes).write(scratch / "nodes.xml")
    xml.ElementTree(edges).write(scratch / "edges.xml")
    _netconvert(scratch, "--node-files=nodes.xml", "--edge-files=edges.xml")


def find_routes(tours: list[list[str]], scratch: Path) -> list[list[str]]:
    """For each tour, the quickest way over NET that calls at its edges in order."""
    trips = xml.Element("routes")
    for vehicle, (first, *via, last) in enumerate(tours):
        trip = {"id": vehicle, "depart": 0, "from": first, "to": last, "via": " ".join(via)}
        _add(trips, "trip", trip)
    xml.ElementTree(trips).write(scratch / "trips.xml")
    files = [f"--net-file={NET}", "--route-files=trips.xml", "--output-file=routes.xml"]
    _run("duarouter", scratch, *files, "--weights.turnaround-penalty=100")
    vehicles = xml.parse(scratch / "routes.xml").findall("vehicle")
    vehicles.sort(key=lambda vehicle: int(vehicle.attrib["id"]))
    return [vehicle[0].attrib["edges"].split() for vehicle in vehicles]


def parse_shape(text: str) -> Curve:
    return np.array([complex(*map(float, point.split(",")[:2])) for point in text.split()])


def _shape(curve: Curve) -> str:
    return " ".join(f"{point.real:.3f},{point.imag:.3f}" for point in curve)


def _add(parent: xml.Element, tag: str, attributes: dict[str, object]) -> None:
    xml.SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})


def _netconvert(scratch: Path, *options: str) -> None:
    _run(
        "netconvert",
        scratch,
        *options,
        f"--output-file={NET}",
        "--offset.disable-normalization",
        "--no-internal-links=false",
        "--no-turnarounds.except-deadend",
        "--junctions.internal-link-detail=16",
    )


def _run(tool: str, scratch: Path, *options: str) -> None:
    home = Path(import_extra("sumo", "sumo").SUMO_HOME)
    # Validation could fetch schemas from the web.
    command = [str(home / "bin" / tool), "--xml-validation=never", "--no-warnings", *options]
    command.append("--verbose")  # if we are killed, its next line hits a closed pipe and ends it
    environment = os.environ | {"SUMO_HOME": str(home)}
    done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True)
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[:600]
        remedy = "Install libGL and X11." if "shared libraries" in said else "Check the map."
        raise CosimError(f"SUMO's {tool} failed with status {done.returncode}: {said} {remedy}")
