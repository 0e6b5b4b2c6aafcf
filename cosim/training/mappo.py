"""Multi-agent PPO: the critic (Eq. 20), and the losses of critic and actor (Eqs. 21-23)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as surprise

from cosim.training.tensors import as_array, as_tensor
from cosim.training.torch_trainer import Descent
from cosim_agents.links.learned import LearnedPolicy
from cosim_protocol.arrays import Bools, Floats, Ints
from cosim_protocol.settings import Settings


class MappoSettings(Settings):
    discount: float = Field(0.99, ge=0, lt=1)
    """Gamma."""
    trace_decay: float = Field(0.8, ge=0, le=1)
    """Lambda of the advantage. 1 is the paper's: the reward-to-go minus the value."""
    clip: float = Field(0.2, gt=0)
    """Epsilon of Eqs. 21-23."""
    entropy: float = Field(0.002, ge=0)
    """Alpha of Eq. 23."""
    rate: float = Field(3e-3, gt=0)
    """Learning rate of actor and critic."""
    critic: int = Field(16, ge=1, le=4096)
    """Width of the critic's linear layer and of its GRU."""
    chunk_steps: int = Field(10, ge=1)
    """L, the steps over which gradients are taken."""
    minibatches: int = Field(4, ge=1)
    """Updates of actor and critic in each pass over an episode."""
    passes: int = Field(1, ge=1)
    """Passes over each episode."""


class Critic(nn.Module):
    """Values (T, V) of states (T, V, S), in units of reward per step: V times 1 - gamma."""

    def __init__(self, states: int, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(states, width)
        self.gru = nn.GRU(width, width)
        self.last = nn.Linear(width, 1)
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)

    def forward(self, states: Tensor, hidden: Tensor | None) -> tuple[Tensor, Tensor]:
        hiddens, _ = self.gru(self.first(states).relu(), hidden)
        return self.last(hiddens)[..., 0], hiddens


@dataclass
class Rollout:
    """T steps of V vehicles, which decided on L links."""

    states: Floats  # (T, V, S) what the critic sees, truth included
    rewards: Floats  # (T, V)
    alive: Bools  # (T, V) where the reward is defined
    inputs: NDArray[np.float32]  # (L, F) what the actor saw
    taken: Bools  # (L,)
    decision: Ints  # (L,) the link's step times V, plus its vehicle


class Decisions:
    """Collects what a policy saw and did."""

    def __init__(self) -> None:
        self._steps: list[tuple[NDArray[np.float32], Bools, Ints]] = []

    def add(self, policy: LearnedPolicy, available: Bools, links: Bools) -> None:
        runs, vehicles, _ = available.shape
        run, vehicle, _ = available.nonzero()
        decision = (len(self._steps) * runs + run) * vehicles + vehicle
        self._steps.append((policy.last_inputs, links[available], decision))

    def rollout(self, states: Floats, rewards: Floats) -> Rollout:
        """A reward of NaN marks a step that does not count."""
        inputs, taken, decision = zip(*self._steps, strict=True)
        return Rollout(
            np.nan_to_num(states),
            np.nan_to_num(rewards),
            np.isfinite(rewards),
            np.concatenate(inputs),
            np.concatenate(taken),
            np.concatenate(decision),
        )


def critic_loss(values: Tensor, old_values: Tensor, returns: Tensor, clip: float) -> Tensor:
    """Eq. 21, for each vehicle and step."""
    clipped = values.clamp(old_values - clip, old_values + clip)
    return torch.maximum((values - returns) ** 2, (clipped - returns) ** 2)


def actor_loss(
    ratio: Tensor, advantages: Tensor, entropy: Tensor, settings: MappoSettings
) -> Tensor:
    """Eq. 23, for each vehicle and step."""
    clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
    return -(torch.minimum(ratio * advantages, clipped * advantages) + settings.entropy * entropy)


def advantages_of(rollout: Rollout, values: Floats, settings: MappoSettings) -> Floats:
    """(T, V), in the critic's units. Where a vehicle's steps end, its value stands for the rest."""
    discount, advantages = settings.discount, np.zeros_like(values)
    for t in reversed(range(len(values) - 1)):
        ahead = values[t + 1] + settings.trace_decay * advantages[t + 1]
        gain = (1 - discount) * rollout.rewards[t] + discount * ahead - values[t]
        advantages[t] = gain * rollout.alive[t]
    return advantages


class Mappo:
    """Lines 17-19 and 24-29 of Algorithm 1. `actor` holds the parameters of `update`'s."""

    def __init__(self, actor: nn.Module, states: int, settings: MappoSettings, decays: bool):
        self._settings = settings
        self._device = next(actor.parameters()).device
        self._critic = Critic(states, settings.critic).to(self._device)
        self.descents = [Descent(net, settings.rate, decays) for net in (actor, self._critic)]

    def update(self, actor: Callable[[Tensor], Tensor], rollout: Rollout) -> Floats:
        """Learn from an episode. Returns the values (T, V) that the critic gave before."""
        settings, device = self._settings, self._device
        states, alive = as_tensor(rollout.states, device), as_tensor(rollout.alive, device)
        inputs, taken = as_tensor(rollout.inputs, device), as_tensor(rollout.taken, device)
        decision = torch.from_numpy(rollout.decision).to(device)
        with torch.no_grad():
            old_values, hiddens = self._critic(states, None)
            old_surprise = surprise(actor(inputs), taken, reduction="none")
        values: Floats = as_array(old_values).astype(float)
        advantages = advantages_of(rollout, values, settings)
        returns = as_tensor(values + advantages, device)
        weights = as_tensor(self._for_actor(advantages, rollout).ravel(), device)

        # A chunk is L steps of one vehicle; the last may overlap the one before it.
        steps, vehicles = values.shape
        length = min(settings.chunk_steps, steps)
        starts = torch.arange(0, steps, length, device=device).clamp(max=steps - length)
        hiddens = torch.cat([torch.zeros_like(hiddens[:1]), hiddens])
        for _ in range(settings.passes):
            chunks = torch.randperm(len(starts) * vehicles).to(device)
            for batch in chunks.chunk(settings.minibatches):
                start, vehicle = starts[batch // vehicles], batch % vehicles
                at = start + torch.arange(length, device=device)[:, None], vehicle
                counted = torch.zeros_like(alive).index_put(at, alive[at])
                count = counted.sum().clamp(min=1)

                new_values, _ = self._critic(states[at], hiddens[start, vehicle][None])
                losses = critic_loss(new_values, old_values[at], returns[at], settings.clip)
                self.descents[1].step((losses * alive[at]).sum() / count)

                links = counted.ravel()[decision].nonzero()[:, 0]
                logits = actor(inputs[links])
                gain = old_surprise[links] - surprise(logits, taken[links], reduction="none")
                entropy = surprise(logits, logits.sigmoid(), reduction="none")
                # A vehicle's action is all its links together, so their terms add up.
                actions, action = torch.unique_consecutive(decision[links], return_inverse=True)
                blank = torch.zeros(len(actions), device=device)
                ratio = blank.index_add(0, action, gain).exp()
                entropy = blank.index_add(0, action, entropy)
                losses = actor_loss(ratio, weights[actions], entropy, settings)
                self.descents[0].step(losses.sum() / count)
        return values / (1 - settings.discount)

    def _for_actor(self, advantages: Floats, rollout: Rollout) -> Floats:
        """Standardised, as is usual in MAPPO."""
        counted = advantages[rollout.alive] if rollout.alive.any() else advantages
        standardised: Floats = (advantages - counted.mean()) / (counted.std() + 1e-9)
        return standardised
