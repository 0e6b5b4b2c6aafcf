"""95% confidence intervals. The samples are runs: steps within a run are not independent."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cosim_protocol.arrays import Floats


@dataclass(frozen=True)
class Difference:
    """The mean over the runs of a's figure minus b's. The interval is NaN for a single run."""

    difference: float
    low: float
    high: float
    runs: int


def half_width(variance: ArrayLike, samples: ArrayLike) -> Floats:
    """Of Student's interval for a mean. NaN with fewer than two samples."""
    count = np.asarray(samples, float)
    if not (count > 1).any():
        return np.full(count.shape, np.nan)
    from scipy.special import stdtrit  # slow to import, and a single run does without

    with np.errstate(all="ignore"):
        half: Floats = stdtrit(count - 1, 0.975) * np.sqrt(np.divide(variance, count))
    return half


def mean_interval(values: ArrayLike, axis: int = 0) -> tuple[Floats, Floats, Floats]:
    """The mean along the axis of the runs, and the two ends of its interval. NaN is left out."""
    samples = np.asarray(values, float)
    count = (~np.isnan(samples)).sum(axis, keepdims=True)
    with np.errstate(all="ignore"):
        mean = np.nansum(samples, axis, keepdims=True) / count
        variance = np.nansum((samples - mean) ** 2, axis, keepdims=True) / (count - 1)
        half = half_width(variance, count)
        return mean.squeeze(axis), (mean - half).squeeze(axis), (mean + half).squeeze(axis)


def paired_difference(a: dict[int, float], b: dict[int, float]) -> Difference:
    """From figures by run number, over the runs that both have."""
    differences = np.array([a[run] - b[run] for run in a if run in b])
    mean, low, high = map(float, mean_interval(differences))
    return Difference(mean, low, high, int((~np.isnan(differences)).sum()))
