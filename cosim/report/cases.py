"""The rows of a report: each agent and sweep value of each folder, and each group of a fleet."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from cosim.report.content import Mark, Number, Series, Values
from cosim.results.result import Result

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Case:
    result: Result
    key: str  # in the summary's "agents"
    group: str = ""  # empty for the whole fleet
    origin: str = ""  # the folder, where the key alone would be ambiguous

    @property
    def entry(self) -> dict[str, Any]:
        entry: dict[str, Any] = self.result.summary["agents"][self.key]
        return entry

    @property
    def metrics(self) -> dict[str, Any]:
        metrics: dict[str, Any] = self.entry["groups"][self.group] if self.group else self.entry
        return metrics

    @property
    def conditions(self) -> str:
        """Equal for two cases whose runs of the same number meet the same measurements."""
        entry, scenario = self.entry, self.entry["scenario"]
        # A trace counts by its contents, and the length and the fleet as they turned out.
        world = scenario["world"] | {key: entry[key] for key in ("steps", "vehicles")}
        world["trace"] = [sha for name, sha in entry["inputs"].items() if name.endswith(".csv")]
        others = [scenario[key] for key in ("seed", "sensors")]
        # No two drives in CARLA are sure to be the same.
        live = scenario["carla"]["address"] and str(self.result.folder)
        return json.dumps([world, others, scenario["batch"]["vary_traffic"], live], sort_keys=True)

    @property
    def name(self) -> str:
        return self.named(self.key)

    @property
    def kin(self) -> str:
        """What the cases of one agent in a sweep have in common."""
        return self.named(self.entry["agent"]) if self.entry["sweep"] else ""

    def named(self, agent: str) -> str:
        name = f"{agent}: {self.group}" if self.group else agent
        return f"{name} ({self.origin})" if self.origin else name

    def family(self, along: Sequence[str]) -> str:
        """A name shared with the cases that differ only in these swept keys."""
        sweep = self.entry["sweep"]
        if not sweep:
            return self.name
        others = [f"{key}={value}" for key, value in sweep.items() if key not in along]
        return self.named(" ".join([self.entry["agent"], *others]))

    def number(self, metric: str, digits: int = 3, scale: float = 1) -> Number:
        """NaN where the case has no such figure."""
        known = [self.metrics[metric], *self.metrics["intervals"].get(metric, (None, None))]
        value, low, high = (np.array(known, dtype=float) * scale).tolist()
        return Number(value, low, high, digits)

    def __getitem__(self, metric: str) -> float:
        return self.number(metric).value

    def series(self, x: Values, y: Values, mark: Mark = "line") -> Series:
        return Series(self.name, x, y, mark=mark, kin=self.kin)

    def columns(self, table_name: str) -> Columns:
        """This case's rows of one of the result's small tables."""
        table = getattr(self.result, table_name)
        is_mine = pc.and_(pc.equal(table["agent"], self.key), pc.equal(table["group"], self.group))
        mine = table.filter(is_mine)
        return {name: mine[name].to_numpy() for name in table.column_names[2:]}


def cases_of(results: Sequence[Result]) -> list[Case]:
    cases = [case for result in results for case in _cases_in(result)]
    uses = Counter(case.key for case in cases if not case.group)
    short_names_differ = len({result.folder.resolve().name for result in results}) == len(results)
    return [
        replace(case, origin=folder.resolve().name if short_names_differ else str(folder))
        if uses[case.key] > 1
        else case
        for case in cases
        for folder in [case.result.folder]
    ]


def fleets(cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if not case.group]


def swept_keys(cases: Sequence[Case]) -> list[str]:
    return list(dict.fromkeys(key for case in cases for key in case.entry["sweep"]))


def as_text(value: object) -> str:
    """A setting as a user would write it."""
    if value is None:
        return "unset"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _cases_in(result: Result) -> Iterator[Case]:
    """Each agent's sweep in one piece."""
    for agent in dict.fromkeys(entry["agent"] for entry in result.agents.values()):
        for key, entry in result.agents.items():
            if entry["agent"] == agent:
                yield from (Case(result, key, group) for group in ["", *entry["groups"]])
