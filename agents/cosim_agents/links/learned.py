"""A link policy that is an actor network, applied to each link alike."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from cosim_agents.layers import Array, Layers
from cosim_agents.links.policy import LinkPolicy
from cosim_agents.links.situation import Situation
from cosim_protocol.arrays import Floats
from cosim_protocol.briefing import LinkOptions
from cosim_protocol.fleet import Seats


class LearnedPolicy(LinkPolicy):
    """Takes each link with the chance sigmoid(actor(inputs)). Training reads `last_inputs`."""

    def __init__(self, options: LinkOptions, seats: Seats, layers: Layers) -> None:
        super().__init__(options, seats)
        self.layers = layers

    @abstractmethod
    def inputs(self, situation: Situation) -> NDArray[np.float32]:
        """One row for each available link."""

    def actor(self, inputs: Array) -> Array:
        """A logit for each row."""
        return self.layers.perceptron("actor", inputs)[:, 0]

    def scores(self, situation: Situation) -> Floats:
        probabilities: Floats = 1 / (1 + np.exp(-self.logits(situation)))
        return probabilities - self.chance(situation)

    def logits(self, situation: Situation) -> Floats:
        """(R, N, M)"""
        self.last_inputs = self.inputs(situation)
        logits = np.zeros(situation.available.shape)
        outputs = self.actor(self.layers.array(self.last_inputs))
        logits[situation.available] = self.layers.numpy(outputs)
        return logits
