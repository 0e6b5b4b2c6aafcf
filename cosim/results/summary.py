"""Works out `summary.json` and the small tables from the parts, one part in memory at a time."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cosim.results import curves, metrics
from cosim.results.counting import group_rows, tallies_of, window_steps
from cosim.results.files import FORMAT
from cosim.results.manifest import Case, Manifest
from cosim.results.part import ABOUT, Part, failed_runs, part_folders
from cosim.results.statistics import paired_difference
from cosim.results.tables import Arrays
from cosim.results.tally import WHOLE_FLEET, Tally

SMALL_TABLES = ("runs", "over_time", "error_cdf", "latencies", "delivery")
COMPARED = ("median_error_m", "rmse_m", "p95_error_m", "mean_cost_m")
MOST_PARTNERS = 12  # of a case among those before it; all pairs of a long sweep are too many
MOST_NOTES = 5
CENTRALISED = "centralised: one estimator holds all measurements; its traffic is not modelled"
FREE_REQUESTS = "link requests are free and lossless"
LANE_PRIOR = "lane prior: it knows the lanes, which the baselines do not"
NETWORK_OFF = "network off: it was not trained for this noise, so the estimates are its filter's"


def parts_of(case_folder: Path) -> list[Part]:
    """Those that hold at least one step."""
    parts = [Part.open(folder) for folder in part_folders(case_folder) if (folder / ABOUT).exists()]
    return [part for part in parts if part.steps]


@np.errstate(over="ignore", invalid="ignore")  # an agent may answer with any number
def summarise(folder: Path, problems: Sequence[str]) -> tuple[dict[str, Any], dict[str, pa.Table]]:
    """The summary and the small tables. A case that has no step yet is in neither."""
    manifest = Manifest.read(folder)
    entries: dict[str, dict[str, Any]] = {}
    of_runs: dict[str, Arrays] = {}
    pieces: dict[str, list[pa.Table]] = defaultdict(list)
    case_folders = manifest.case_folders(folder)
    for case in manifest.cases:
        if not (parts := parts_of(case_folders[case.name])):
            continue
        by_group = {}
        for group, tally in _added_up(parts).items():
            by_group[group] = _pooled(parts, group, tally)
            tables = _small_tables(parts[0], tally)
            of_runs.setdefault(case.name, tables["runs"])
            for name, columns in tables.items():
                pieces[name].append(_labelled(columns, case.name, group))
        entries[case.name] = _entry(case, parts, by_group, manifest)
    unfinished = len(entries) < len(manifest.cases) or any(e["partial"] for e in entries.values())
    summary = {
        "format": FORMAT,
        "cosim_version": manifest.cosim_version,
        "cosim_source": manifest.cosim_source,
        "partial": unfinished,
        "problems": list(problems) or ["It ended early, or is still running"] * unfinished,
        "runs": manifest.runs,
        "failed_runs": {
            name: runs for name, place in case_folders.items() if (runs := failed_runs(place))
        },
        "agents": entries,
        "differences": list(_differences(manifest.cases, of_runs)),
    }
    no_rows = _labelled({"none": np.empty(0)}, "", "").drop_columns("none")
    small = {name: pa.concat_tables(pieces[name] or [no_rows]) for name in SMALL_TABLES}
    return _as_json(summary), small


def _added_up(parts: Sequence[Part]) -> dict[str, Tally]:
    totals: dict[str, Tally] = {}
    for part in parts:
        part.check()
        for group, tally in tallies_of(part).items():
            totals[group] = totals[group] + tally if group in totals else tally
    return totals


def _pooled(parts: Sequence[Part], group: str, tally: Tally) -> dict[str, Any]:
    blocks = (rows for part in parts for rows in group_rows(part, group, "estimates", ["error_m"]))
    errors_m = (rows["error_m"] for rows in blocks)
    first = parts[0]
    vehicles = first.vehicles if group == WHOLE_FLEET else len(first.groups[group])
    return metrics.pooled(tally, errors_m, first.centralised, first.step_s) | {"vehicles": vehicles}


def _small_tables(part: Part, tally: Tally) -> dict[str, Arrays]:
    return {
        "runs": metrics.per_run(tally, part.centralised),
        "over_time": curves.over_time(tally, window_steps(part) * part.step_s, part.centralised),
        "error_cdf": curves.error_cdf(tally),
        "latencies": curves.latencies(tally),
        "delivery": curves.delivery(tally),
    }


def _labelled(columns: Arrays, agent: str, group: str) -> pa.Table:
    rows = len(next(iter(columns.values())))
    return pa.table({"agent": pa.repeat(agent, rows), "group": pa.repeat(group, rows)} | columns)


def _entry(
    case: Case, parts: Sequence[Part], by_group: dict[str, dict[str, Any]], manifest: Manifest
) -> dict[str, Any]:
    fleet, first = by_group.pop(WHOLE_FLEET), parts[0]
    runs = [run for part in parts for run in part.runs]
    steps = min(part.steps for part in parts)

    def is_in_use(role: str) -> bool:
        """The group for the rest of a mixed fleet may have turned out empty."""
        return role.partition(":")[2] in ("", *first.groups)

    labels = {
        CENTRALISED: first.centralised,
        FREE_REQUESTS: fleet["links_per_step"] > 0 and not case.scenario["links"]["request_bytes"],
        LANE_PRIOR: case.lane_prior,
        NETWORK_OFF: any(map(is_in_use, case.uncorrected)),
    }
    notes = [f"run {part.first_run}: {note}" for part in parts for note in part.notes]
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"{len(notes) - MOST_NOTES} more faults; see part.json"]

    return fleet | {
        "groups": by_group,
        "agent": case.agent,
        "sweep": case.sweep,
        "labels": [*(label for label in labels if labels[label]), *manifest.labels, *notes],
        "centralised": first.centralised,
        "partial": len(runs) < manifest.runs or steps < first.planned_steps,
        "runs": len(runs),
        "first_run": runs[0],
        "steps": steps,
        "seed": case.scenario["seed"],
        "weights": {role: sha for role, sha in case.weights.items() if is_in_use(role)},
        "inputs": {role: sha for role, sha in case.inputs.items() if is_in_use(role)},
        "scenario": case.scenario,
    }


def _differences(cases: Sequence[Case], of_runs: dict[str, Arrays]) -> Iterator[dict[str, Any]]:
    """Between cases that differ in one thing: the agent, or the value of one key."""

    def by_run(case: Case, metric: str) -> dict[int, float]:
        columns = of_runs[case.name]
        return dict(zip(columns["run"].tolist(), columns[metric].tolist(), strict=True))

    def are_alike(a: Case, b: Case) -> bool:
        return (a.agent != b.agent) + sum(a.sweep[key] != b.sweep[key] for key in a.sweep) <= 1

    cases = [case for case in cases if case.name in of_runs]
    for place, a in enumerate(cases):
        earlier = [b for b in cases[:place] if are_alike(a, b)]
        earlier.sort(key=lambda b: b.sweep != a.sweep)  # other agents before other values
        for b, metric in itertools.product(earlier[:MOST_PARTNERS], COMPARED):
            if (found := paired_difference(by_run(a, metric), by_run(b, metric))).runs:
                yield {"a": a.name, "b": b.name, "metric": metric} | asdict(found)


def _as_json(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    match value:
        case dict():
            return {key: _as_json(inner) for key, inner in value.items()}
        case list():
            return [_as_json(inner) for inner in value]
        case float() if not math.isfinite(value):
            return None
    return value
