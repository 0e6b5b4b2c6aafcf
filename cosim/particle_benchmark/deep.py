"""The deep baselines: DQN, DDPG and MADDPG. E = S A counts the agents of all seeds."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from cosim.particle_benchmark.networks import Networks
from cosim.particle_benchmark.play import Transition, observation_sizes
from cosim.particle_benchmark.tasks import ACTIONS, Task
from cosim_protocol.arrays import Bools, Floats, Ints

DISCOUNT = 0.95
BATCH = 64
MEMORY_STEPS = 50_000
WARM_UP_STEPS = 200
FINAL_EXPLORATION = 0.1
EXPLORATION_STEPS = 1500
RATE = 4e-3
ACTOR_RATE = 2e-3
LOGIT_PENALTY = 1e-3
TAG_REWARD_SCALE = 0.05


class Batch(NamedTuple):
    """Remembered steps, each (E, B, ...). Actions are one-hot."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor
    next_observations: Tensor
    discounts: Tensor


class DeepTeam(ABC):
    """Epsilon-greedy agents that learn from replayed steps, each with networks of its own."""

    def __init__(self, task: Task, seeds: int, steps_per_update: int) -> None:
        sizes = observation_sizes(task)
        self._seeds, self._agents, self._observed = seeds, len(sizes), max(sizes)
        self._count = seeds * len(sizes)
        self._steps_per_update = steps_per_update
        self._reward_scale = TAG_REWARD_SCALE if task.is_tag else 1.0
        self._generator = torch.Generator().manual_seed(0)
        self._rng = np.random.default_rng(0)
        self._widths = [self._observed, ACTIONS, 1, self._observed, 1]
        self._memory = torch.empty(self._count, MEMORY_STEPS, sum(self._widths))
        self._steps = 0
        self._chooser = self._build()

    @abstractmethod
    def _build(self) -> Networks:
        """Make the networks, and return those whose largest output is the action."""

    @abstractmethod
    def _update(self, batch: Batch, learning: Tensor) -> Tensor:
        """Learn from a batch, and return its temporal-difference errors (E, B, 1)."""

    def act(self, observations: Floats, live: Bools, training: bool) -> Ints:
        inputs = torch.from_numpy(observations).float().view(self._count, 1, -1)
        scores = self._chooser(inputs, self._chooser.weights.detach())
        greedy: Ints = scores.numpy().argmax(axis=-1).reshape(self._seeds, self._agents)
        if not training:
            return greedy
        epsilon = max(FINAL_EXPLORATION, 1 - self._steps / EXPLORATION_STEPS)
        explores = self._rng.random(greedy.shape) < epsilon
        return np.where(explores, self._rng.integers(ACTIONS, size=greedy.shape), greedy)

    def learn(self, transition: Transition, live: Bools) -> Floats:
        fields = (
            transition.observations,
            np.eye(ACTIONS)[transition.actions],
            self._reward_scale * transition.rewards,
            transition.next_observations,
            np.repeat(DISCOUNT * ~transition.terminated, self._agents),
        )
        rows = np.hstack([field.reshape(self._count, -1) for field in fields])
        self._memory[:, self._steps % MEMORY_STEPS] = torch.from_numpy(rows)
        self._steps += 1
        if self._steps < WARM_UP_STEPS or self._steps % self._steps_per_update:
            return np.full(self._seeds, np.nan)

        picks = self._rng.integers(min(self._steps, MEMORY_STEPS), size=(self._seeds, BATCH))
        shared_picks = torch.from_numpy(picks.repeat(self._agents, axis=0))
        sample = self._memory[torch.arange(self._count)[:, None], shared_picks]
        batch = Batch(*torch.split(sample, self._widths, dim=-1))
        errors = self._update(batch, torch.from_numpy(live.repeat(self._agents)))
        squares = (errors / self._reward_scale).square().view(self._seeds, -1)
        losses: Floats = squares.mean(dim=1).double().numpy()
        return losses

    def _networks(self, inputs: int, outputs: int, rate: float) -> Networks:
        return Networks(self._count, inputs, outputs, rate, self._generator)


def _fit(
    networks: Networks, values: Tensor, next_values: Tensor, batch: Batch, learning: Tensor
) -> Tensor:
    targets = batch.rewards + batch.discounts * next_values
    networks.descend(huber_loss(values, targets, reduction="none", delta=5.0), learning)
    return targets - values.detach()


class Dqn(DeepTeam):
    """Independent Q-learning with a target network."""

    def _build(self) -> Networks:
        return self._networks(self._observed, ACTIONS, RATE)

    def _update(self, batch: Batch, learning: Tensor) -> Tensor:
        q = self._chooser
        values = (q(batch.observations) * batch.actions).sum(dim=-1, keepdim=True)
        next_values = q(batch.next_observations, q.target).amax(dim=-1, keepdim=True)
        return _fit(q, values, next_values, batch, learning)


class Ddpg(DeepTeam):
    """Actor and critic, with straight-through Gumbel-softmax samples as the discrete actions."""

    def _build(self) -> Networks:
        own = torch.zeros(self._count, 1, self._observed + ACTIONS)
        self._critic = self._networks(self._critic_inputs(own, own).shape[-1], 1, RATE)
        return self._networks(self._observed, ACTIONS, ACTOR_RATE)

    def _critic_inputs(self, own: Tensor, everyone: Tensor) -> Tensor:
        """What a critic sees, given each agent's observation and action (E, B, O + 5)."""
        return own

    def _update(self, batch: Batch, learning: Tensor) -> Tensor:
        actor, critic = self._chooser, self._critic
        taken = torch.cat([batch.observations, batch.actions], dim=-1)
        next_actions = _one_hot(actor(batch.next_observations, actor.target))
        following = torch.cat([batch.next_observations, next_actions], dim=-1)
        values = critic(self._critic_inputs(taken, taken))
        next_values = critic(self._critic_inputs(following, following), critic.target)
        errors = _fit(critic, values, next_values, batch, learning)

        logits = actor(batch.observations)
        gumbel = -(-torch.rand(logits.shape, generator=self._generator).log()).log()
        soft = (logits + gumbel).softmax(dim=-1)
        tried = torch.cat([batch.observations, _one_hot(soft) + soft - soft.detach()], dim=-1)
        gains = critic(self._critic_inputs(tried, taken), critic.weights.detach())
        actor.descend(LOGIT_PENALTY * logits.square().mean(dim=-1, keepdim=True) - gains, learning)
        return errors


class Maddpg(Ddpg):
    """DDPG whose critics also see the other agents' observations and actions."""

    def _critic_inputs(self, own: Tensor, everyone: Tensor) -> Tensor:
        by_seed = torch.unflatten(everyone, 0, (self._seeds, self._agents))
        others = [by_seed.roll(shift, dims=1).flatten(0, 1) for shift in range(1, self._agents)]
        return torch.cat([own, *others], dim=-1)


def _one_hot(scores: Tensor) -> Tensor:
    return (scores == scores.amax(dim=-1, keepdim=True)).float()
