"""Between numpy and torch."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from cosim_agents.layers import LEVELS, codes_of


def as_received(sent: Tensor) -> Tensor:
    """Values between -1 and 1 after a trip as one byte each. Gradients pass straight through."""
    return as_tensor(codes_of(as_array(sent)) / LEVELS, sent.device) + (sent - sent.detach())


def as_tensor(array: NDArray[Any], device: torch.device) -> Tensor:
    return torch.from_numpy(array.astype(np.float32, copy=False)).to(device)


def as_array(tensor: Tensor) -> NDArray[Any]:
    return tensor.numpy(force=True)


def arrays_of(network: nn.Module) -> dict[str, NDArray[Any]]:
    return {name: as_array(tensor).copy() for name, tensor in network.state_dict().items()}
