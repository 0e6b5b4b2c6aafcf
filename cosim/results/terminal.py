"""The summary as text."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

Entry = dict[str, Any]


def _number(metric: str, form: str) -> Callable[[Entry], str]:
    return lambda entry: "-" if entry[metric] is None else format(entry[metric], form)


def _median(entry: Entry) -> str:
    text = _number("median_error_m", ".3f")(entry)
    if interval := entry["intervals"].get("median_error_m"):
        text += f" +-{interval[1] - entry['median_error_m']:.3f}"
    return text


def _links(entry: Entry) -> str:
    used, available = (_number(f"{of}links_per_step", ".1f")(entry) for of in ("", "available_"))
    return f"{used}/{available}"


COLUMNS = {
    "median m": _median,
    "RMSE m": _number("rmse_m", ".3f"),
    "p95 m": _number("p95_error_m", ".3f"),
    "missing": _number("missing_estimates", ","),
    "in 95%": _number("coverage_95", ".1%"),
    "links": _links,
    "bytes": _number("bytes_per_vehicle_step", ",.0f"),
    "in 5 ms": _number("messages_within_5ms", ".0%"),
    "cost m": _number("mean_cost_m", ".3f"),
}
LEGEND = "links: used/available in a step; bytes: sent by a vehicle in a step"


def summary_text(summary: dict[str, Any]) -> str:
    lines = []
    if agents := summary["agents"]:
        lines += _aligned([["agent", *COLUMNS], *_rows(agents)])
        lines += ["", LEGEND + "; +-: 95% over runs" * (summary["runs"] > 1), *_labels(agents)]
    if differences := list(_differences(summary["differences"])):
        lines += ["", *_aligned([["paired difference", "median m", "95% interval"], *differences])]
    if summary["partial"]:
        lacks = [
            f"{n} has {e['runs']} x {e['steps']} steps" for n, e in agents.items() if e["partial"]
        ]
        lacks += [f"{name} failed" for name in summary["failed_runs"] if name not in agents]
        otherwise = "some cases have no run yet" if agents else "it holds no step"
        lines += ["", f"PARTIAL RESULT: {'; '.join(lacks) or otherwise}"]
    return "\n".join(lines)


def _rows(agents: dict[str, Entry]) -> Iterator[list[str]]:
    for name, entry in agents.items():
        groups = [(f"  {group}", inner) for group, inner in entry["groups"].items()]
        for title, metrics in [(name, entry), *groups]:
            yield [title, *(cell(metrics) for cell in COLUMNS.values())]


def _labels(agents: dict[str, Entry]) -> Iterator[str]:
    for label in dict.fromkeys(label for entry in agents.values() for label in entry["labels"]):
        named = [name for name, entry in agents.items() if label in entry["labels"]]
        # Name an agent once where the label holds throughout its sweep.
        others = {entry["agent"] for name, entry in agents.items() if name not in named}
        short = [
            name if agents[name]["agent"] in others else agents[name]["agent"] for name in named
        ]
        yield f"{', '.join(dict.fromkeys(short))}: {label}"


def _differences(differences: Sequence[dict[str, Any]]) -> Iterator[list[str]]:
    """Each case against the first that it is paired with; summary.json has the other pairs."""
    shown = set()
    for each in differences:
        if (
            each["metric"] == "median_error_m"
            and each["low"] is not None
            and each["a"] not in shown
        ):
            shown.add(each["a"])
            interval = f"{each['low']:+.4f} to {each['high']:+.4f}"
            yield [f"{each['a']} - {each['b']}", f"{each['difference']:+.4f}", interval]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
