"""The link policies that learn nothing."""

import numpy as np

from cosim_agents.links.policy import LinkPolicy
from cosim_agents.links.situation import Situation
from cosim_protocol.arrays import Floats
from cosim_protocol.briefing import LinkOptions
from cosim_protocol.fleet import Seats


def _nearness(situation: Situation) -> Floats:
    """Positive, and falling with measured distance; a neighbour that was not sensed comes last."""
    return np.nan_to_num(1 + 1 / (1 + situation.distance_m), nan=0.5)


class All(LinkPolicy):
    """Every neighbour; under a cap, the nearest ones."""

    def scores(self, situation: Situation) -> Floats:
        if self.max_neighbours is None:
            return np.ones(situation.available.shape)
        return _nearness(situation)


class Nobody(LinkPolicy):
    def scores(self, situation: Situation) -> Floats:
        return np.zeros(situation.available.shape)


class Nearest(LinkPolicy):
    """The `max_neighbours` nearest within `within_m`; with neither set, the one nearest."""

    def __init__(self, options: LinkOptions, seats: Seats) -> None:
        super().__init__(options, seats)
        if options.max_neighbours is None and options.within_m is None:
            self.max_neighbours = 1

    def scores(self, situation: Situation) -> Floats:
        if self.options.within_m is None:
            return _nearness(situation)
        return _nearness(situation) * (situation.distance_m <= self.options.within_m)


class Random(LinkPolicy):
    """Each neighbour with the chance `share`."""

    def scores(self, situation: Situation) -> Floats:
        return self.options.share - self.chance(situation)
