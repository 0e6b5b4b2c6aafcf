"""The `makf-sr` link policy, which follows the price by changing one reward weight.

A vehicle's reward is what links take off its error, minus price × links. Its phi sums one term for
each neighbour, in block SKIP or USE, and one for itself, in block OWN. So Q is a sum too, and each
link is decided alone. Block USE's constant feature counts the links, so its weight holds the price.
"""

import numpy as np

from cosim_agents.links.policy import LinkPolicy
from cosim_agents.links.situation import FEATURES, Situation
from cosim_agents.makf_sr.learner import Learner
from cosim_agents.makf_sr.presets import Preset
from cosim_agents.makf_sr.storage import from_arrays
from cosim_agents.stored_weights import Weights, load_fitting
from cosim_protocol.arrays import Floats
from cosim_protocol.briefing import LinkOptions
from cosim_protocol.fleet import Seats

KIND = "makf-sr"
BLOCKS = SKIP, USE, OWN = range(3)

# The vehicle's own deviation is left out. It depends on past links, and a linear reward on it
# made the policy take too few of them; the silences carry that history instead.
OF_LINK = ("recent_silence", "long_silence", "last_size")
_SHARED = (*OF_LINK, "own_poles", "neighbours", "youth")
STATE = (*_SHARED, "quiet", "keeps_no_variance")
_COLUMNS = [FEATURES.index(name) for name in _SHARED]


def link_states(situation: Situation) -> Floats:
    """`STATE` for each link, (R, N, M, len(STATE)). `quiet` is 1 if nobody was heard lately."""
    states = np.empty((*situation.available.shape, len(STATE)))
    states[..., :-2] = situation.features[..., _COLUMNS]
    recency = situation.available * (1 - states[..., STATE.index("recent_silence")])
    states[..., -2] = 1 / (1 + recency.sum(axis=-1, keepdims=True))
    states[..., -1] = np.isnan(situation.variance_m2)[..., None]
    return states


class MakfSr(LinkPolicy):
    """Takes the links for which Q(USE) exceeds Q(SKIP) at the present price. It never learns."""

    weights_kind = KIND

    def __init__(self, options: LinkOptions, seats: Seats) -> None:
        super().__init__(options, seats)
        self._learner, self._trained_price_m = load_fitting(KIND, options.weights, link_learner)

    def scores(self, situation: Situation) -> Floats:
        available = situation.available
        bonuses_m = np.zeros((len(available), len(BLOCKS)))
        bonuses_m[:, USE] = self._trained_price_m - situation.observations.price_m
        values_m = self._learner.values(
            link_states(situation)[available], bonuses_m[available.nonzero()[0]]
        )
        scores = np.zeros(available.shape)
        scores[available] = values_m[:, USE] - values_m[:, SKIP]
        return scores


def link_learner(weights: Weights) -> tuple[Learner, float]:
    """The learner in a weights file, and the price at which it learned."""
    learner = from_arrays(weights.arrays, Preset(**weights.config["learner"]))
    if learner.values(np.zeros(len(STATE))).shape != (len(BLOCKS),):
        raise ValueError(f"it has {learner.actions} blocks")
    return learner, float(weights.config["price"])
