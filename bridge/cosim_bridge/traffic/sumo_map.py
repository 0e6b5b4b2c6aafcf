"""A map that SUMO has converted: its lanes, its routes, and its own poles and buildings."""

import xml.etree.ElementTree as xml
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cosim_bridge.traffic.curves import Curve, evenly, to_xy
from cosim_bridge.traffic.network import Network, Turn
from cosim_bridge.traffic.sumo_tools import NET, OBJECTS, find_routes, parse_shape
from cosim_bridge.worlds.base import Scene
from cosim_protocol.errors import CosimError, import_extra

CAR = "passenger"
POLE_TYPES = {"pole", "streetlamp"}


class SumoMap:
    """The largest part of the map in which a car can get from every road to every other."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        net = import_extra("sumolib", "sumo").net.readNet(str(scratch / NET), withInternal=True)
        edges = _largest_loop(net.getEdges(withInternal=False))
        self._names = [edge.getID() for edge in edges]
        roads = [[lane for lane in edge.getLanes() if lane.allows(CAR)] for edge in edges]
        places = {lane: (r, at) for r, lanes in enumerate(roads) for at, lane in enumerate(lanes)}
        turns = [
            Turn(*places[link.getFromLane()], *places[link.getToLane()], _turn(net, link))
            for edge in edges
            for link in _links(edge)
            if link.getToLane() in places
        ]
        self.network = Network([[evenly(_centre(lane)) for lane in r] for r in roads], turns)

    def route(
        self, starts: list[int], length_m: float, rng: np.random.Generator
    ) -> list[list[int]]:
        """SUMO's routes from one random destination to the next."""
        lanes = [road[0] for road in self.network.roads]
        tours = []
        for start, own_rng in zip(starts, rng.spawn(len(starts)), strict=True):
            tour, left_m = [start], length_m
            while left_m > 0 or len(tour) < 3:
                here, there = tour[-1], int(own_rng.integers(len(lanes)))
                if there != here:
                    tour.append(there)
                    left_m -= abs(lanes[there][0] - lanes[here][-1]) + len(lanes[there]) - 1
            tours.append([self._names[road] for road in tour])
        roads = {name: road for road, name in enumerate(self._names)}
        return [[roads[name] for name in route] for route in find_routes(tours, self._scratch)]

    def own_scene(self) -> Scene:
        """The objects of an OpenDRIVE map that are poles, street lamps or buildings."""
        path = self._scratch / OBJECTS
        poles, buildings_m = [], []
        for item in xml.parse(path).getroot() if path.exists() else ():
            shape = parse_shape(item.get("shape") or f"{item.get('x')},{item.get('y')}")
            corners = shape[:-1] if len(shape) > 1 and shape[0] == shape[-1] else shape
            kind = item.get("type", "").lower()
            if kind in POLE_TYPES:
                poles.append(corners.mean())
            elif kind == "building" and len(corners) >= 3:
                buildings_m.append(to_xy(corners))
        return Scene(to_xy(np.array(poles, complex)), buildings_m)


def _links(edge: Any) -> list[Any]:
    links = [link for lane in edge.getLanes() if lane.allows(CAR) for link in lane.getOutgoing()]
    return [link for link in links if link.getToLane().allows(CAR) and link.allows(CAR)]


def _largest_loop(edges: list[Any]) -> list[Any]:
    rows = {edge: row for row, edge in enumerate(edges)}
    pairs = [
        (rows[e], rows[link.getTo()]) for e in edges for link in _links(e) if link.getTo() in rows
    ]
    if pairs:
        graph = coo_array((np.ones(len(pairs)), np.transpose(pairs)), shape=(len(edges),) * 2)
        _, parts = connected_components(graph, connection="strong")
        largest = np.flatnonzero(parts == np.bincount(parts).argmax())
        if len(largest) > 1:
            return [edges[row] for row in largest]
    raise CosimError(
        "This map has no roads on which a car could keep driving. "
        "It needs a loop or a two-way road that is open to passenger cars."
    )


def _centre(lane: Any) -> Curve:
    return np.array([complex(x, y) for x, y in lane.getShape()])


def _turn(net: Any, link: Any) -> Curve:
    """SUMO may split a turn into several lanes, or give it none."""
    parts = [_centre(link.getFromLane())[-1:]]
    end = _centre(link.getToLane())[:1]
    while link.getViaLaneID():
        lane = net.getLane(link.getViaLaneID())
        parts.append(_centre(lane))
        link = lane.getOutgoing()[0]
    return evenly(np.concatenate([*parts, end]))
