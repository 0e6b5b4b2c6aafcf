"""The kinds of figure that several sections draw from their cases."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from cosim.report.cases import Case
from cosim.report.content import Axis, Figure, Mark, Number, Series

TIME = Axis("Time (s)")
INTERVALS = "95% confidence intervals over the runs"
MOST_POINTS = 16_000  # of one figure over time, so that a wide sweep still gives a small page


def over_time(
    cases: Sequence[Case], column: str, band: tuple[str, str] | None = None
) -> list[Series]:
    """A line for each case that has values in this column; of many cases, every few steps."""
    found = []
    for case in cases:
        rows = case.columns("over_time")
        every = -(-len(rows[column]) * len(cases) // MOST_POINTS)
        if np.isfinite(rows[column]).any():
            series = case.series(rows["time_s"][::every], rows[column][::every])
            low, high = (rows[name][::every] for name in band) if band else (None, None)
            found.append(replace(series, low=low, high=high))
    return found


def points(
    name: str, x: Sequence[float], y: Sequence[Number], mark: Mark = "line and points"
) -> Series:
    """Numbers with their error bars, in the order of `x`."""
    order = np.argsort(x, kind="stable")
    value, low, high = np.array([(n.value, n.low, n.high) for n in y], float)[order].T
    return Series(name, np.array(x)[order], value, low, high, mark)


def against(
    cases: Iterable[Case],
    along: Sequence[str],
    x: Callable[[Case], float],
    y: Callable[[Case], Number],
    joined: bool = True,
) -> list[Series]:
    """A point for each case. Those that differ only in the swept keys `along` are one series."""
    families = defaultdict(list)
    for case in cases:
        if np.isfinite(x(case) + y(case).value):
            families[case.family(along)].append(case)
    found = []
    for name, family in families.items():
        mark: Mark = "line and points" if joined and len(family) > 1 else "points"
        series = points(name, [*map(x, family)], [*map(y, family)], mark)
        found.append(replace(series, kin=family[0].kin))
    return found


def level(name: str, y: float, across: Sequence[Series]) -> Series:
    """A dashed horizontal line from 0 to the end of the other series."""
    x = np.concatenate([series.x for series in across])
    return Series(name, [min(x.min(), 0), x.max()], [y, y], mark="reference")


def spans_decades(values: Iterable[float]) -> bool:
    """Whether a logarithmic axis would show these values better, and can show them all."""
    known = [value for value in values if np.isfinite(value)]
    return bool(known) and max(known) > 20 * min(known) > 0


def drawn(figures: Iterable[Figure]) -> list[Figure]:
    """Those that have something to show."""
    return [f for f in figures if any(s.mark != "reference" and len(s.x) for s in f.series)]
