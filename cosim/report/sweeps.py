"""Error and traffic against each swept key."""

from collections.abc import Iterator, Sequence

from cosim.folders import file_name
from cosim.report.cases import Case, as_text, swept_keys
from cosim.report.charts import INTERVALS, against, drawn, spans_decades
from cosim.report.content import Axis, Figure, Section

METRICS = {
    "median_error_m": "Median error (m)",
    "rmse_m": "RMSE (m)",
    "p95_error_m": "95th percentile of the error (m)",
    "links_per_step": "Links in a step",
}


def sweeps(cases: Sequence[Case]) -> Section:
    return Section("Sweeps", drawn(f for key in swept_keys(cases) for f in _figures(cases, key)))


def metric_against_key(cases: Sequence[Case], key: str, metric: str) -> Figure:
    cases = [case for case in cases if key in case.entry["sweep"]]
    values = [case.entry["sweep"][key] for case in cases]
    numeric = all(type(value) in (int, float) for value in values)
    names = list(dict.fromkeys(map(as_text, values)))

    def place(case: Case) -> float:
        value = case.entry["sweep"][key]
        return float(value if numeric else names.index(as_text(value)))

    return Figure(
        file_name(f"{metric}-against-{key}"),
        f"{METRICS[metric].partition(' (')[0]} against {key}",
        Axis(key, log=spans_decades(values))
        if numeric
        else Axis(key, limits=(-0.5, len(names) - 0.5), ticks=names),
        Axis(METRICS[metric], from_zero=True),
        against(cases, [key], place, lambda case: case.number(metric), joined=numeric),
        f"Bars are {INTERVALS}." * any(case.entry["runs"] > 1 for case in cases),
    )


def _figures(cases: Sequence[Case], key: str) -> Iterator[Figure]:
    for metric in METRICS:
        if any(case[metric] > 0 for case in cases):
            yield metric_against_key(cases, key, metric)
