"""Many small, independent networks that run and learn as one batch."""

import itertools
import math

import torch
from torch import Tensor

HIDDEN = 48
TARGET_RATE = 0.02


class Networks:
    """One perceptron with two hidden layers for each of E learners, and its slow target copy.

    Row e of `weights` (E, P) is all of network e. Adam works element by element, so the
    networks learn exactly as they would apart.
    """

    def __init__(
        self, count: int, inputs: int, outputs: int, rate: float, generator: torch.Generator
    ) -> None:
        self._layers = list(itertools.pairwise((inputs, HIDDEN, HIDDEN, outputs)))
        self._sizes = [size for n, m in self._layers for size in (n * m, m)]
        bounds = [torch.full(((n + 1) * m,), 1 / math.sqrt(n)) for n, m in self._layers]
        unit = 2 * torch.rand(count, sum(self._sizes), generator=generator) - 1
        self.target = unit * torch.cat(bounds)
        self.weights = self.target.clone().requires_grad_()
        self._optimiser = torch.optim.Adam([self.weights], rate, fused=True)

    def __call__(self, inputs: Tensor, weights: Tensor | None = None) -> Tensor:
        """Outputs (E, B, outputs) for inputs (E, B, inputs)."""
        parts = torch.split(self.weights if weights is None else weights, self._sizes, dim=1)
        for layer, (n, m) in enumerate(self._layers):
            matrix, bias = parts[2 * layer].view(-1, n, m), parts[2 * layer + 1][:, None]
            inputs = torch.baddbmm(bias, inputs.relu_() if layer else inputs, matrix)
        return inputs

    def descend(self, losses: Tensor, learning: Tensor) -> None:
        """One step on the losses (E, B) of the networks that are `learning` (E,)."""
        (self.weights.grad,) = torch.autograd.grad(losses.mean(dim=1).sum(), self.weights)
        with torch.no_grad():
            finished = self.weights[~learning]
            self._optimiser.step()
            self.weights[~learning] = finished
            self.target.lerp_(self.weights, TARGET_RATE)
