"""Counts that add up over parts, and exact quantiles of more errors than memory holds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim_protocol.arrays import Floats, Ints


@dataclass(frozen=True)
class Histogram:
    keys: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # ascending
    counts: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def of(cls, keys: NDArray[Any], counts: Ints | None = None) -> Self:
        keys = keys.astype(np.int64, copy=False)
        if counts is None:
            return cls(*np.unique(keys, return_counts=True))
        distinct, place = np.unique(keys, return_inverse=True)
        return cls(distinct, np.bincount(place, counts, len(distinct)).astype(np.int64))

    def __add__(self, other: "Histogram") -> Self:
        return self.of(np.append(self.keys, other.keys), np.append(self.counts, other.counts))

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def mean(self) -> float:
        return float(self.keys @ self.counts / self.total) if self.total else np.nan

    def quantile(self, share: float) -> float:
        """The smallest key that this share of the counts does not exceed."""
        if not self.total:
            return np.nan
        return float(self.keys[np.searchsorted(self.counts.cumsum(), share * self.total)])

    def locate(self, ranks: ArrayLike) -> tuple[Ints, Floats]:
        """The bin that holds each rank, counted from 0, and the rank within that bin."""
        ends = self.counts.cumsum()
        place = np.minimum(np.searchsorted(ends, ranks, side="right"), len(ends) - 1)
        return place, np.asarray(ranks, float) - (ends - self.counts)[place]


@dataclass(frozen=True)
class LogBins:
    """2**`bits` bins in each doubling: a bin's key is the leading bits of its positive floats."""

    bits: int

    @property
    def count(self) -> int:
        return 1 << (11 + self.bits)

    def keys(self, values: Floats) -> Ints:
        return values.view(np.int64) >> (52 - self.bits)

    def value(self, keys: Ints, fraction: Floats) -> Floats:
        """The value that lies this far through each bin."""
        low, high = (((keys + end) << (52 - self.bits)).view(np.float64) for end in (0, 1))
        return low + fraction * (high - low)


FINE = LogBins(8)
COARSE = LogBins(4)


def exact_quantiles(
    histogram: Histogram, blocks: Iterable[Floats], shares: Sequence[float]
) -> list[float]:
    """`numpy.quantile` of the values in `blocks`, whose `FINE` keys `histogram` has counted.

    The histogram says in which bins the answers lie, so only those few values are kept.
    """
    if not histogram.total:
        return [np.nan] * len(shares)
    ranks = np.multiply(shares, histogram.total - 1)
    place, within = histogram.locate(np.concatenate([np.floor(ranks), np.ceil(ranks)]))
    wanted = histogram.keys[place]
    kept = np.sort(np.concatenate([each[np.isin(FINE.keys(each), wanted)] for each in blocks]))
    found = kept[np.searchsorted(FINE.keys(kept), wanted) + within.astype(np.int64)]
    below, above = found.reshape(2, -1)
    return [float(value) for value in below + (above - below) * (ranks % 1)]
