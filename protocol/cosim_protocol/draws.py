"""Random draws that are a pure function of a key and some ids.

A draw never depends on which other draws were made, so agents in a comparison meet the same
noise and losses whatever links they choose, and a run is the same alone as in a batch.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim_protocol.arrays import Floats

Keys = NDArray[np.uint64]


def key_of(*names: object) -> int:
    """A 64-bit key from which the names cannot be worked out."""
    text = "/".join(map(str, names))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def run_keys(seed: int, runs: Iterable[int], purpose: str) -> Keys:
    """One key per run, (R,)."""
    return np.array([key_of(seed, run, purpose) for run in runs], dtype=np.uint64)


_STRIDES = [key_of("stride", place) | 1 for place in range(8)]


def _bits(keys: Keys, ids: tuple[ArrayLike, ...]) -> Keys:
    """SplitMix64's finaliser over a counter that has one odd stride per id."""
    counter: NDArray[Any] = np.atleast_1d(keys)
    for stride, value in zip(_STRIDES, ids, strict=False):
        counter = counter + np.array(value, dtype=np.int64, ndmin=1).view(np.uint64) * stride
    counter = (counter ^ (counter >> 30)) * 0xBF58476D1CE4E5B9
    counter = (counter ^ (counter >> 27)) * 0x94D049BB133111EB
    bits: Keys = counter ^ (counter >> 31)
    return bits


def uniform(keys: Keys, *ids: ArrayLike) -> Floats:
    """Uniform on [0, 1), in the shape that `keys` and up to eight integer `ids` broadcast to."""
    return (_bits(keys, ids) >> 11) * 2.0**-53


def normal_pairs(keys: Keys, *ids: ArrayLike) -> Floats:
    """Like `uniform`, with a last axis of two independent standard normals (Box-Muller)."""
    bits = _bits(keys, ids)
    radius = np.sqrt(-2 * np.log(((bits >> 32) + 0.5) * 2.0**-32))
    angle = (bits & 0xFFFFFFFF) * (2 * np.pi * 2.0**-32)
    pairs = np.empty((*bits.shape, 2))
    np.multiply(radius, np.cos(angle), out=pairs[..., 0])
    np.multiply(radius, np.sin(angle), out=pairs[..., 1])
    return pairs
