"""Trains `neural-icp`'s network on recordings of its front end.

The network never feeds back into the front end, so one simulated episode can be learned from many
times, and in sequences rather than step by step.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from cosim.simulator import Simulator
from cosim.training.episodes import Episode, EpisodeSettings
from cosim.training.tensors import as_received, as_tensor
from cosim.training.torch_layers import TorchLayers
from cosim.training.torch_trainer import Descent, TorchTrainer
from cosim.training.trainer import Job, TrainingSettings
from cosim_agents.links.simple import Random
from cosim_agents.neural_icp.features import FEATURES, PARTS
from cosim_agents.neural_icp.front_end import STATE_SIZE, FrontEnd
from cosim_agents.neural_icp.lanes import Lanes
from cosim_agents.neural_icp.network import KIND, Correction, correct, embed, shapes_of
from cosim_protocol.arrays import Ints
from cosim_protocol.briefing import LinkOptions
from cosim_protocol.draws import key_of

# How often a vehicle does without each part, so that the one network serves with and without.
WITHOUT = {"lanes": 0.2, "hearsay": 0.04, "lines": 0.03, "trails": 0.04}
WITHOUT_STATES = 0.05
LANES_SHARE = 0.3  # of the episodes whose lanes are known


class NeuralIcpSettings(TrainingSettings):
    episodes: int = Field(420, ge=1, le=1_000_000)
    """How many episodes to simulate."""
    episode: EpisodeSettings = EpisodeSettings(towns=2, pool=1200, other_step_share=0.08)
    width: int = Field(128, ge=1, le=4096)
    """Of the layers around the LSTM."""
    learning_rate: float = Field(3e-3, gt=0)
    replayed: int = Field(200, ge=1)
    """How many of the latest episodes are kept to learn from."""
    passes: int = Field(3, ge=1)
    """Batches to learn from after each new episode."""
    batch_episodes: int = Field(4, ge=1)
    """Kept episodes that make one batch."""
    truncation_steps: int = Field(20, ge=2)
    """Steps between updates. The state is carried on, the gradient is not."""


@dataclass
class Recording:
    """T steps of V vehicles. Errors are the Bayesian estimate's, in the units of `Correction`."""

    features: NDArray[np.float16]  # (T, V, FEATURES)
    targets: NDArray[np.float32]  # (T, V, 5) position error, velocity error, scale / deviation
    links: Ints  # (L, 3) step, receiver and sender of each state heard


def record(episode: Episode, rng: np.random.Generator) -> Recording:
    simulator = Simulator(episode.scenario, episode.trace)
    lanes = Lanes(episode.lanes_m) if episode.lanes_m and rng.random() < LANES_SHARE else None
    front_end = FrontEnd(episode.scenario.briefing(), simulator.seats, lanes)
    if rng.random() < 0.3:
        front_end.links.policy = Random(LinkOptions(share=rng.uniform(0, 0.8)), simulator.seats)
    features, targets, links = [], [], []
    for step, result in enumerate(simulator.run(front_end)):
        view, truth, estimates = front_end.view, result.frame, result.estimates
        errors = [
            np.einsum("vi,vij->vj", true - estimated[0], view.frame) / view.scale_m[:, None]
            for true, estimated in (
                (truth.position_m, estimates.position_m),
                (truth.velocity_mps, estimates.velocity_mps),
            )
        ]
        weight = view.scale_m / np.sqrt(estimates.covariance_m2[0, :, 0, 0])
        features.append(view.features.clip(-1e4, 1e4).astype(np.float16))
        targets.append(np.column_stack([*errors, weight]))
        links.append(np.column_stack([0 * view.senders + step, view.receivers, view.senders]))
    return Recording(
        np.stack(features), np.nan_to_num(targets).astype(np.float32), np.concatenate(links)
    )


def side_by_side(recordings: list[Recording]) -> Recording:
    steps = min(len(each.features) for each in recordings)
    firsts = np.cumsum([0, *(each.features.shape[1] for each in recordings)])
    links = [each.links + np.array([0, n, n]) for each, n in zip(recordings, firsts, strict=False)]
    return Recording(
        np.hstack([each.features[:steps] for each in recordings]),
        np.hstack([each.targets[:steps] for each in recordings]),
        np.concatenate(links),
    )


