"""How far the estimates are from the truth, and whether the agents know it."""

from collections.abc import Sequence

import numpy as np

from cosim.report.cases import Case
from cosim.report.charts import INTERVALS, TIME, against, drawn, over_time, spans_decades
from cosim.report.content import Axis, Cell, Figure, Section, Series, Table
from cosim.report.palette import INK
from cosim.results.tally import ELLIPSE_95, WITHIN_M

# More bands than these hide each other.
MOST_BANDS = 8
MOST_SPREADS = 3


def accuracy(cases: Sequence[Case]) -> Section:
    figures = [rmse_over_time(cases), error_cdf(cases)]
    if len(cases) <= MOST_SPREADS:
        figures.append(_spread_over_time(cases))
    return Section("Accuracy", [*drawn(figures), _shares(cases)])


def consistency(cases: Sequence[Case]) -> Section:
    rows: list[list[Cell]] = [
        [
            case.name,
            case.number("nees", 2),
            case.number("coverage_95", 1, scale=100),
            case.number("invalid_covariances", 0),
        ]
        for case in cases
        if np.isfinite(case["coverage_95"])
    ]
    table = Table(
        "consistency",
        "Reported uncertainty",
        ["Agent", "NEES", "Inside the 95% ellipse (%)", "Invalid covariances"],
        rows,
        "NEES is the mean squared position error, normalised by the agent's own covariance: 2 is "
        "consistent, more is overconfident. Agents that give no covariance are left out.",
        wide=False,
    )
    return Section("Consistency", [*drawn([_calibration(cases)]), table] if rows else [])


def rmse_over_time(cases: Sequence[Case]) -> Figure:
    banded = len(cases) <= MOST_BANDS and any(case.entry["runs"] > 1 for case in cases)
    series = over_time(cases, "rmse_m", ("rmse_low_m", "rmse_high_m") if banded else None)
    # The lines set the scale, since the bands of a few runs are wide.
    top_m = max((np.ma.masked_invalid(each.y).max() for each in series), default=0)
    return Figure(
        "rmse-over-time",
        "Error over time",
        TIME,
        Axis("RMSE (m)", limits=(0, 1.08 * float(top_m) or 1)),
        series,
        "Over all vehicles and runs." + f" Bands are {INTERVALS}." * banded,
    )


def error_cdf(cases: Sequence[Case]) -> Figure:
    series, widest_m = [], 0.0
    for case in cases:
        rows = case.columns("error_cdf")
        if len(rows["share"]):
            series.append(case.series(rows["error_m"], rows["share"]))
            widest_m = max(widest_m, np.interp(0.99, rows["share"], rows["error_m"]))
    return Figure(
        "error-cdf",
        "Distribution of the error",
        Axis("Horizontal error (m)", limits=(0, float(widest_m) or 1)),
        Axis("Share of estimates with less error", limits=(0, 1.005)),
        series,
        "All vehicles, steps and runs. The axis ends at the largest 99th percentile.",
    )


def _spread_over_time(cases: Sequence[Case]) -> Figure:
    return Figure(
        "error-spread-over-time",
        "Spread among the vehicles",
        TIME,
        Axis("Horizontal error (m)", from_zero=True),
        over_time(cases, "median_error_m", ("p05_error_m", "p95_error_m")),
        "The median, in a band from the 5th to the 95th percentile of all vehicles and runs.",
    )


def _shares(cases: Sequence[Case]) -> Table:
    within = [f"Within {m} m (%)" for m in WITHIN_M]
    return Table(
        "accuracy",
        "Share of the time within a distance",
        ["Agent", *within, "Mean error (m)", "Velocity RMSE (m/s)"],
        [
            [
                case.name,
                *(case.number(f"within_{m}_m", 1, scale=100) for m in WITHIN_M),
                case.number("mean_error_m"),
                case.number("velocity_rmse_mps"),
            ]
            for case in cases
        ],
        "A missing estimate is within no distance.",
    )


def _calibration(cases: Sequence[Case]) -> Figure:
    series = against(
        cases, [], lambda case: case["nees"], lambda case: case.number("coverage_95", scale=100)
    )
    known = [1.5, 3.0, *(each.x[0] for each in series if each.x[0] > 0)]
    nees = np.geomspace(min(known), max(known), 60)
    coverage = 100 * (1 - np.exp(-ELLIPSE_95 / nees))
    return Figure(
        "calibration",
        "Calibration",
        Axis("NEES", log=spans_decades(known)),
        Axis("Inside the 95% ellipse (%)"),
        [
            Series("Gaussian errors", nees, coverage, mark="reference"),
            Series("consistent", [2], [95], mark="points", colour=INK),
            *series,
        ]
        if series
        else [],
        "An agent whose errors are Gaussian lies on the curve: to the right if it is "
        "overconfident, to the left if it is cautious.",
    )
