"""Episodes of all seeds, side by side. Shapes use S seeds, A agents and O observed numbers."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from cosim.particle_benchmark.tasks import Task, contacts
from cosim_protocol.arrays import Bools, Floats, Ints


@dataclass
class Transition:
    observations: Floats
    """(S, A, O), padded with zeros for agents that observe less."""
    actions: Ints
    rewards: Floats
    next_observations: Floats
    terminated: Bools
    """(S,): nothing follows."""
    last: Bools
    """(S,): terminated, or cut short."""


class Team(Protocol):
    """All agents of all seeds under one method. Seeds that are not `live` have finished."""

    def act(self, observations: Floats, live: Bools, training: bool) -> Ints:
        """Actions (S, A)."""

    def learn(self, transition: Transition, live: Bools) -> Floats:
        """Take in a step, and return the losses (S,), or NaN where there is none yet."""


@dataclass
class Episodes:
    """What one seed played. Returns and losses are means over the agents."""

    steps: list[int] = field(default_factory=list)
    returns: list[float] = field(default_factory=list)
    contacts: list[int] = field(default_factory=list)
    loss: float | None = None


def observation_sizes(task: Task) -> list[int]:
    environment = task.make()
    return [environment.observation_space(agent).shape[0] for agent in environment.agents]


def play(
    task: Task, team: Team, seeds: int, training: bool, episodes: int = 0, steps: int = 0
) -> list[Episodes]:
    """Play whole episodes until each seed has had both `episodes` and `steps`.

    Every team meets the same starting positions, which differ between training and testing.
    """
    environments = [task.make() for _ in range(seeds)]
    sizes = observation_sizes(task)
    observations = np.zeros((seeds, len(sizes), max(sizes)))
    for seed, environment in enumerate(environments):
        environment.reset(seed=2 * seed + training)
        _observe(environment, observations[seed])
    played = [Episodes() for _ in range(seeds)]
    returns, touches = np.zeros(seeds), np.zeros(seeds, dtype=int)
    losses = []
    live = np.ones(seeds, dtype=bool)

    while live.any():
        actions = team.act(observations, live, training)
        step = _step(environments, observations, actions, live)
        if training:
            losses.append(np.where(live, team.learn(step, live), np.nan))
        returns += step.rewards.mean(axis=1)
        observations = step.next_observations.copy()
        for seed in np.flatnonzero(live).tolist():
            environment, record = environments[seed], played[seed]
            touches[seed] += contacts(environment.world)
            if step.last[seed]:
                record.steps.append(environment.steps)
                record.returns.append(float(returns[seed]))
                record.contacts.append(int(touches[seed]))
                returns[seed] = touches[seed] = 0
                live[seed] = len(record.steps) < episodes or sum(record.steps) < steps
                environment.reset()
                _observe(environment, observations[seed])

    for record, seed_losses in zip(played, np.transpose(losses), strict=False):
        if not np.isnan(seed_losses).all():
            record.loss = float(np.nanmean(seed_losses))
    return played


def _step(environments: list[Any], observations: Floats, actions: Ints, live: Bools) -> Transition:
    rewards, following = np.zeros(actions.shape), np.zeros_like(observations)
    terminated, truncated = np.zeros_like(live), np.zeros_like(live)
    for seed in np.flatnonzero(live):
        environment = environments[seed]
        for action in actions[seed].tolist():
            environment.step(action)
        rewards[seed] = list(environment.rewards.values())
        terminated[seed] = any(environment.terminations.values())
        truncated[seed] = any(environment.truncations.values())
        _observe(environment, following[seed])
    return Transition(observations, actions, rewards, following, terminated, terminated | truncated)


def _observe(environment: Any, out: Floats) -> None:
    for row, agent in zip(out, environment.agents, strict=True):
        observation = environment.observe(agent)
        row[: len(observation)] = observation
