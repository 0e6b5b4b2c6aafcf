"""What the channel did with the packets."""

from collections.abc import Sequence

import numpy as np

from cosim.report.cases import Case, fleets
from cosim.report.charts import TIME, drawn, over_time
from cosim.report.content import Axis, Figure, Section, Series, Table

FATE_COLOURS = {
    "delivered": "#7fbf9f",
    "in_flight": "#b8c0c9",
    "random_loss": "#e69f00",
    "receiver_left": "#59636e",
    "half_duplex": "#cc79a7",
    "below_sensing": "#0072b2",
    "noise": "#56b4e9",
    "collision": "#d55e00",
    "queue_drop": "#5d3a9b",
}
COLUMNS = {  # metric, digits and scale
    "Delivered (%)": ("delivery_ratio", 1, 100),
    "Latency, median (ms)": ("latency_p50_s", 1, 1000),
    "Latency, 95% (ms)": ("latency_p95_s", 1, 1000),
    "Latency, 99% (ms)": ("latency_p99_s", 1, 1000),
    "Within 5 ms (%)": ("messages_within_5ms", 1, 100),
    "Channel load (%)": ("channel_load", 1, 100),
    "Age, mean (ms)": ("age_mean_s", 0, 1000),
    "Age, 95% (ms)": ("age_p95_s", 0, 1000),
}


def radio(cases: Sequence[Case]) -> Section:
    cases = [case for case in cases if case["packets_offered"] > 0]
    if not cases:
        return Section("Radio", [])
    table = Table(
        "radio",
        "Delivery and timing",
        ["Agent", *COLUMNS],
        [[case.name, *(case.number(*column) for column in COLUMNS.values())] for case in cases],
        "Latency runs from a message's offer to its last packet. Age of information is the age, "
        "in whole steps, of the newest payload that a vehicle holds from a neighbour in reach.",
    )
    figures = [_fates(cases), _latencies(cases), _delivery(cases), _load(fleets(cases))]
    return Section("Radio", [table, *drawn(figures)])


def _fates(cases: Sequence[Case]) -> Figure:
    names = [case.name for case in cases]
    series = []
    for fate in cases[0].metrics["fates"]:
        shares = [100 * case.metrics["fates"][fate] / case["packets_offered"] for case in cases]
        if any(shares):
            label, colour = fate.replace("_", " "), FATE_COLOURS.get(fate)
            series.append(Series(label, shares, names, mark="bars", colour=colour))
    return Figure(
        "packet-fates",
        "Packet fates",
        Axis("Share of packets (%)", limits=(0, 100)),
        Axis(""),
        series,
        "A packet counts once for each receiver that wanted it, and a lost one has one cause.",
    )


def _latencies(cases: Sequence[Case]) -> Figure:
    series = []
    for case in cases:
        rows = case.columns("latencies")
        if len(messages := rows["messages"]):
            stairs = np.r_[0, messages.cumsum() / messages.sum()].repeat(2)[1:-1]
            series.append(case.series(1000 * rows["latency_s"].repeat(2), stairs))
    longest_ms = max((each.x[-1] for each in series), default=0)
    return Figure(
        "latency-cdf",
        "Distribution of the latency",
        Axis("Message latency (ms)", limits=(0, 1.05 * max(longest_ms, 5))),
        Axis("Share of delivered messages", limits=(0, 1.005)),
        [*series, Series("5 ms", [5, 5], [0, 1], mark="reference")],
        "5 ms is the limit that the ICP-MAPPO paper cites for automated driving.",
    )


def _delivery(cases: Sequence[Case]) -> Figure:
    series = []
    for case in cases:
        rows = case.columns("delivery")
        series.append(case.series(rows["distance_m"], rows["delivery_ratio"], "line and points"))
    return Figure(
        "delivery-by-distance",
        "Delivery by distance",
        Axis("Distance (m)", from_zero=True),
        Axis("Packet delivery ratio", limits=(0, 1.03)),
        series if any(case["packets_lost"] for case in cases) else [],
        "In bins of 10 m of true distance, whatever lies between the two vehicles.",
    )


def _load(cases: Sequence[Case]) -> Figure:
    series = over_time([case for case in cases if case["channel_load"]], "channel_load")
    y = Axis("Channel load (0 to 1)", from_zero=True)
    return Figure("channel-load", "Channel load over time", TIME, y, series, "Mean over the runs.")
