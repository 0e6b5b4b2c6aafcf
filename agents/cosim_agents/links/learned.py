"""A link policy that is an actor network, applied to each link alike."""

from abc import abstractmethod

import numpy as np
import torch
from torch import nn

from cosim_agents.links.policy import LinkPolicy
from cosim_agents.links.situation import Situation
from cosim_agents.networks import as_array, as_tensor
from cosim_protocol.arrays import Floats
from cosim_protocol.briefing import LinkOptions
from cosim_protocol.fleet import Seats


class LearnedPolicy(LinkPolicy):
    """Takes each link with the chance sigmoid(actor(inputs)). Training reads `last_inputs`."""

    def __init__(self, options: LinkOptions, seats: Seats, actor: nn.Module) -> None:
        super().__init__(options, seats)
        self._actor = actor
        self._device = next(actor.parameters()).device

    @abstractmethod
    def inputs(self, situation: Situation) -> Floats:
        """One row for each available link."""

    def scores(self, situation: Situation) -> Floats:
        return self.probabilities(situation) - self.chance(situation)

    def probabilities(self, situation: Situation) -> Floats:
        self.last_inputs = as_tensor(self.inputs(situation), self._device)
        probabilities = np.zeros(situation.available.shape)
        with torch.no_grad():
            logits = self._actor(self.last_inputs)
        probabilities[situation.available] = as_array(logits.sigmoid())[:, 0]
        return probabilities
