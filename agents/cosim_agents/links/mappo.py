"""The `mappo` link policy: for any cooperating agent, and any price of a link."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosim_agents.layers import Array, Layers, Shapes, perceptron_shapes
from cosim_agents.links.learned import LearnedPolicy
from cosim_agents.links.situation import FEATURES, Situation
from cosim_protocol.arrays import Floats
from cosim_protocol.briefing import LinkOptions
from cosim_protocol.fleet import Seats

KIND = "mappo"
TYPICAL_PRICE_M = 0.02
SHARPNESS = 3.0


def shapes_of(config: Mapping[str, Any]) -> Shapes:
    return perceptron_shapes("actor", len(FEATURES) + 1, *config["actor"], 1)


class Mappo(LearnedPolicy):
    """Takes the links that are worth more than their price. Only training draws at random.

        logit = SHARPNESS (ln worth - ln price),   ln (worth / TYPICAL_PRICE_M) = perceptron

    The perceptron reads the price beside the features, since it tells how many other links are
    taken; but within bounds, so that a price of 0 takes every link and a huge one none.
    """

    weights_kind = KIND

    def __init__(self, options: LinkOptions, seats: Seats, layers: Layers | None = None) -> None:
        super().__init__(options, seats, layers or Layers.load(KIND, options.weights, shapes_of))

    def prices_m(self, situation: Situation) -> Floats:
        """One for each available link."""
        return situation.observations.price_m[situation.available.nonzero()[0]]

    def inputs(self, situation: Situation) -> NDArray[np.float32]:
        price = np.log(np.maximum(self.prices_m(situation), 1e-12) / TYPICAL_PRICE_M)
        parts = 4 * situation.features[situation.available] - 2, price[:, None]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def actor(self, inputs: Array) -> Array:
        return SHARPNESS * (super().actor(inputs.clip(-2.5, 2.5)) - inputs[:, -1])

    def scores(self, situation: Situation) -> Floats:
        return self.logits(situation)
