"""The base of trainers that fit torch networks by Adam."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from cosim.training.tensors import arrays_of, as_array
from cosim.training.torch_layers import TorchLayers
from cosim.training.trainer import Arrays, Job, Trainer
from cosim_agents.layers import Shapes
from cosim_protocol.draws import key_of
from cosim_protocol.errors import CosimError

WARM_UP_STEPS = 30


class Descent:
    """Adam with a clipped gradient, on a rate that warms up and then falls to 0 as a cosine."""

    def __init__(self, network: nn.Module, rate: float, decays: bool = True) -> None:
        self.network = network
        self.progress = 0.0  # of the whole training, 0 to 1
        self._rate, self._decays = rate, decays
        self._adam = torch.optim.Adam(network.parameters(), rate, betas=(0.9, 0.99), fused=True)
        self._steps = 0

    def step(self, loss: Tensor) -> None:
        self._steps += 1
        decay = (1 + math.cos(math.pi * self.progress)) / 2 if self._decays else 1
        self._adam.param_groups[0]["lr"] = self._rate * decay * min(self._steps / WARM_UP_STEPS, 1)
        self._adam.zero_grad()
        torch.autograd.backward(loss)
        if not nn.utils.clip_grad_norm_(self.network.parameters(), 1.0).isfinite():
            raise CosimError("Training diverged. Start again with a lower learning rate")
        self._adam.step()

    def state(self) -> Arrays:
        moments = {
            f"adam/{index}/{name}": as_array(tensor)
            for index, tensors in self._adam.state_dict()["state"].items()
            for name, tensor in tensors.items()
        }
        steps = {"steps": as_array(torch.tensor(self._steps))}
        return _prefixed("network", arrays_of(self.network)) | moments | steps

    def restore(self, state: Arrays) -> None:
        self._steps = int(state["steps"])
        network = _under("network", state)
        self.network.load_state_dict({name: torch.tensor(a) for name, a in network.items()})
        moments: dict[int, dict[str, Tensor]] = {}
        for key, array in _under("adam", state).items():
            index, name = key.split("/")
            moments.setdefault(int(index), {})[name] = torch.tensor(array)
        self._adam.load_state_dict(self._adam.state_dict() | {"state": moments})


class TorchTrainer(Trainer):
    """Seeds torch, and checkpoints every `Descent` in `descents`.

    A subclass calls `super().__init__` and `first_layers`, fills `descents`, and defines `learn`.
    """

    network: nn.Module  # the part that is shipped
    descents: Iterable[Descent]

    def __init__(self, settings: Any, job: Job) -> None:
        super().__init__(settings, job)
        self.episodes = job.episodes
        self.device = _usable(job.device)
        torch.manual_seed(key_of(settings.seed, "first weights"))
        self._start = job.start

    def first_layers(
        self, kind: str, shapes: Callable[[Any], Shapes], size_key: str, outputs: Sequence[str]
    ) -> TorchLayers:
        """Random ones, or those to fine-tune, which keep their own setting of `size_key`."""
        config = self.settings.model_dump()
        if self._start:
            layers = TorchLayers.load(kind, self._start, shapes)
            self.settings = self.settings.model_validate(
                config | {size_key: layers.config[size_key]}
            )
        else:
            layers = TorchLayers.fresh(shapes(config), config, outputs)
        self.network = layers.module().to(self.device)
        return layers

    @abstractmethod
    def learn(self, index: int) -> dict[str, float]:
        """As `train_episode`."""

    def train_episode(self, index: int) -> dict[str, float]:
        torch.manual_seed(key_of(self.settings.seed, "torch", index))
        for descent in self.descents:
            descent.progress = index / self.settings.episodes
        return self.learn(index)

    def weights(self) -> Arrays:
        return arrays_of(self.network)

    def state(self) -> Arrays:
        state: Arrays = {}
        for index, descent in enumerate(self.descents):
            state |= _prefixed(str(index), descent.state())
        return state

    def restore(self, state: Arrays) -> None:
        for index, descent in enumerate(self.descents):
            descent.restore(_under(str(index), state))


def _usable(name: str) -> torch.device:
    gpus = range(torch.cuda.device_count())
    names = ["cpu", *(["cuda"] if gpus else []), *(f"cuda:{gpu}" for gpu in gpus)]
    if name not in names:
        raise CosimError(
            f"torch {torch.__version__} finds no device '{name}' here, only {', '.join(names)}. "
            "A GPU needs a CUDA build of torch"
        )
    return torch.device(name)


def _prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
