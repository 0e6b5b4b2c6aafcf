"""Radial basis features, and the restricted gradient descent that adapts them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cosim_protocol.arrays import Floats

CENTRE_RATE = 200.0
COVARIANCE_RATE = 100.0


@dataclass
class RadialBasis:
    """f(s) = [1, rbf_1, ..., rbf_B], with rbf_n = exp(-d' inv(Sigma_n) d / 2) and d = s - mu_n.

    `centres` (B, D) holds mu, and `precisions` (B, D, D) holds inv(Sigma).
    """

    centres: Floats
    precisions: Floats

    @classmethod
    def around(cls, centres: Floats, variance: ArrayLike) -> Self:
        """Axis-aligned functions, whose `variance` broadcasts to (B, D); inf ignores an axis."""
        variances = np.broadcast_to(variance, centres.shape)
        return cls(centres, np.eye(centres.shape[1]) / variances[:, None])

    @classmethod
    def scattered(cls, count: int, size: int, variance: float, rng: np.random.Generator) -> Self:
        """Centres drawn uniformly from [-1, 1] on each of `size` axes."""
        return cls.around(rng.uniform(-1, 1, (count, size)), variance)

    @classmethod
    def grid(cls, *axes: tuple[float, ...], variance: ArrayLike) -> Self:
        """A centre at every combination of the values along the axes."""
        return cls.around(np.array(list(itertools.product(*axes)), dtype=float), variance)

    @classmethod
    def union(cls, parts: Sequence[Self]) -> Self:
        centres = np.concatenate([part.centres for part in parts])
        return cls(centres, np.concatenate([part.precisions for part in parts]))

    @property
    def size(self) -> int:
        """The length of f(s)."""
        return len(self.centres) + 1

    def __call__(self, states: Floats) -> Floats:
        """Features (..., B + 1) of states (..., D).

        Descent makes covariances indefinite, so values are clipped to 1, and NaN counts as 0.
        """
        offsets = states.reshape(-1, states.shape[-1]) - self.centres[:, None]
        with np.errstate(all="ignore"):
            distances = np.einsum("bni,bni->nb", offsets @ self.precisions, offsets)
        features = np.ones((len(distances), self.size))
        features[:, 1:] = np.fmax(np.exp(-0.5 * np.maximum(distances, 0)), 0)
        return features.reshape(*states.shape[:-1], self.size)

    def descend(self, state: Floats, predicted: float, reward: float) -> None:
        """Eqs. 15-16: either narrow all functions or move them, so that none ever widens.

            c = 2 (predicted - reward) predicted,  v = inv(Sigma_n) (s - mu_n)
            c > 0:  Sigma_n -= 100 c v v'          otherwise:  mu_n -= 200 c v

        The first is applied to inv(Sigma_n), by the Sherman-Morrison formula.
        """
        slope = 2 * (predicted - reward) * predicted
        with np.errstate(all="ignore"):  # The paper's rates drive some functions to infinity.
            v = np.einsum("bij,bj->bi", self.precisions, state - self.centres)
            if slope > 0:
                w = np.einsum("bij,bj->bi", self.precisions, v)
                scale = 1 / (1 / (COVARIANCE_RATE * slope) - np.vecdot(v, w))
                self.precisions += np.einsum("b,bi,bj->bij", scale, w, w)
            else:
                self.centres -= CENTRE_RATE * slope * v
