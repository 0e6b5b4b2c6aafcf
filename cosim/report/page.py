"""The report on one result folder or several."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from cosim.report.accuracy import accuracy, consistency
from cosim.report.cases import Case, cases_of, fleets
from cosim.report.communication import communication
from cosim.report.comparison import comparison, notices
from cosim.report.content import Document
from cosim.report.html import write_html
from cosim.report.radio import radio
from cosim.report.replay import replay
from cosim.report.settings import settings
from cosim.report.sweeps import sweeps
from cosim.results.result import load_result
from cosim_protocol.errors import CosimError


def write_report(folders: Iterable[Path], path: Path) -> None:
    write_html(report_on(folders), path)


def report_on(folders: Iterable[Path]) -> Document:
    distinct = {folder.expanduser().resolve(): folder for folder in folders}
    results = [load_result(folder) for folder in distinct.values()]
    if not (cases := cases_of(results)):
        raise CosimError(f"{results[0].folder} ended before its first step: nothing to report")
    whole = fleets(cases)
    return Document(
        f"Positioning in {', '.join(dict.fromkeys(map(_place, whole)))}",
        extent(whole),
        [
            comparison(cases),
            sweeps(cases),
            accuracy(cases),
            replay(whole),
            communication(cases),
            radio(cases),
            consistency(cases),
            settings(whole),
        ],
        list(notices(results, cases)),
    )


def extent(cases: Sequence[Case]) -> str:
    """Such as "40 runs of 1,500 steps · 20 to 200 vehicles · town02 · direct channel"."""

    def counted(noun: str) -> str:
        counts: list[int] = [case.entry[noun] for case in cases]
        low, high = min(counts), max(counts)
        return f"{low:,} to " * (low < high) + f"{high:,} {noun.removesuffix('s' * (high == 1))}"

    channels = dict.fromkeys(case.entry["scenario"]["channel"]["model"] for case in cases)
    facts = [
        f"{counted('runs')} of {counted('steps')}",
        counted("vehicles"),
        ", ".join(dict.fromkeys(map(_world, cases))),
        f"{', '.join(channels)} channel",
    ]
    return " · ".join(facts)


def _place(case: Case) -> str:
    scenario = case.entry["scenario"]
    return Path(scenario["world"]["trace"] or "").name or scenario["name"]


def _world(case: Case) -> str:
    scenario = case.entry["scenario"]
    if trace := scenario["world"]["trace"]:
        return f"the trace {Path(trace).name}"
    town: str = scenario["world"]["town"]
    if scenario["carla"]["address"]:
        return f"{town} in CARLA"
    source = scenario["world"].get("source", "town")
    return f"built-in traffic on {town}" if source == "town" else f"traffic from {source}"
