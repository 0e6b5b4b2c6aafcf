"""MAKF-SR's agents on the particle tasks, and the two that do not learn."""

from collections.abc import Iterator

import numpy as np

from cosim.particle_benchmark.play import Transition, observation_sizes
from cosim.particle_benchmark.tasks import ACTIONS, Task
from cosim_agents.makf_sr.features import RadialBasis
from cosim_agents.makf_sr.learner import Learner
from cosim_agents.makf_sr.presets import PRESETS
from cosim_protocol.arrays import Bools, Floats, Ints

# From an observation's first four numbers to the position plus 0.3 s of the velocity.
LOOK_AHEAD = np.array([[0.3, 0, 1, 0], [0, 0.3, 0, 1]])


class Motionless:
    def act(self, observations: Floats, live: Bools, training: bool) -> Ints:
        return np.zeros(observations.shape[:2], dtype=np.int64)

    def learn(self, transition: Transition, live: Bools) -> Floats:
        return np.full(len(live), np.nan)


class Random(Motionless):
    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)

    def act(self, observations: Floats, live: Bools, training: bool) -> Ints:
        return self._rng.integers(ACTIONS, size=observations.shape[:2])


class SuccessorTeam:
    """An independent learner for each agent of each seed, greedy when tested."""

    def __init__(self, task: Task, seeds: int, preset: str) -> None:
        sizes = observation_sizes(task)
        on_grid = task.is_tag and preset != "paper"
        # Each agent's state is a linear view of its padded observation.
        self._views = [
            LOOK_AHEAD @ np.eye(4, max(sizes)) if on_grid else np.eye(size, max(sizes))
            for size in sizes
        ]
        # The second word keeps these streams apart from the environments'.
        self._rngs = [np.random.default_rng([seed, 1]) for seed in range(seeds)]
        self._learners = [
            [
                Learner.fresh(_basis(preset, on_grid, size, rng), ACTIONS, PRESETS[preset])
                for size in sizes
            ]
            for rng in self._rngs
        ]

    def act(self, observations: Floats, live: Bools, training: bool) -> Ints:
        actions = np.zeros(observations.shape[:2], dtype=np.int64)
        for seed, agent, learner in self._each(live):
            state = self._views[agent] @ observations[seed, agent]
            if training:
                actions[seed, agent] = learner.explore(state, self._rngs[seed])
            else:
                actions[seed, agent] = learner.values(state).argmax()
        return actions

    def learn(self, transition: Transition, live: Bools) -> Floats:
        losses = np.zeros(transition.rewards.shape)
        for seed, agent, learner in self._each(live):
            view = self._views[agent]
            next_state = view @ transition.next_observations[seed, agent]
            losses[seed, agent] = learner.learn(
                view @ transition.observations[seed, agent],
                transition.actions[seed, agent],
                transition.rewards[seed, agent],
                None if transition.terminated[seed] else next_state,
                self._rngs[seed],
            )
            if transition.last[seed]:
                learner.begin_episode()
        means: Floats = losses.mean(axis=1)
        return means

    def _each(self, live: Bools) -> Iterator[tuple[int, int, Learner]]:
        for seed in np.flatnonzero(live).tolist():
            for agent, learner in enumerate(self._learners[seed]):
                yield seed, agent, learner


def _basis(preset: str, on_grid: bool, size: int, rng: np.random.Generator) -> RadialBasis:
    if on_grid:
        return RadialBasis.grid((-1, 0, 1), (-1, 0, 1), variance=0.25)
    count = 30 if preset == "tuned" else 9
    return RadialBasis.scattered(count, size, 2.0 if preset == "paper" else 4.0, rng)
