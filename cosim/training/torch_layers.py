"""`Layers` on torch, with gradients."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from cosim.training.tensors import as_array, as_tensor
from cosim_agents.layers import Layers, Shapes


class TorchLayers(Layers):
    tanh = staticmethod(torch.tanh)
    maximum = staticmethod(torch.maximum)

    def __init__(self, linears: Mapping[str, tuple[Any, Any]], config: Mapping[str, Any]) -> None:
        parameters = {
            name: (nn.Parameter(torch.as_tensor(weight)), nn.Parameter(torch.as_tensor(bias)))
            for name, (weight, bias) in linears.items()
        }
        super().__init__(parameters, config)

    @classmethod
    def fresh(cls, shapes: Shapes, config: Mapping[str, Any], outputs: Sequence[str]) -> Self:
        """Random weights, but 0 in the last layer of the perceptrons named in `outputs`."""
        last = {[layer for layer in shapes if layer.startswith(name)][-1] for name in outputs}
        linears = {
            name: (torch.randn(shape) * (name not in last) / shape[0] ** 0.5, torch.zeros(shape[1]))
            for name, shape in shapes.items()
        }
        return cls(linears, config)

    def module(self, *names: str) -> nn.Module:
        """The parameters of the layers whose names begin so, or of all."""
        return nn.ModuleDict(
            {
                name: nn.ParameterDict({"weight": weight, "bias": bias})
                for name, (weight, bias) in self._linears.items()
                if name.startswith(names or "")
            }
        )

    def linear(self, name: str, values: Tensor) -> Tensor:
        weight, bias = self._linears[name]
        return torch.addmm(bias, values, weight)

    def relu(self, values: Tensor) -> Tensor:
        return values.relu()

    def join(self, *parts: Tensor) -> Tensor:
        return torch.cat(parts, dim=1)

    def split(self, values: Tensor, widths: Sequence[int]) -> Sequence[Tensor]:
        return torch.split(values, list(widths), dim=1)

    def array(self, values: NDArray[np.float32]) -> Tensor:
        return as_tensor(values, next(iter(self._linears.values()))[0].device)

    def numpy(self, values: Tensor) -> NDArray[np.float32]:
        return as_array(values)
