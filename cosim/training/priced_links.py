"""Trains the `mappo` link policy, for a cost of error + price × links, beside a fixed agent.

One link changes the error by centimetres, and noise by decimetres. So all runs of an episode
meet the same noise, the first takes every link, and the others are charged what they lose to it.
"""

from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt

from cosim.scenario import AgentSettings
from cosim.simulator import Simulator, seats_for
from cosim.training.episodes import EpisodeSettings
from cosim.training.mappo import Decisions, Mappo, MappoSettings
from cosim.training.torch_trainer import TorchTrainer
from cosim.training.trainer import Job, TrainingSettings
from cosim.training.twins import lost_m
from cosim_agents.links import mappo as policy
from cosim_agents.links.learned import LearnedPolicy
from cosim_agents.links.situation import Situation
from cosim_agents.registry import cooperating_agent
from cosim_protocol.arrays import Floats

STATES = 8


class PricedLinksSettings(TrainingSettings):
    agent: AgentSettings = AgentSettings()
    actor: tuple[PositiveInt, ...] = (32, 32)
    """The actor's hidden layers."""
    mappo: MappoSettings = MappoSettings()
    prices_m: tuple[PositiveFloat, PositiveFloat] = (0.002, 0.2)
    """The range from which each vehicle's price is drawn, evenly in its logarithm."""
    runs: int = Field(3, ge=1, le=100)
    """Runs of the policy beside each run with all links."""


class _Exploring(policy.Mappo):
    """Samples its actions, and gives each vehicle a price of its own."""

    own_prices_m: Floats  # (R, N)

    scores = LearnedPolicy.scores

    def prices_m(self, situation: Situation) -> Floats:
        return self.own_prices_m[situation.available.nonzero()[:2]]


class PricedLinksTrainer(TorchTrainer):
    presets: ClassVar = {
        "default": PricedLinksSettings(
            episodes=80,
            episode=EpisodeSettings(towns=2, varied_share=0.2),
            agent=AgentSettings(name="neural-icp"),
            mappo=MappoSettings(discount=0.98, trace_decay=0.9, entropy=0, minibatches=8, passes=2),
        )
    }
    shown = ("cost_m", "link_share")
    settings: PricedLinksSettings

    def __init__(self, settings: PricedLinksSettings, job: Job) -> None:
        super().__init__(settings, job)
        self._agent: Any = cooperating_agent(settings.agent.name)
        self._layers = self.first_layers(policy.KIND, policy.shapes_of, "actor", ["actor"])
        self._mappo = Mappo(self.network, STATES, settings.mappo, decays=True)
        self.descents = self._mappo.descents

    def learn(self, index: int) -> dict[str, float]:
        settings, episode = self.settings, self.episodes[index]
        scenario = episode.scenario.model_copy(update={"agent": settings.agent})
        runs, briefing = settings.runs + 1, scenario.briefing()
        seats = seats_for(scenario.seed, range(runs), episode.trace.vehicles)
        agent = self._agent(briefing, seats)
        agent.links.policy = exploring = _Exploring(briefing.links, seats, self._layers)
        cheapest_m, dearest_m = settings.prices_m
        prices_m = cheapest_m * (dearest_m / cheapest_m) ** torch.rand(seats.shape).double().numpy()
        prices_m[0] = 0
        exploring.own_prices_m = prices_m

        decisions, steps = Decisions(), []
        for record in Simulator(scenario, episode.trace, [0] * runs).run(agent):
            situation = agent.links.situation
            decisions.add(exploring, situation.available, record.links)
            error_m = record.estimates.position_m - record.frame.position_m
            counts = record.links.sum(axis=2), situation.available.sum(axis=2)
            steps.append((error_m, *counts, situation.age_steps, situation.variance_m2.copy()))
        errors_m, links, available, age_steps, variance_m2 = map(np.array, zip(*steps, strict=True))

        losses_m = np.full(links.shape, np.nan)
        losses_m[:, 1:] = lost_m(errors_m)
        costs_m = losses_m + prices_m * links
        # The critic must not see what a step's links did, so it gets the errors of the step before.
        gap_m = _before(np.linalg.norm(errors_m - errors_m[:, :1], axis=-1))
        states = np.broadcast_arrays(
            5 * gap_m,
            10 * _before(losses_m),
            _before(links),
            available,
            np.sqrt(variance_m2),
            np.exp(-age_steps / 100),
            10 * prices_m,
            np.log(np.maximum(prices_m, cheapest_m) / policy.TYPICAL_PRICE_M),
        )
        states = np.arcsinh(np.stack(states, axis=-1)).reshape(len(steps), -1, STATES)
        self._mappo.update(
            exploring.actor, decisions.rollout(states, -costs_m.reshape(len(steps), -1))
        )
        error_m = np.linalg.norm(errors_m, axis=-1)
        return {
            "cost_m": float(np.nanmean((error_m + prices_m * links)[:, 1:])),
            "added_error_m": float(np.nanmean(error_m[:, 1:] - error_m[:, :1])),
            "expected_added_error_m": float(np.nanmean(losses_m)),
            "link_share": links[:, 1:].sum() / max(available[:, 1:].sum(), 1),
            "varied": episode.varied,
        }


def _before(values: Floats) -> Floats:
    return np.concatenate([np.zeros_like(values[:1]), values[:-1]])
