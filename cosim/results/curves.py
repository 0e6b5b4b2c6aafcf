"""The small tables that figures are drawn from, each from one group's tally."""

import numpy as np

from cosim.results.histogram import COARSE, FINE, Histogram
from cosim.results.statistics import half_width
from cosim.results.tables import Arrays
from cosim.results.tally import DISTANCE_BIN_M, Tally
from cosim_protocol.arrays import Floats, Ints

CDF_POINTS = 1_000
BANDS = {"p05_error_m": 0.05, "median_error_m": 0.5, "p95_error_m": 0.95}


def over_time(tally: Tally, window_s: float, centralised: bool) -> Arrays:
    windows = np.flatnonzero(tally.by_window["steps"])
    sums = {name: values[windows] for name, values in tally.by_window.items()}
    runs, steps = sums["runs"], sums["steps"]
    unknown = np.nan if centralised else 1
    with np.errstate(all="ignore"):
        mean_square_m2 = sums["squared_m2"] / sums["estimates"]
        scatter = np.maximum(sums["mean_square_m4"] - sums["mean_square_m2"] ** 2 / runs, 0)
        half_m2 = half_width(scatter / (runs - 1), runs)
        return {
            "time_s": (windows * window_s).round(9),
            "rmse_m": np.sqrt(mean_square_m2),
            "rmse_low_m": np.sqrt(np.maximum(mean_square_m2 - half_m2, 0)),
            "rmse_high_m": np.sqrt(mean_square_m2 + half_m2),
            **{name: _band(tally, windows, share) for name, share in BANDS.items()},
            "links": sums["links"] / steps * unknown,
            "available_links": sums["available_links"] / steps,
            "price_m": sums["price_m"] / steps,
            "channel_load": sums["load"] / steps * unknown,
        }


def error_cdf(tally: Tally) -> Arrays:
    errors = tally.histogram("error")
    share = np.arange(1, CDF_POINTS + 1 if errors.total else 0) / CDF_POINTS
    place, within = errors.locate(share * errors.total)
    error_m = FINE.value(errors.keys[place], within / errors.counts[place])
    return {"error_m": error_m, "share": share}


def latencies(tally: Tally) -> Arrays:
    """Rounded up to three digits, so that a busy channel still gives a short table."""
    exact = tally.histogram("latency_us")
    unit_us = 10 ** np.maximum(np.log10(np.maximum(exact.keys, 1)).astype(np.int64) - 2, 0)
    rounded = Histogram.of(-(-exact.keys // unit_us) * unit_us, exact.counts)
    return {"latency_s": rounded.keys / 1e6, "messages": rounded.counts}


def delivery(tally: Tally) -> Arrays:
    settled = tally.histogram("settled_at")
    delivered = tally.histogram("delivered_at") + Histogram(settled.keys, 0 * settled.counts)
    return {
        "distance_m": (settled.keys + 0.5) * DISTANCE_BIN_M,
        "offered": settled.counts,
        "delivered": delivered.counts,
        "delivery_ratio": delivered.counts / settled.counts,
    }


def _band(tally: Tally, windows: Ints, share: float) -> Floats:
    """A quantile of the errors in each window, from bins that are 3 to 6% wide."""
    errors, counts = tally.histogram("window_error"), tally.by_window["estimates"]
    before, counts = (counts.cumsum() - counts)[windows], counts[windows]
    if not errors.total:
        return np.full(len(windows), np.nan)
    place, within = errors.locate(before + share * counts)
    error_m = COARSE.value(errors.keys[place] % COARSE.count, within / errors.counts[place])
    return np.where(counts > 0, error_m, np.nan)
