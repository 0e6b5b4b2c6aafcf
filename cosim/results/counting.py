"""Counts a part's rows into one tally for the whole fleet, and one for each group."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosim.results.histogram import COARSE, FINE, Histogram
from cosim.results.part import Part
from cosim.results.tables import WORDS, Arrays, rows_of
from cosim.results.tally import (
    DISTANCE_BIN_M,
    ELLIPSE_95,
    PROMPT_S,
    QUANTILES,
    WHOLE_FLEET,
    WITHIN_M,
    Tally,
    load_tallies,
    save_tallies,
)
from cosim_bridge.channel.packets import Fate
from cosim_protocol.arrays import Bools, Floats, Ints

TALLY = "tally.npz"
MAX_WINDOWS = 2_000


def window_steps(part: Part) -> int:
    return ceil(part.planned_steps / MAX_WINDOWS)


def group_rows(part: Part, group: str, table: str, columns: Sequence[str]) -> Iterator[Arrays]:
    """The blocks of a table, narrowed to the vehicles of a group."""
    if group == WHOLE_FLEET:
        return part.blocks(table, columns)
    blocks = part.blocks(table, [*{*columns, "vehicle"}])
    return (rows_of(rows, np.isin(rows["vehicle"], part.groups[group])) for rows in blocks)


def tallies_of(part: Part) -> dict[str, Tally]:
    """By group: those stored with the part, or else counted now."""
    groups = [WHOLE_FLEET, *part.groups]
    if TALLY in part.files:
        return load_tallies(groups, part.folder / TALLY)
    return {group: _Counter(part, group).count() for group in groups}


def with_tallies(part: Part) -> Part:
    """Store the tallies, so that nobody need read the part's rows again."""
    save_tallies(tallies_of(part), part.folder / TALLY)
    return part.with_files([part.folder / TALLY])


