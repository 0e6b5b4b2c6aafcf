"""What all torch networks share: their weights as arrays, and one byte for each value sent."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from cosim_agents.layers import LEVELS, codes_of
from cosim_agents.stored_weights import Weights, load_fitting

Network = TypeVar("Network", bound=nn.Module)


def quantised(values: Tensor) -> NDArray[np.int8]:
    """Values between -1 and 1, such as an LSTM's hidden state, as they are sent."""
    return codes_of(as_array(values).clip(-1, 1))


def dequantised(codes: NDArray[np.int8], device: torch.device, sent: Tensor | None) -> Tensor:
    """The values that a receiver reads. Gradients pass straight through to those `sent`."""
    values = as_tensor(codes / LEVELS, device)
    return values if sent is None else values + (sent - sent.detach())


def as_tensor(array: NDArray[Any], device: torch.device) -> Tensor:
    return torch.from_numpy(array.astype(np.float32, copy=False)).to(device)


def as_array(tensor: Tensor) -> NDArray[Any]:
    return tensor.numpy(force=True)


def arrays_of(network: nn.Module) -> dict[str, NDArray[Any]]:
    return {name: as_array(tensor).copy() for name, tensor in network.state_dict().items()}


def load_network(
    kind: str, chosen: Path | None, build: Callable[[dict[str, Any]], Network]
) -> Network:
    """The network that `build` makes from the stored settings, filled with the stored weights."""

    def fit(weights: Weights) -> Network:
        network = build(weights.config)
        network.load_state_dict({name: torch.from_numpy(a) for name, a in weights.arrays.items()})
        return network

    return load_fitting(kind, chosen, fit)
