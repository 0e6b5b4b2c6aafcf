"""The public payload format: a position with its covariance.

Five little-endian 64-bit floats: x and y in metres, then the covariance's xx, xy and yy. They
describe the sender at the step of sending, and come from its own sensors alone, so that what one
vehicle has told another can never come back to it.
"""

import numpy as np
from numpy.typing import ArrayLike

from cosim_protocol.arrays import Bytes, Floats, Ints

FORMAT = "cosim.position/1"
SIZE_BYTES = 40
LARGEST = 1e9


def pack(position_m: ArrayLike, covariance_m2: ArrayLike) -> bytes:
    return pack_rows(np.asarray(position_m), np.asarray(covariance_m2)).tobytes()


def unpack(data: bytes) -> tuple[Floats, Floats] | None:
    """The position (2,) and its covariance (2, 2), or None if the payload is malformed."""
    rows = np.frombuffer(data, np.uint8)[None]
    (position_m,), (covariance_m2,) = unpack_rows(rows, np.array([len(data)]))
    return None if np.isnan(position_m[0]) else (position_m, covariance_m2)


def pack_rows(position_m: Floats, covariance_m2: Floats) -> Bytes:
    """From (..., 2) and (..., 2, 2) to (..., SIZE_BYTES)."""
    numbers = np.empty((*position_m.shape[:-1], 5), "<f8")
    numbers[..., :2] = position_m
    numbers[..., 2:] = covariance_m2[..., (0, 0, 1), (0, 1, 1)]
    return numbers.view(np.uint8)


def unpack_rows(payloads: Bytes, size_bytes: Ints) -> tuple[Floats, Floats]:
    """From padded rows to (L, 2) and (L, 2, 2), both NaN where a payload is malformed."""
    numbers = np.full((len(payloads), 5), np.nan)
    if (whole := size_bytes == SIZE_BYTES).any():
        numbers[whole] = np.ascontiguousarray(payloads[whole, :SIZE_BYTES]).view("<f8")
    numbers[~(np.abs(numbers) <= LARGEST).all(axis=1)] = np.nan
    xx, xy, yy = numbers[:, 2:].T
    numbers[~((xx > 0) & (xx * yy > xy**2))] = np.nan
    return numbers[:, :2], numbers[:, [[2, 3], [3, 4]]]
