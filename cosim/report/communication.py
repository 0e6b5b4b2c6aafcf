"""What cooperation costs: links and bytes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cosim.report.cases import Case, fleets, swept_keys
from cosim.report.charts import INTERVALS, TIME, against, drawn, level, over_time
from cosim.report.content import Axis, Figure, Section, Series, Table

MOST_REFERENCES = 3
COUNTS = {
    "Packets sent": "packets_sent",
    "Bytes sent": "bytes_sent",
    "Packets received": "packets_received",
    "Bytes received": "bytes_received",
}


def communication(cases: Sequence[Case]) -> Section:
    talking = [case for case in cases if case["packets_sent"] + case["packets_received"] > 0]
    if not talking:
        return Section("Communication", [])
    figures = [_error_against_bytes(cases), _links_over_time(talking), _price(fleets(talking))]
    table = Table(
        "communication",
        "Totals over all runs",
        ["Agent", *COUNTS, "Error plus link price (m)"],
        [
            [case.name, *(case.number(m, 0) for m in COUNTS.values()), case.number("mean_cost_m")]
            for case in talking
        ],
        "A broadcast is sent once and received many times. The last column is the mean error "
        "plus links.price for each link that a vehicle uses in a step.",
    )
    return Section("Communication", [*drawn(figures), table])


def _error_against_bytes(cases: Sequence[Case]) -> Figure:
    # A line through a sweep of the links shows a trade-off; through any other it would mislead.
    along = [key for key in swept_keys(cases) if key.startswith("links.") and key != "links.policy"]
    series = against(
        cases,
        along,
        lambda case: case["bytes_per_vehicle_step"],
        lambda case: case.number("median_error_m"),
    )
    centralised = {
        (case.family(along), case["median_error_m"]) for case in cases if case.entry["centralised"]
    }
    levels = [level(name, y, series) for name, y in sorted(centralised)] if series else []
    return Figure(
        "error-against-bytes",
        "Error against bytes sent",
        Axis("Bytes sent by a vehicle in a step", from_zero=True),
        Axis("Median error (m)", from_zero=len(cases) == 1),  # one point spans no range
        [*series, *levels],
        "Lower left is better."
        + f" Bars are {INTERVALS}." * any(case.entry["runs"] > 1 for case in cases)
        + " A dashed level is a centralised agent, whose traffic is not modelled." * bool(levels),
    )


def _links_over_time(cases: Sequence[Case]) -> Figure:
    available = {np.asarray(s.y).tobytes(): s for s in over_time(cases, "available_links")}
    references = [
        replace(series, name=f"available to {series.name}", kin=series.name, mark="reference")
        if len(available) > 1
        else replace(series, name="available", kin="", mark="reference")
        for series in available.values()
    ]
    return Figure(
        "links-over-time",
        "Links over time",
        TIME,
        Axis("Links in the fleet", from_zero=True),
        over_time(cases, "links") + (references if len(references) <= MOST_REFERENCES else []),
        "Directed links in use, as a mean over the runs.",
    )


def _price(cases: Sequence[Case]) -> Figure:
    series: list[Series] = over_time(cases, "price_m")
    changes = any(np.ptp(np.asarray(each.y, float)) > 1e-9 for each in series)
    y = Axis("Price of a link (m)", from_zero=True)
    return Figure("price-over-time", "Link price over time", TIME, y, series if changes else [])
