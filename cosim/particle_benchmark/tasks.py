"""The paper's scenarios, and one sanity check, as mpe2 environments."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from mpe2 import simple_spread_v4, simple_tag_v4, simple_v3
from mpe2.simple_tag.simple_tag import Scenario

ACTIONS = 5
LEAVING_PENALTY = 50.0


class GuidedTag(Scenario):  # type: ignore[misc]
    """Tag with rewards shaped by distance, which ends when anyone leaves the square of ±1."""

    def is_terminal(self, world: Any) -> bool:
        return any(map(_is_outside, world.agents))

    def reward(self, agent: Any, world: Any) -> float:
        per_contact = 500 if len(world.agents) == 2 else 100
        predators, prey = self.adversaries(world), self.good_agents(world)
        reward = -LEAVING_PENALTY * _is_outside(agent)
        if agent.adversary:
            reward -= 0.1 * sum(min(_distance(a, b) for b in prey) for a in predators)
            return reward + per_contact * _contacts(predators, prey)
        reward += 0.1 * sum(_distance(a, agent) for a in predators)
        reward -= sum(map(_edge_penalty, _position(agent)))
        return reward - per_contact * _contacts(predators, [agent])


def contacts(world: Any) -> int:
    """Pairs that touch: predators with prey in tag, and any two agents otherwise."""
    if predators := [agent for agent in world.agents if getattr(agent, "adversary", False)]:
        return _contacts(predators, [agent for agent in world.agents if not agent.adversary])
    return _contacts(world.agents[:1], world.agents[1:])


def _position(agent: Any) -> list[float]:
    position: list[float] = agent.state.p_pos.tolist()
    return position


def _distance(a: Any, b: Any) -> float:
    return math.dist(_position(a), _position(b))


def _contacts(these: list[Any], those: list[Any]) -> int:
    return sum(_distance(a, b) < a.size + b.size for a in these for b in those)


def _is_outside(agent: Any) -> bool:
    return max(map(abs, _position(agent))) > 1


def _edge_penalty(coordinate: float) -> float:
    """mpe2's penalty on prey, which it does not offer apart from the rest of its reward."""
    x = abs(coordinate)
    return 10 * max(x - 0.9, 0) if x < 1 else min(math.exp(2 * x - 2), 10)


def _tag(predators: int, prey: int) -> Any:
    environment = simple_tag_v4.raw_env(
        num_good=prey, num_adversaries=predators, num_obstacles=0, max_cycles=100
    )
    environment.scenario = GuidedTag()
    return environment


@dataclass(frozen=True)
class Task:
    title: str
    make: Callable[[], Any]
    """A new PettingZoo environment, in which agents take turns."""
    is_tag: bool = False
    long_factor: int = 1
    """How many times the long budget the networks get here, where they learn most slowly."""


TASKS = {
    "cooperation": Task("Cooperation", partial(simple_spread_v4.raw_env, N=2)),
    "competition": Task("Competition", partial(_tag, 1, 1), is_tag=True, long_factor=3),
    "1v2": Task("Predator-prey 1v2", partial(_tag, 1, 2), is_tag=True),
    "2v1": Task("Predator-prey 2v1", partial(_tag, 2, 1), is_tag=True),
    "simple": Task("Reach a landmark", simple_v3.raw_env),
}
