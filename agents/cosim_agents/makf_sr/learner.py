"""One agent's MAKF-SR learner."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from cosim_agents.makf_sr.features import RadialBasis
from cosim_agents.makf_sr.filters import RewardFilter, SuccessorFilter
from cosim_agents.makf_sr.presets import PRESETS, Preset
from cosim_protocol.arrays import Floats


@dataclass
class Learner:
    """Q(s, a) = theta' M phi(s, a), where phi holds f(s) in block a and zeros elsewhere.

    M describes what follows an action and theta what that is worth, so a new reward needs only
    a new theta. With A actions and F features f(s), theta is (A F,) and M is (A F, A F).

    An episode is `begin_episode`, then `explore` and `learn` in turn.
    """

    basis: RadialBasis
    reward: RewardFilter
    successor: SuccessorFilter
    preset: Preset
    _trace: Floats | float = field(default=0.0, init=False)
    _planned_action: int | None = field(default=None, init=False)

    @classmethod
    def fresh(cls, basis: RadialBasis, actions: int, preset: Preset = PRESETS["tuned"]) -> Self:
        prior = actions * basis.size, preset.prior_variance
        return cls(basis, RewardFilter.fresh(*prior), SuccessorFilter.fresh(*prior), preset)

    @property
    def actions(self) -> int:
        return len(self.reward.weights) // self.basis.size

    def values(self, states: Floats, bonuses: Floats | None = None) -> Floats:
        """Q (..., A) of states (..., D).

        `bonuses` (..., A) are added to every reward of each action, now and in the future, by
        adding them to the weights in theta of the blocks' constant features.
        """
        weights = self.reward.weights @ self.successor.matrix
        if bonuses is not None:
            weights = weights + bonuses @ self.successor.matrix[:: self.basis.size]
        blocks = weights.reshape(*weights.shape[:-1], self.actions, self.basis.size)
        values: Floats = np.vecdot(blocks, self.basis(states)[..., None, :])
        return values

    def begin_episode(self) -> None:
        self._trace, self._planned_action = 0.0, None

    def explore(self, state: Floats, rng: np.random.Generator) -> int:
        """The action to take while learning."""
        if self._planned_action is not None:
            return self._planned_action
        return _draw(self._policy(state), rng)

    def learn(
        self,
        state: Floats,
        action: int,
        reward: float,
        next_state: Floats | None,
        rng: np.random.Generator,
    ) -> float:
        """Update theta, M and the basis, and return the loss (theta' phi - r)² before that.

        `next_state` is None where the episode has ended, but not where it was only cut short.
        """
        certainly = np.eye(self.actions)
        phi = self._features(state, certainly[action])
        next_phi = np.zeros_like(phi)
        if next_state is not None:
            policy = self._policy(next_state)
            self._planned_action = _draw(policy, rng)
            if self.preset.exploration is None:
                policy = certainly[self._planned_action]
            next_phi = self._features(next_state, policy)
        loss = self.update_filters(phi, reward, next_phi)
        if self.preset.adapts_basis:
            self.basis.descend(state, float(self.reward.weights @ phi), reward)
        return loss

    def update_filters(self, phi: Floats, reward: float, next_phi: Floats) -> float:
        """The part of `learn` that changes theta and M, for a caller that makes phi itself."""
        preset = self.preset
        z = g = phi - preset.discount * next_phi
        if preset.trace_decay is not None:
            z = self._trace = preset.trace_decay * preset.discount * self._trace + phi
        self.successor.update(phi, g, z, preset.successor_drift)
        return self.reward.update(phi, reward, preset.reward_drift) ** 2

    def _features(self, state: Floats, policy: Floats) -> Floats:
        """phi(s, a), averaged over the actions' probabilities."""
        return (policy[:, None] * self.basis(state)).ravel()

    def _policy(self, state: Floats) -> Floats:
        """The probabilities (A,) of the actions while learning."""
        epsilon = self.preset.exploration
        if epsilon is None:
            policy = np.full(self.actions, 1 / (self.actions - 1))
            policy[self.values(state).argmax()] = 0
            return policy
        policy = np.full(self.actions, epsilon / self.actions)
        if epsilon < 1:
            policy[self.values(state).argmax()] += 1 - epsilon
        return policy


def _draw(probabilities: Floats, rng: np.random.Generator) -> int:
    return int(probabilities[:-1].cumsum().searchsorted(rng.random(), side="right"))
