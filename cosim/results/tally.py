"""Sums and histograms of a part's tables. They add up over parts, and give every metric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import log
from pathlib import Path
from typing import Any

import numpy as np

from cosim.results.files import reading
from cosim.results.histogram import Histogram
from cosim.results.tables import Arrays
from cosim_protocol.arrays import Floats
from cosim_protocol.files import replacing

WHOLE_FLEET = ""
WITHIN_M = (0.1, 0.3, 0.5, 1)
QUANTILES = {"median_error_m": 0.5, "p95_error_m": 0.95}
ELLIPSE_95 = -2 * log(0.05)  # the 95th percentile of chi-squared with two degrees of freedom
PROMPT_S = 0.005
DISTANCE_BIN_M = 10


@dataclass
class Tally:
    """Of one group of vehicles. A sum that nothing added to is left out."""

    by_run: Arrays  # each (R,)
    by_window: Arrays  # each (W,), summed over the runs; a window is one step or a few
    histograms: dict[str, Histogram]

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            {
                name: np.append(self.of_runs(name), other.of_runs(name))
                for name in self.by_run | other.by_run
            },
            {name: sums + other.by_window[name] for name, sums in self.by_window.items()},
            {
                name: self.histogram(name) + other.histogram(name)
                for name in self.histograms | other.histograms
            },
        )

    def of_runs(self, name: str) -> Floats:
        return self.by_run.get(name, np.zeros(len(self.by_run["run"])))

    def histogram(self, name: str) -> Histogram:
        return self.histograms.get(name, Histogram())


def save_tallies(tallies: Mapping[str, Tally], path: Path) -> None:
    arrays: dict[str, Any] = {}
    for group, tally in enumerate(tallies.values()):
        histograms = {name: [each.keys, each.counts] for name, each in tally.histograms.items()}
        for kind, named in (vars(tally) | {"histograms": histograms}).items():
            arrays |= {f"{group}/{kind}/{name}": array for name, array in named.items()}
    with replacing(path) as unfinished, unfinished.open("wb") as file:
        np.savez(file, **arrays)


def load_tallies(groups: Sequence[str], path: Path) -> dict[str, Tally]:
    tallies = [Tally({}, {}, {}) for _ in groups]
    with reading(path), path.open("rb") as file, np.load(file) as stored:
        for key, array in stored.items():
            group, kind, name = key.split("/")
            value = Histogram(*array) if kind == "histograms" else array
            getattr(tallies[int(group)], kind)[name] = value
    return dict(zip(groups, tallies, strict=True))