class NeuralIcpTrainer(TorchTrainer):
    presets: ClassVar = {"default": NeuralIcpSettings()}
    shown = ("error_ratio",)
    settings: NeuralIcpSettings

    def __init__(self, settings: NeuralIcpSettings, job: Job) -> None:
        super().__init__(settings, job)
        self._layers = self.first_layers(KIND, shapes_of, "width", ["head"])
        self._descent = Descent(self.network, settings.learning_rate)
        self.descents = [self._descent]
        self._recording = lru_cache(2 * settings.replayed)(self._record)

    def learn(self, index: int) -> dict[str, float]:
        """`error_ratio` is the mean error over that of the Bayesian estimate."""
        settings, rng = self.settings, self._rng("batches", index)
        kept = np.arange(max(index + 1 - settings.replayed, 0), index + 1)
        batches = rng.choice(kept, (settings.passes, settings.batch_episodes))
        batches[0, 0] = index
        sums = torch.stack(
            [
                self._learn_from(side_by_side([self._recording(int(n)) for n in batch]), rng)
                for batch in batches
            ]
        ).sum(dim=0)
        return {"error_ratio": float(sums[0] / sums[1])}

    def _rng(self, purpose: str, index: int) -> np.random.Generator:
        return np.random.default_rng(key_of(self.settings.seed, purpose, index))

    def _record(self, index: int) -> Recording:
        return record(self.episodes[index], self._rng("links", index))

    def _learn_from(self, batch: Recording, rng: np.random.Generator) -> Tensor:
        steps, vehicles = map(int, batch.features.shape[:2])
        shown = np.ones((vehicles, FEATURES))
        for part, share in WITHOUT.items():
            shown[np.ix_(rng.random(vehicles) < share, PARTS[part])] = 0
        mask = as_tensor(shown, self.device)
        links = batch.links[(rng.random(vehicles) > WITHOUT_STATES)[batch.links[:, 1]]]
        state = (torch.zeros(vehicles, STATE_SIZE, device=self.device),) * 2
        sums = torch.zeros(2, device=self.device)
        for start in range(0, steps, self.settings.truncation_steps):
            span = slice(start, start + self.settings.truncation_steps)
            features = torch.from_numpy(batch.features[span]).to(self.device) * mask
            within = links[(span.start <= links[:, 0]) & (links[:, 0] < span.stop)] - (start, 0, 0)
            correction, (last, cell) = unroll(self._layers, features, within, state)
            loss, distances = _loss(
                correction, as_tensor(batch.targets[span], self.device).flatten(0, 1)
            )
            self._descent.step(loss)
            sums += distances
            state = last.detach(), cell.detach()
        return sums


def unroll(
    layers: TorchLayers, features: Tensor, links: Ints, state: tuple[Tensor, Tensor]
) -> tuple[Correction, tuple[Tensor, Tensor]]:
    """What the agent does in each of T steps: corrections (T V, 2), and the LSTM's last state."""
    steps, vehicles, _ = features.shape
    embedded, opinions = embed(layers, features.flatten(0, 1))
    history = [state[0]]
    for each in embedded.chunk(steps):
        state = layers.lstm("lstm", each, *state)
        history.append(state[0])
    # A payload carries the state with which its sender ended the step before.
    sent = torch.cat(history[:-1])
    sent = as_received(sent)
    receivers, senders = torch.from_numpy(links[:, :1] * vehicles + links[:, 1:]).to(sent.device).T
    shares = sent.index_select(0, senders) / torch.bincount(receivers)[receivers, None]
    heard = torch.zeros_like(sent).index_add(0, receivers, shares)
    return correct(layers, embedded, opinions, torch.cat(history[1:]), heard), state


def _loss(correction: Correction, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and the summed distances with and without the correction.

    Distance, unlike its square, is not ruled by the rare sharp turn. The deviation is fitted by
    likelihood, apart from the position. Rows without an estimate have a weight of 0.
    """
    position, velocity, weight = torch.split(targets, [2, 2, 1], dim=-1)
    error = weight * (position - correction.position)
    distance = torch.linalg.vector_norm(error, dim=-1)
    speed_error = torch.linalg.vector_norm(weight * (velocity - correction.velocity), dim=-1)
    squared = (error.detach() * torch.exp(-correction.log_deviation)).square().clamp(max=50)
    surprise = ((squared / 2 + correction.log_deviation) * (weight > 0)).sum(dim=-1)
    loss = (distance + 0.05 * speed_error + 0.05 * surprise).mean()
    before = torch.linalg.vector_norm(weight * position, dim=-1)
    return loss, torch.stack([distance.detach().sum(), before.sum()])
