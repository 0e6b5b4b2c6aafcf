"""The lanes that vehicles drive on, whether SUMO or a street plan made them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cosim_bridge.traffic.curves import Curve, to_xy
from cosim_protocol.arrays import Floats


@dataclass(frozen=True)
class Turn:
    """A way across a junction, from the end of one lane to the start of another."""

    from_road: int
    from_lane: int
    to_road: int
    to_lane: int
    centre: Curve


@dataclass(frozen=True)
class Network:
    """One-way roads, each with its lanes from right to left, and the turns between them.

    Every centre line runs in the driving direction, with its points about a metre apart.
    """

    roads: list[list[Curve]]
    turns: list[Turn]

    @cached_property
    def exits(self) -> dict[int, dict[int, list[int]]]:
        """For each road and each road after it, the turns between the two."""
        exits: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, turn in enumerate(self.turns):
            exits[turn.from_road][turn.to_road].append(index)
        return exits

    def centre_lines(self) -> list[Floats]:
        lanes = [lane for road in self.roads for lane in road]
        return [to_xy(line) for line in (*lanes, *(turn.centre for turn in self.turns))]

    def wander(
        self, starts: list[int], length_m: float, rng: np.random.Generator
    ) -> list[list[int]]:
        """Routes that take a random road at each junction, as CARLA's autopilot does."""
        choices = {road: list(exits) for road, exits in self.exits.items()}
        routes = []
        for start, own_rng in zip(starts, rng.spawn(len(starts)), strict=True):
            route, left_m = [start], length_m
            while left_m > 0:
                ahead = choices[route[-1]]
                route.append(ahead[int(own_rng.random() * len(ahead))])
                left_m -= len(self.roads[route[-1]][0])
            routes.append(route)
        return routes
