"""What a link policy must do."""

from abc import ABC, abstractmethod

from cosim_agents.links.situation import Situation
from cosim_protocol.arrays import Floats
from cosim_protocol.briefing import LinkOptions
from cosim_protocol.draws import uniform
from cosim_protocol.fleet import Seats


class LinkPolicy(ABC):
    weights_kind: str | None = None  # of `links.weights`, if it loads them

    def __init__(self, options: LinkOptions, seats: Seats) -> None:
        self.options = options
        self.seats = seats
        self.max_neighbours = options.max_neighbours

    @abstractmethod
    def scores(self, situation: Situation) -> Floats:
        """(R, N, M). A link is wanted if its score is positive; under a cap, the highest are."""

    def chance(self, situation: Situation) -> Floats:
        """A uniform draw for each link in this step, from the vehicle's own seed."""
        seen = situation.observations
        return uniform(self.seats.seeds[..., None], seen.step, seen.neighbours)
