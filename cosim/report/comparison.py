"""The tables that a reader looks at first, and the warnings that go with them."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from cosim.report.cases import Case, fleets
from cosim.report.charts import INTERVALS
from cosim.report.content import Cell, Number, Section, Table
from cosim.results.result import Result
from cosim.results.statistics import paired_difference

ERRORS = {"median_error_m": "Median (m)", "rmse_m": "RMSE (m)", "p95_error_m": "95th pct. (m)"}
COSTS = ("Missing estimates", "Links per step", "Available links", "Bytes per vehicle-step")


def comparison(cases: Sequence[Case]) -> Section:
    paired = differences(fleets(cases))
    return Section("Summary", [overview(cases), *[paired] * bool(paired.rows)])


def overview(cases: Sequence[Case]) -> Table:
    explained = dict.fromkeys(label for case in cases for label in _labels(case) if ":" in label)
    return Table(
        "summary",
        "Horizontal error and its cost",
        ["Agent", "Runs", *ERRORS.values(), *COSTS, "Notes"],
        [
            [
                case.name,
                Number(case.entry["runs"], digits=0),
                *map(case.number, ERRORS),
                case.number("missing_estimates", 0),
                case.number("links_per_step", 1),
                Number(case["available_links_per_step"], digits=1),
                case.number("bytes_per_vehicle_step", 0),
                "; ".join(label.partition(":")[0] for label in _labels(case)),
            ]
            for case in cases
        ],
        "Errors are over all vehicles and steps, the first ones included. Links are directed, "
        "and summed over the fleet."
        + f" Small figures are {INTERVALS}." * any(case.entry["runs"] > 1 for case in cases)
        + "".join(f" {label[0].upper()}{label[1:]}." for label in explained),
    )


def differences(cases: Sequence[Case]) -> Table:
    by_pair: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for a, b, metric, found in [*_stored_differences(cases), *_across_folders(cases)]:
        by_pair[a.name, b.name][metric] = found
    rows: list[list[Cell]] = []
    for (a_name, b_name), by_metric in by_pair.items():
        cells = [_difference(by_metric.get(metric)) for metric in ERRORS]
        if median := cells[0]:
            runs = Number(by_metric["median_error_m"]["runs"], digits=0)
            rows.append([a_name, b_name, runs, *cells, _verdict(median)])
    return Table(
        "differences",
        "Paired differences, A minus B",
        ["A", "B", "Runs", *ERRORS.values(), "A's median is"],
        rows,
        "Runs of the same number share their seed, and are compared one by one. Each interval "
        "holds 95% by itself, with no correction for the number of comparisons.",
    )


def notices(results: Sequence[Result], cases: Sequence[Case]) -> Iterator[str]:
    for result in results:
        if result.partial:
            reasons = [f"{line.rstrip('.')}." for line in _shortfalls(result)]
            yield "\n".join([f"Partial result in {result.folder.resolve().name}.", *reasons])
    missing = [
        f"{case.name} gave no estimate in {case['missing_estimates']:,.0f} of "
        f"{case['vehicle_steps']:,.0f} vehicle-steps."
        for case in cases
        if case["missing_estimates"]
    ]
    if missing:
        yield "\n".join(["Missing estimates, which the error figures leave out:", *missing])
    by_folder = {frozenset(c.conditions for c in cases if c.result is each) for each in results}
    if len(by_folder) > 1:
        yield (
            "These results differ in their world, sensors, seed or length, so their agents did "
            "not meet the same measurements. The differences are listed under Settings."
        )


def _shortfalls(result: Result) -> Iterator[str]:
    yield from result.summary["problems"]
    planned = result.summary["runs"]
    for name, entry in result.agents.items():
        if entry["runs"] < planned:
            yield f"{name} has {entry['runs']:,} of its {planned:,} runs"
        elif entry["partial"]:
            yield f"{name} ended after {entry['steps']:,} steps"


def _labels(case: Case) -> list[str]:
    return ["partial"] * case.entry["partial"] + list(case.entry["labels"])


def _stored_differences(cases: Sequence[Case]) -> Iterator[tuple[Case, Case, str, dict[str, Any]]]:
    for _, of_result in itertools.groupby(cases, lambda case: case.result.folder):
        by_key = {case.key: case for case in of_result}
        for found in next(iter(by_key.values())).result.summary["differences"]:
            if found["a"] in by_key and found["b"] in by_key:
                yield by_key[found["a"]], by_key[found["b"]], found["metric"], found


def _across_folders(cases: Sequence[Case]) -> Iterator[tuple[Case, Case, str, dict[str, Any]]]:
    """Between cases that met the same measurements."""
    for b, a in itertools.combinations(cases, 2):
        alike = a.entry["sweep"] == b.entry["sweep"] and a.conditions == b.conditions
        if a.result is not b.result and alike:
            for metric in ERRORS:
                of_runs = (case.result.by_run(case.key, metric) for case in (a, b))
                if (found := paired_difference(*of_runs)).runs:
                    yield a, b, metric, vars(found)


def _difference(found: dict[str, Any] | None) -> Number | None:
    return Number(found["difference"], found["low"], found["high"], 4) if found else None


def _verdict(difference: Number) -> str:
    if not difference.ends:
        return "untested: one run"
    low, high = difference.ends
    if low > 0 or high < 0:
        return "higher" if low > 0 else "lower"
    return "equal" if low == high else "not clearly different"
