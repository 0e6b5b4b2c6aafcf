"""Trains the `makf-sr` link policy, from vehicles that toss a coin for each link.

The learner finds what follows a link under that random policy. Acting greedily on it is one step
of policy improvement, at any price.

One link changes the error by centimetres, and noise by decimetres. So a twin run with the same
noise takes every link, and a vehicle is charged only for the error that it adds to the twin's.
"""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from cosim.dotted_keys import changed
from cosim.scenario import LinkSettings
from cosim.simulator import Simulator
from cosim.training.episodes import Episode, EpisodeSettings
from cosim.training.trainer import Arrays, Job, Trainer, TrainingSettings
from cosim.training.twins import lost_m
from cosim_agents.links.makf_sr import (
    BLOCKS,
    KIND,
    OF_LINK,
    OWN,
    SKIP,
    STATE,
    USE,
    link_learner,
    link_states,
)
from cosim_agents.links.simple import Random
from cosim_agents.links.situation import Situation
from cosim_agents.makf_sr.features import RadialBasis
from cosim_agents.makf_sr.learner import Learner
from cosim_agents.makf_sr.presets import PRESETS, Preset
from cosim_agents.makf_sr.storage import from_arrays, to_arrays
from cosim_agents.registry import cooperating_agent
from cosim_agents.stored_weights import load_fitting
from cosim_protocol.arrays import Bools, Floats
from cosim_protocol.briefing import AgentOptions
from cosim_protocol.fleet import Estimator

# Grids of radial functions over a few parts of the state each: (centres, deviation).
_CROWDING = {"neighbours": ((0.1, 1.0), 0.4)}
_GRIDS: tuple[dict[str, tuple[tuple[float, ...], float]], ...] = (
    {"recent_silence": ((0.28,), 0.3), **_CROWDING},
    {"long_silence": ((0.1, 0.3, 1.0), 0.12), **_CROWDING},
    {"own_poles": ((0.2, 1.0), 0.25), **_CROWDING},
    {"quiet": ((0.5, 1.0), 0.25), **_CROWDING},
    {"quiet": ((1.0,), 0.08), **_CROWDING},
    {"last_size": ((0.5,), 0.15)},
    {"youth": ((1.0,), 0.3)},
    {"keeps_no_variance": ((1.0,), 0.1), "quiet": ((0.5, 1.0), 0.25), **_CROWDING},
    {"keeps_no_variance": ((1.0,), 0.1), "recent_silence": ((0.28,), 0.3)},
)
_OF_VEHICLE = [name not in OF_LINK for name in STATE]


class LinkPreset(Preset):
    """`traced`, whose random actions and fixed features cannot be changed here."""

    reward_drift: float = Field(0.0, ge=0)
    """Zero, because a link's few centimetres show only in a mean over very many steps."""
    exploration: Literal[1] = 1
    trace_decay: float | None = Field(PRESETS["traced"].trace_decay, ge=0, le=1)
    adapts_basis: Literal[False] = False


class MakfSrSettings(TrainingSettings):
    agents: tuple[str, ...] = Field(("neural-icp", "icp-distributed", "icp-mappo"), min_length=1)
    """The cooperating agents that the policy is trained beside, in turn."""
    agent: AgentOptions = AgentOptions()
    price: float = Field(0.02, ge=0)
    """The price of a link in training. The policy follows any other."""
    share: float = Field(0.25, gt=0, lt=1)
    """The chance that a link is taken in training."""
    learner: LinkPreset = LinkPreset()


class _CoinsBesideTwin(Random):
    """Run 0 is the twin, which takes every link; run 1 is learned from."""

    def scores(self, situation: Situation) -> Floats:
        scores = super().scores(situation)
        scores[0] = 1
        return scores


class MakfSrTrainer(Trainer):
    presets: ClassVar = {
        "default": MakfSrSettings(
            episodes=18, episode=EpisodeSettings(towns=2, pool=12, varied_share=0)
        )
    }
    shown = ("loss",)
    settings: MakfSrSettings

    def __init__(self, settings: MakfSrSettings, job: Job) -> None:
        super().__init__(settings, job)
        self._episodes = job.episodes
        self._agents = [cooperating_agent(name) for name in settings.agents]
        if job.start:
            start, price = load_fitting(KIND, job.start, link_learner)
            self.settings = settings.model_copy(update={"price": price})
            self.restore(to_arrays(start))
        else:
            self._learner = Learner.fresh(_basis(), len(BLOCKS), settings.learner)

    def train_episode(self, index: int) -> dict[str, float]:
        agent_class = self._agents[index % len(self._agents)]
        taken, expected, costs_m = self._drive(self._episodes[index], agent_class)
        loss, count = 0.0, 0
        for vehicle, costs_of_vehicle_m in enumerate(costs_m):
            self._learner.begin_episode()
            for step, goes_on in enumerate(np.isfinite(np.diff(costs_of_vehicle_m))):
                if goes_on:
                    phi, next_phi = taken[vehicle, step], expected[vehicle, step + 1]
                    loss += self._learner.update_filters(phi, -costs_of_vehicle_m[step], next_phi)
                    count += 1
                else:  # The vehicle is away, or has no estimate yet.
                    self._learner.begin_episode()
        return {"loss": loss / max(count, 1)}

    def _drive(self, episode: Episode, agent_class: type[Estimator]) -> list[Floats]:
        """By vehicle and step: the two results of `_features`, and the cost."""
        settings = self.settings
        scenario = changed(episode.scenario, {"agent": settings.agent.model_dump()})
        scenario = scenario.model_copy(update={"links": LinkSettings(share=settings.share)})
        simulator = Simulator(scenario, episode.trace, runs=[0, 0])
        agent: Any = agent_class(scenario.briefing(), simulator.seats)
        agent.links.policy = _CoinsBesideTwin(scenario.links, simulator.seats)
        steps = []
        for record in simulator.run(agent):
            errors_m, links = record.estimates.position_m - record.frame.position_m, record.links[1]
            costs_m = lost_m(errors_m[None])[0, 0] + settings.price * links.sum(axis=1)
            steps.append((*self._features(agent.links.situation, links), costs_m))
        return [np.stack(each, axis=1) for each in zip(*steps, strict=True)]

    def _features(self, situation: Situation, links: Bools) -> tuple[Floats, Floats]:
        """Each vehicle's phi (N, L) for these links, and its mean over the tosses of the coins."""
        basis, available = self._learner.basis, situation.available[1]
        states = link_states(situation)[1]
        of_links = np.zeros((*available.shape, basis.size))
        of_links[available] = basis(states[available])
        offered = of_links.sum(axis=1)
        own = basis(states[:, :1] * _OF_VEHICLE).sum(axis=1)

        def phi(used: Floats) -> Floats:
            blocks = {SKIP: offered - used, USE: used, OWN: own}
            return np.hstack([blocks[block] for block in BLOCKS])

        return phi(np.einsum("nm,nmf->nf", links, of_links)), phi(self.settings.share * offered)

    def weights(self) -> Arrays:
        return to_arrays(self._learner)

    state = weights

    def restore(self, state: Arrays) -> None:
        self._learner = from_arrays(state, self.settings.learner)


def _basis() -> RadialBasis:
    grids = []
    for grid in _GRIDS:
        centres, deviations = zip(*(grid.get(f, ((0.0,), np.inf)) for f in STATE), strict=True)
        grids.append(RadialBasis.grid(*centres, variance=np.square(deviations)))
    return RadialBasis.union(grids)
