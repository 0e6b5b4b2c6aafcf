"""What `cosim train` needs of whatever it trains, and the trainers by name."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from numpy.typing import NDArray
from pydantic import Field

from cosim.training.episodes import Episodes, EpisodeSettings
from cosim_protocol.errors import CosimError, import_extra
from cosim_protocol.settings import Settings, unknown_choice

TRAINERS = {
    "icp-mappo": "cosim.training.icp_mappo:IcpMappoTrainer",
    "neural-icp": "cosim.training.neural_icp:NeuralIcpTrainer",
    "mappo": "cosim.training.priced_links:PricedLinksTrainer",
    "makf-sr": "cosim.training.makf_sr:MakfSrTrainer",
}

Arrays = dict[str, NDArray[Any]]


class TrainingSettings(Settings):
    """Each trainer adds keys of its own."""

    seed: int = Field(0, ge=0, lt=2**63)
    """Chooses the first weights, the traffic and all noise."""
    episodes: int = Field(100, ge=1, le=1_000_000)
    """How many episodes to train on."""
    episode: EpisodeSettings = EpisodeSettings()


@dataclass(frozen=True)
class Job:
    """What a trainer is given beside its settings."""

    episodes: Episodes
    start: Path | None  # weights to fine-tune
    device: str


class Trainer(ABC):
    """An episode may depend only on its index and on `state`, so that resuming changes nothing."""

    presets: ClassVar[Mapping[str, TrainingSettings]]  # one is named "default"
    shown: ClassVar[tuple[str, ...]] = ()  # the metrics beside the progress bar

    @abstractmethod
    def __init__(self, settings: Any, job: Job) -> None:
        """`settings` is a preset with the user's changes. Keep what was really used in it."""
        self.settings: TrainingSettings = settings

    @abstractmethod
    def train_episode(self, index: int) -> dict[str, float]:
        """Learn from one episode, and return its row of the history: always the same keys."""

    @abstractmethod
    def weights(self) -> Arrays:
        """What the agent or the policy loads."""

    @abstractmethod
    def state(self) -> Arrays:
        """All that has been learned, for a checkpoint."""

    @abstractmethod
    def restore(self, state: Arrays) -> None: ...


def trainer_named(target: str) -> type[Trainer]:
    if target not in TRAINERS:
        raise CosimError(f"The target {unknown_choice(target, TRAINERS)}")
    module, name = TRAINERS[target].split(":")
    trainer: type[Trainer] = getattr(import_extra(module, "train"), name)
    return trainer
