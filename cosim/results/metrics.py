"""The definition of every metric, from a tally. What does not apply is NaN."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from cosim.results.histogram import exact_quantiles
from cosim.results.statistics import mean_interval
from cosim.results.tables import WORDS, Arrays
from cosim.results.tally import QUANTILES, WITHIN_M, Tally
from cosim_protocol.arrays import Floats

Sums = Callable[[str], Floats]
SHARES = ("within_", "coverage_", "delivery_ratio", "messages_within_", "channel_load")
LOSSES = [word for word in WORDS["fate"] if word not in ("delivered", "in_flight")]


def per_run(tally: Tally, centralised: bool) -> Arrays:
    """Each run's own metrics."""
    quantiles = {name: tally.of_runs(name) for name in QUANTILES}
    of = tally.of_runs
    return {"run": of("run")} | quantiles | _averages(of, centralised) | _counts(of, centralised)


def pooled(
    tally: Tally, errors_m: Iterable[Floats], centralised: bool, step_s: float
) -> dict[str, Any]:
    """The metrics over all runs together. `errors_m` are the blocks that the tally counted."""

    def total(name: str) -> Floats:
        return np.asarray(tally.of_runs(name).sum())

    quantiles = exact_quantiles(tally.histogram("error"), errors_m, [*QUANTILES.values()])
    averages = dict(zip(QUANTILES, quantiles, strict=True))
    averages |= {name: float(value) for name, value in _averages(total, centralised).items()}
    counts = {name: _whole(value) for name, value in _counts(total, centralised).items()}
    fates = None if centralised else {word: int(total(f"fate_{word}")) for word in WORDS["fate"]}

    latency_us, age = tally.histogram("latency_us"), tally.histogram("age_steps")
    timing = {f"latency_p{p}_s": latency_us.quantile(p / 100) / 1e6 for p in (50, 95, 99)}
    timing["age_mean_s"] = age.mean() * step_s
    timing |= {f"age_p{p}_s": round(age.quantile(p / 100) * step_s, 9) for p in (50, 95)}

    of_runs, intervals = per_run(tally, centralised), {}
    for name, value in averages.items():
        mean, low, _ = mean_interval(of_runs[name])
        if np.isfinite(half := float(mean - low)):
            most = 1.0 if name.startswith(SHARES) else np.inf
            intervals[name] = [max(value - half, 0.0), min(value + half, most)]
    return averages | counts | timing | {"fates": fates, "intervals": intervals}


def _averages(of: Sums, centralised: bool) -> Arrays:
    with np.errstate(all="ignore"):
        mean_error_m = of("error_m") / of("estimates")
        accuracy = {
            "mean_error_m": mean_error_m,
            "rmse_m": np.sqrt(of("squared_m2") / of("estimates")),
            "velocity_rmse_mps": np.sqrt(of("velocity_squared") / of("velocities")),
            # A missing estimate is within no distance.
            **{f"within_{m}_m": of(f"within_{m}_m") / of("vehicle_steps") for m in WITHIN_M},
            "nees": of("nees") / of("valid_covariances"),
            "coverage_95": of("covered") / of("covariances"),
            "available_links_per_step": of("available_links") / of("steps"),
        }
        traffic = {
            "links_per_step": of("links") / of("steps"),
            "mean_cost_m": mean_error_m + of("link_cost_m") / of("vehicle_steps"),
            "bytes_per_vehicle_step": of("bytes_sent") / of("vehicle_steps"),
            "delivery_ratio": of("fate_delivered") / (of("fate_delivered") + _lost(of)),
            "messages_within_5ms": of("prompt_messages") / of("messages"),
            "channel_load": of("load") / of("steps"),
        }
    return accuracy | _unless(centralised, traffic)


def _counts(of: Sums, centralised: bool) -> Arrays:
    estimates = {
        "vehicle_steps": of("vehicle_steps"),
        "missing_estimates": of("vehicle_steps") - of("estimates"),
        "invalid_covariances": of("covariances") - of("valid_covariances"),
    }
    booked = ("packets_sent", "bytes_sent", "packets_received", "bytes_received", "packets_offered")
    traffic = {name: of(name) for name in booked} | {
        "packets_delivered": of("fate_delivered"),
        "packets_lost": _lost(of),
        "packets_in_flight": of("fate_in_flight"),
    }
    return estimates | _unless(centralised, traffic)


def _lost(of: Sums) -> Floats:
    return np.asarray(np.sum([of(f"fate_{word}") for word in LOSSES], axis=0))


def _unless(centralised: bool, traffic: Arrays) -> Arrays:
    """Nobody has modelled a centralised estimator's traffic, so it is unknown rather than 0."""
    return {name: value * np.nan for name, value in traffic.items()} if centralised else traffic


def _whole(count: Floats) -> int | None:
    return None if np.isnan(count) else int(count)