class _Counter:
    def __init__(self, part: Part, group: str) -> None:
        self._part, self._group = part, group
        self._runs, self._window = len(part.runs), window_steps(part)
        self._windows = ceil(part.planned_steps / self._window)
        self._by_run: Arrays = defaultdict(lambda: np.zeros(self._runs))
        self._by_cell: Arrays = defaultdict(lambda: np.zeros(self._runs * self._windows))
        self._histograms: dict[str, Histogram] = defaultdict(Histogram)
        self._price_m = np.zeros((part.steps, self._runs))
        self._errors_m: list[list[Floats]] = [[] for _ in part.runs]

    @np.errstate(over="ignore", invalid="ignore")  # an agent may answer with any number
    def count(self) -> Tally:
        part, group = self._part, self._group
        for rows in part.blocks("steps"):
            self._count_steps(rows)
        estimates = ("run", "step", "links", "available_links", "error_m", "velocity_error_mps")
        for rows in group_rows(part, group, "estimates", [*estimates, "nees"]):
            self._count_estimates(rows)
        for rows in part.blocks("packets"):
            self._count_packets(rows)
        for rows in group_rows(part, group, "ages", ["age_steps", "count"]):
            self._histograms["age_steps"] += Histogram.of(rows["age_steps"], rows["count"])

        # Those of the estimates are lacking if no vehicle was ever present.
        names = dict.fromkeys(
            [*self._by_cell, "estimates", "squared_m2", "links", "available_links"]
        )
        cells = {name: self._by_cell[name].reshape(self._runs, -1) for name in names}
        by_run = {"run": np.array(part.runs)} | self._by_run | self._quantiles()
        by_run |= {name: sums.sum(axis=1) for name, sums in cells.items()}
        mean_square_m2 = cells["squared_m2"] / np.maximum(cells["estimates"], 1)
        cells["mean_square_m2"], cells["mean_square_m4"] = mean_square_m2, mean_square_m2**2
        cells["runs"] = cells["estimates"] > 0
        by_window = {name: sums.sum(axis=0) for name, sums in cells.items()}
        return Tally(by_run, by_window, dict(self._histograms))

    def _count_steps(self, rows: Arrays) -> None:
        run = self._run(rows)
        self._price_m[rows["step"], run] = rows["price_m"]
        cell = run * self._windows + rows["step"] // self._window
        _add(self._by_cell, cell, steps=None, price_m=rows["price_m"], load=rows["channel_load"])

    def _count_estimates(self, rows: Arrays) -> None:
        run, window = self._run(rows), rows["step"] // self._window
        error_m, nees, speed_mps = rows["error_m"], rows["nees"], rows["velocity_error_mps"]
        given, has_speed, has_nees = ~np.isnan(error_m), ~np.isnan(speed_mps), np.isfinite(nees)
        given_m = np.where(given, error_m, 0)
        _add(
            self._by_cell,
            run * self._windows + window,
            estimates=given,
            squared_m2=given_m**2,
            links=rows["links"],
            available_links=rows["available_links"],
        )
        _add(
            self._by_run,
            run,
            vehicle_steps=None,
            error_m=given_m,
            link_cost_m=rows["links"] * self._price_m[rows["step"], run],
            velocities=has_speed,
            velocity_squared=np.where(has_speed, speed_mps, 0).astype(float) ** 2,
            covariances=~np.isnan(nees),
            valid_covariances=has_nees,
            nees=np.where(has_nees, nees, 0),
            covered=nees <= ELLIPSE_95,
            **{f"within_{limit_m}_m": error_m <= limit_m for limit_m in WITHIN_M},
        )
        run, window, error_m = run[given], window[given].astype(np.int64), error_m[given]
        self._histograms["error"] += Histogram.of(FINE.keys(error_m))
        self._histograms["window_error"] += Histogram.of(
            window * COARSE.count + COARSE.keys(error_m)
        )
        for index, errors_m in enumerate(self._errors_m):
            errors_m.append(error_m[run == index])

    def _count_packets(self, rows: Arrays) -> None:
        """A packet belongs to its sender's group, and its reception to its receiver's."""
        received = rows["fate"] == Fate.DELIVERED
        if self._group != WHOLE_FLEET:
            received &= self._is_ours(rows["receiver"])
        bytes_received = rows["size_bytes"] * received
        _add(
            self._by_run, self._run(rows), packets_received=received, bytes_received=bytes_received
        )
        if self._group != WHOLE_FLEET:
            rows = rows_of(rows, self._is_ours(rows["sender"]))

        run, fate, is_payload = self._run(rows), rows["fate"], ~rows["request"]
        latency_us = np.rint(rows["message_latency_s"] * 1e6)
        sent = rows["paid"] & (fate != Fate.QUEUE_DROP)
        _add(
            self._by_run,
            run,
            packets_offered=None,
            packets_sent=sent,
            bytes_sent=rows["size_bytes"] * sent,
            messages=is_payload & (rows["packet"] == 0),
            prompt_messages=is_payload & (rows["message_latency_s"] <= PROMPT_S),
        )
        fates = np.bincount(run * len(Fate) + fate, minlength=self._runs * len(Fate))
        for word, counts in zip(WORDS["fate"], fates.reshape(self._runs, -1).T, strict=True):
            self._by_run[f"fate_{word}"] += counts
        distance = (rows["distance_m"] / DISTANCE_BIN_M).astype(np.int32)
        self._histograms["latency_us"] += Histogram.of(latency_us[is_payload & (latency_us >= 0)])
        self._histograms["settled_at"] += Histogram.of(distance[fate != Fate.IN_FLIGHT])
        self._histograms["delivered_at"] += Histogram.of(distance[fate == Fate.DELIVERED])

    def _quantiles(self) -> Arrays:
        values = np.full((self._runs, len(QUANTILES)), np.nan)
        for index, blocks in enumerate(self._errors_m):
            if len(errors_m := np.concatenate([np.empty(0), *blocks])):
                values[index] = np.quantile(errors_m, [*QUANTILES.values()])
        return dict(zip(QUANTILES, values.T, strict=True))

    def _run(self, rows: Arrays) -> Ints:
        return rows["run"].astype(np.int64) - self._part.first_run

    def _is_ours(self, vehicles: Ints) -> Bools:
        return np.isin(vehicles, self._part.groups[self._group])


def _add(sums: Arrays, place: Ints, **weights: NDArray[Any] | None) -> None:
    for name, weight in weights.items():
        sums[name] += np.bincount(place, weight, len(sums[name]))
