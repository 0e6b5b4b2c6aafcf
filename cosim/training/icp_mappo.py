"""Algorithm 1: trains the belief, the actor and the critic of `icp-mappo`."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from cosim.simulator import Simulator, StepRecord
from cosim.training.episodes import EpisodeSettings
from cosim.training.mappo import Decisions, Mappo, MappoSettings
from cosim.training.tensors import as_tensor
from cosim.training.torch_trainer import Descent, TorchTrainer
from cosim.training.trainer import Job, TrainingSettings
from cosim_agents.icp_mappo.agent import IcpMappo
from cosim_agents.icp_mappo.hearing import Heard
from cosim_agents.icp_mappo.inputs import Points
from cosim_agents.icp_mappo.network import KIND, Sizes, shapes_of
from cosim_agents.links.situation import Situation
from cosim_protocol.arrays import Floats
from cosim_protocol.errors import CosimError
from cosim_protocol.fleet import EMPTY

STATES = 8
VELOCITY_WEIGHT_S2 = 0.05


class IcpMappoSettings(TrainingSettings):
    episodes: int = Field(160, ge=1, le=1_000_000)
    """How many episodes to train on."""
    episode: EpisodeSettings = EpisodeSettings(pool=120, varied_share=0.3, other_step_share=0.06)
    network: Sizes = Sizes()
    mappo: MappoSettings = MappoSettings()
    rate: float = Field(2e-3, gt=0)
    """Learning rate of the belief."""
    rate_decays: bool = True
    """Whether the learning rates fall to 0 by the last episode."""
    squared_loss: bool = False
    """True: the belief minimises Eq. 24. False: its root, in each vehicle and step."""
    reward_step_m2: float = Field(0.05, ge=0)
    """Beta of Eq. 15."""
    lone_share: float = Field(0.15, ge=0, le=1)
    """Share of vehicles that hear nobody in an episode, as `icp-mappo-ego` never does."""


PAPER = IcpMappoSettings(
    episodes=2000,
    episode=EpisodeSettings(steps=1500, towns=1, varied_share=0),
    network=Sizes(hidden=512, sent=256, layers=2, maxout=128, head=(64, 32), actor=(128, 64)),
    mappo=MappoSettings(
        trace_decay=1, entropy=0.01, rate=1e-5, critic=256, chunk_steps=750, minibatches=2
    ),
    rate=1e-5,
    rate_decays=False,
    squared_loss=True,
    lone_share=0,
)


def rewards_of(squared_errors_m2: Floats, step_m2: float) -> Floats:
    """Eq. 15 for errors (T, V), each vehicle on its own. NaN where either error is missing."""
    gain_m2 = -np.diff(squared_errors_m2, axis=0, append=np.nan)
    cases = [gain_m2 <= -step_m2, gain_m2 > step_m2, np.isfinite(gain_m2)]
    return np.select(cases, [-1.0, 1.0, 2.0], np.nan)


class Learner(IcpMappo):
    """Holds all vehicles of one run, so gradients can pass through a payload to its sender."""

    def averaged(self, hidden: Tensor, heard: Heard) -> Tensor:
        reports = heard.reports[heard.reports["age_s"] == self.briefing.step_s]
        listeners, senders = (torch.tensor(reports[key].copy()) for key in ("row", "sender"))
        sent = hidden.index_select(0, senders.to(hidden.device))
        passed = torch.zeros_like(hidden).index_add(0, listeners.to(hidden.device), sent)
        share = self.layers.array(heard.own_share * (heard.own_share < 1))
        averaged: Tensor = super().averaged(hidden, heard) + share * (passed - passed.detach())
        return averaged


class IcpMappoTrainer(TorchTrainer):
    presets: ClassVar = {"default": IcpMappoSettings(), "paper": PAPER}
    shown = ("median_error_m", "reward", "link_share")
    settings: IcpMappoSettings

    def __init__(self, settings: IcpMappoSettings, job: Job) -> None:
        super().__init__(settings, job)
        self._layers = self.first_layers(KIND, shapes_of, "network", ["head", "actor"])
        belief, actor = self._layers.module("lstm", "maxout", "head"), self._layers.module("actor")
        self._belief = Descent(belief, settings.rate, settings.rate_decays)
        self._mappo = Mappo(actor, STATES, settings.mappo, settings.rate_decays)
        self.descents = [self._belief, *self._mappo.descents]

    def learn(self, index: int) -> dict[str, float]:
        settings, episode = self.settings, self.episodes[index]
        simulator = Simulator(episode.scenario, episode.trace)
        agent = Learner(episode.scenario.briefing(), simulator.seats, self._layers)
        agent.links.policy = agent.actor
        lone = (torch.rand(simulator.seats.shape) < settings.lone_share).numpy()
        decisions, states, chunk = Decisions(), [], []
        for step, frame in enumerate(episode.trace.frames(), start=1):
            observations, late = simulator.begin_step(frame)
            observations.neighbours[lone] = EMPTY
            agent.observe(observations, late)
            with torch.no_grad():
                record = simulator.finish_step(agent)
            decisions.add(agent.actor, agent.links.situation.available, record.links)
            states.append(_critic_state(record, agent.inputs.axes[1], agent.links.situation))
            chunk.append((agent.corrections, _wanted_corrections(record, agent)))
            if step % settings.mappo.chunk_steps == 0 or step == episode.trace.steps:
                self._belief.step(self._belief_loss(chunk, agent.front_end.unit_m))
                agent.state, chunk = [(h.detach(), c.detach()) for h, c in agent.state], []

        errors = np.array(states)[..., :4]
        squared_m2 = np.square(errors[..., :2]).sum(axis=2)
        rewards = rewards_of(squared_m2, settings.reward_step_m2)
        rollout = decisions.rollout(np.arcsinh(states), rewards)
        if not rollout.alive.any():
            raise CosimError(
                f"No vehicle had an estimate in two steps of episode {index}. Use traces that "
                "hold vehicles throughout, and a scenario in which they get GNSS fixes"
            )
        values = self._mappo.update(agent.actor.actor, rollout)
        losses_m2 = squared_m2 + VELOCITY_WEIGHT_S2 * np.square(errors[..., 2:]).sum(axis=2)
        return {
            **_spread("belief_loss", losses_m2[rollout.alive]),
            **_spread("reward", rewards[rollout.alive]),
            **_spread("value", values[rollout.alive]),
            "median_error_m": float(np.sqrt(np.median(squared_m2[rollout.alive]))),
            "link_share": rollout.taken.sum() / max(len(rollout.taken), 1),
            "varied": episode.varied,
        }

    def _belief_loss(self, chunk: list[tuple[Tensor, Floats]], unit_m: float) -> Tensor:
        """Eq. 24, over the vehicles that have an estimate."""
        corrections, wanted = zip(*chunk, strict=True)
        known = np.isfinite(wanted).all(axis=2)
        errors = torch.stack(corrections) - as_tensor(np.nan_to_num(wanted), self.device)
        scales = np.repeat([unit_m**2, VELOCITY_WEIGHT_S2], 2)
        squares_m2 = errors.square() @ as_tensor(scales, self.device)
        losses = squares_m2 if self.settings.squared_loss else (squares_m2 + 1e-4).sqrt()
        counted = as_tensor(np.asarray(known), self.device)
        return (losses * counted).sum() / counted.sum().clamp(min=1)


def _wanted_corrections(record: StepRecord, agent: IcpMappo) -> Floats:
    """The outputs (V, 4) that would have given the true state."""
    inputs, frame = agent.inputs, record.frame
    truth = np.hstack([frame.position_m, frame.velocity_mps]).view(complex)
    wanted: Floats = np.divide(truth - inputs.references.T, inputs.axes.T, order="C").view(float)
    return wanted


def _critic_state(record: StepRecord, heading: Points, situation: Situation) -> Floats:
    """(V, STATES): the true errors of position and velocity, the speed, and what is in sight."""
    estimates, frame = record.estimates, record.frame
    errors = (
        estimates.position_m[0] - frame.position_m,
        estimates.velocity_mps[0] - frame.velocity_mps,
    )
    return np.column_stack(
        [
            (np.hstack(errors).view(complex) * heading.conj()[:, None]).view(float),
            np.hypot(*frame.velocity_mps.T) / 5,
            (record.observations.a2t_ids[0] != EMPTY).sum(axis=1) / 5,
            situation.available[0].sum(axis=1),
            np.exp(-situation.age_steps[0] / 100),
        ]
    )


def _spread(name: str, values: Floats) -> dict[str, float]:
    low, high = np.percentile(values, [5, 95])
    return {name: values.mean(), f"{name}_p05": low, f"{name}_p95": high}
