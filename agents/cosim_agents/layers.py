"""The layers that small networks are written in, on numpy.

For one vehicle, a call into torch costs far more than its arithmetic. So a network is written
once against `Layers`; it runs on these, and is trained on a torch subclass.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cosim_agents.stored_weights import Weights, load_fitting

LEVELS = 127  # the code of 1

Array = Any  # (rows, width) of float32: a numpy array, or a tensor in training
Shapes = dict[str, tuple[int, int]]  # inputs and outputs of each linear layer, by name


def codes_of(values: NDArray[Any]) -> NDArray[np.int8]:
    """Values between -1 and 1, such as an LSTM's hidden state, as one byte each."""
    codes: NDArray[np.int8] = np.rint(values * LEVELS).astype(np.int8)
    return codes


def perceptron_shapes(name: str, *sizes: int) -> Shapes:
    return {f"{name}_{index}": pair for index, pair in enumerate(pairwise(sizes))}


def lstm_shapes(name: str, inputs: int, hidden: int) -> Shapes:
    return {name: (inputs + hidden, 4 * hidden)}


class Layers:
    """Named linear layers. `config` holds the settings that their shapes follow from."""

    tanh: Callable[[Array], Array] = staticmethod(np.tanh)
    maximum: Callable[[Array, Array], Array] = staticmethod(np.maximum)

    def __init__(self, linears: Mapping[str, tuple[Array, Array]], config: Mapping[str, Any]):
        self.config = config
        self._linears = linears

    @classmethod
    def load(cls, kind: str, chosen: Path | None, shapes: Callable[[Any], Shapes]) -> Self:
        """The stored layers, if they are those that `shapes` finds from the stored settings."""
        return load_fitting(kind, chosen, lambda weights: cls._of(weights, shapes(weights.config)))

    @classmethod
    def _of(cls, weights: Weights, shapes: Shapes) -> Self:
        linears = {}
        for name, shape in shapes.items():
            weight, bias = (weights.arrays[f"{name}.{part}"] for part in ("weight", "bias"))
            if (weight.shape, bias.shape) != (shape, shape[1:]):
                raise ValueError(f"{name} has the shape {weight.shape}, not {shape}")
            linears[name] = weight.astype(np.float32), bias.astype(np.float32)
        return cls(linears, weights.config)

    def perceptron(self, name: str, values: Array) -> Array:
        """Its linear layers, with a ReLU between each two."""
        values, index = self.linear(f"{name}_0", values), 1
        while (layer := f"{name}_{index}") in self._linears:
            values, index = self.linear(layer, self.relu(values)), index + 1
        return values

    def lstm(self, name: str, values: Array, hidden: Array, cell: Array) -> tuple[Array, Array]:
        """One step: the next h and c."""
        width = hidden.shape[1]
        # sigmoid(2x) = (1 + tanh x) / 2, so one tanh serves the gates and the new content.
        squashed = self.tanh(self.linear(name, self.join(values, hidden)))
        gates, content = self.split(squashed, (3 * width, width))
        keep, write, read = self.split(gates * 0.5 + 0.5, (width, width, width))
        cell = keep * cell + write * content
        return read * self.tanh(cell), cell

    def linear(self, name: str, values: Array) -> Array:
        weight, bias = self._linears[name]
        return np.dot(values, weight) + bias

    def relu(self, values: Array) -> Array:
        return np.maximum(values, 0)

    def join(self, *parts: Array) -> Array:
        return np.concatenate(parts, axis=1)

    def split(self, values: Array, widths: Sequence[int]) -> Sequence[Array]:
        parts, start = [], 0
        for width in widths:
            parts.append(values[:, start : start + width])
            start += width
        return parts

    def array(self, values: NDArray[np.float32]) -> Array:
        return values

    def numpy(self, values: Array) -> NDArray[np.float32]:
        array: NDArray[np.float32] = values
        return array
