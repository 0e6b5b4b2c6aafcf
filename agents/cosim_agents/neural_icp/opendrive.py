"""The centre lines of an OpenDRIVE file's driving lanes."""

from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from cosim_protocol.arrays import Floats
from cosim_protocol.errors import CosimError

SPACING_M = 1.0
MAX_LENGTH_M = 5e6  # of all roads together


@cache
def centre_lines(path: Path) -> list[Floats]:
    """One (points, 2) line for each lane of each lane section, in driving direction."""
    remedy = "Set agent.lanes to the .xodr file of the town"
    try:
        roads = ElementTree.parse(path).findall("{*}road")
        if not sum(float(road.attrib["length"]) for road in roads) <= MAX_LENGTH_M:
            raise CosimError(
                f"{path} has more than {MAX_LENGTH_M / 1000:.0f} km of road, the limit"
            )
        lines = [line for road in roads for line in _lanes_of(road)]
    except (OSError, ElementTree.ParseError, KeyError, ValueError, IndexError) as error:
        raise CosimError(f"Cannot read {path} as OpenDRIVE: {error!r}. {remedy}") from None
    if not lines or not all(np.isfinite(line).all() for line in lines):
        raise CosimError(f"{path} has no driving lanes, or some that are not finite. {remedy}")
    return lines


def _lanes_of(road: Element) -> list[Floats]:
    sections = road.findall("{*}lanes/{*}laneSection")
    starts_m = [float(section.attrib["s"]) for section in sections]
    ends_m = [*starts_m[1:], float(road.attrib["length"])]
    reference_s_m, reference, heading_rad = _reference_line(road)
    lines = []
    for section, start_m, end_m in zip(sections, starts_m, ends_m, strict=False):
        s_m = np.linspace(start_m, end_m, int((end_m - start_m) / SPACING_M) + 2)
        centre = np.interp(s_m, reference_s_m, reference)
        leftward = 1j * np.exp(1j * np.interp(s_m, reference_s_m, heading_rad))
        for side, sign in (("left", 1), ("right", -1)):
            edge_m = _cubics(road.findall("{*}lanes/{*}laneOffset"), "s", s_m)
            lanes = section.findall(f"{{*}}{side}/{{*}}lane")
            for lane in sorted(lanes, key=lambda lane: abs(int(lane.attrib["id"]))):
                width_m = sign * _cubics(lane.findall("{*}width"), "sOffset", s_m - start_m)
                if lane.get("type") == "driving":
                    points = centre + leftward * (edge_m + width_m / 2)
                    onward = (side == "right") != (road.get("rule") == "LHT")
                    lines.append(
                        np.column_stack([points.real, points.imag])[:: 1 if onward else -1]
                    )
                edge_m = edge_m + width_m
    return lines


def _reference_line(road: Element) -> tuple[Floats, NDArray[np.complex128], Floats]:
    """Dense samples: distance along the road, the point as x + iy, and the heading."""
    pieces = []
    for geometry in road.findall("{*}planView/{*}geometry"):
        s_m, x_m, y_m, heading_rad, length_m = _numbers(geometry, "s x y hdg length")
        if not 1e-6 < length_m < MAX_LENGTH_M:
            continue
        run_m = np.linspace(0, length_m, int(length_m / 0.1) + 3)
        points = x_m + 1j * y_m + np.exp(1j * heading_rad) * _shape(geometry[0], run_m)
        pieces.append((s_m + run_m, points, np.angle(np.gradient(points, edge_order=2))))
    along_m, points, headings_rad = map(np.concatenate, zip(*pieces, strict=True))
    return along_m, points, np.unwrap(headings_rad)


def _shape(shape: Element, run_m: Floats) -> NDArray[np.complex128]:
    """A piece of reference line that starts at 0 toward +x, at these distances along it."""
    kind, length_m = shape.tag.rpartition("}")[2], run_m[-1]
    if kind in ("poly3", "paramPoly3"):
        if kind == "poly3":
            curve = run_m + 1j * polyval(run_m, _numbers(shape, "a b c d"))
        else:
            p = run_m if shape.get("pRange") == "arcLength" else run_m / length_m
            u, v = (polyval(p, _numbers(shape, f"a{c} b{c} c{c} d{c}")) for c in "UV")
            curve = u + 1j * v
        return np.interp(run_m, np.r_[0, np.abs(np.diff(curve)).cumsum()], curve).astype(complex)
    # A line, an arc and a spiral all have a curvature that changes evenly.
    names = {"line": "", "arc": "curvature curvature", "spiral": "curvStart curvEnd"}[kind]
    first, last = _numbers(shape, names) or (0, 0)
    middle_m = (run_m[1:] + run_m[:-1]) / 2
    turned_rad = first * middle_m + (last - first) * middle_m**2 / (2 * length_m)
    return np.concatenate([[0], (np.diff(run_m) * np.exp(1j * turned_rad)).cumsum()])


def _cubics(records: list[Element], start: str, s_m: Floats) -> Floats:
    """A piecewise cubic, each of whose records holds from its `start` on."""
    values = np.zeros_like(s_m)
    for record in records:
        start_m, *coefficients = _numbers(record, f"{start} a b c d")
        values = np.where(s_m >= start_m - 1e-9, polyval(s_m - start_m, coefficients), values)
    return values


def _numbers(element: Element, names: str) -> list[float]:
    return [float(element.attrib[name]) for name in names.split()]
