"""A result folder, read back as tables."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cosim.results.files import read_json, write_json
from cosim.results.manifest import Manifest
from cosim.results.part import Part
from cosim.results.replay import Replay, read_replay
from cosim.results.statistics import Difference, paired_difference
from cosim.results.summary import SMALL_TABLES, parts_of, summarise
from cosim.results.tables import SCHEMAS, read_table, to_table, write_table
from cosim.results.tally import WHOLE_FLEET
from cosim_protocol.errors import CosimError
from cosim_protocol.settings import unknown_choice

SUMMARY = "summary.json"


@dataclass(frozen=True)
class Result:
    """Tables are pyarrow's, with `to_pandas` and `to_pylist`. `group` is "" for a whole fleet."""

    folder: Path
    summary: dict[str, Any] = field(repr=False)
    runs: pa.Table = field(repr=False)
    over_time: pa.Table = field(repr=False)
    error_cdf: pa.Table = field(repr=False)
    latencies: pa.Table = field(repr=False)
    delivery: pa.Table = field(repr=False)

    @property
    def agents(self) -> dict[str, dict[str, Any]]:
        """The metrics of each case, by name."""
        agents: dict[str, dict[str, Any]] = self.summary["agents"]
        return agents

    @property
    def partial(self) -> bool:
        return bool(self.summary["partial"])

    @property
    def metrics(self) -> pa.Table:
        """One row for each case: its swept values and its metrics."""
        return pa.Table.from_pylist(
            [
                {"name": name, "agent": entry["agent"]}
                | {key: _comparable(key, value, self) for key, value in entry["sweep"].items()}
                | {key: each for key, each in entry.items() if not isinstance(each, dict | list)}
                for name, entry in self.agents.items()
            ]
        )

    def table(
        self, name: str, agent: str | None = None, runs: Collection[int] | None = None
    ) -> pa.Table:
        """The rows of `estimates`, `packets`, `steps`, `truth`, `lines`, `poles` or `buildings`.

        They come case by case and run by run. Rows that are the same for runs side by side, such
        as the truth, come once, with the first of those as their `run`.
        """
        _check(name, SCHEMAS, "table")
        found = []
        for case in self.agents if agent is None else [agent]:
            for part in self._parts(case):
                if name == "lines" and runs is not None and part.first_run not in runs:
                    continue
                if name == "packets":
                    self._check_packets_kept(case, part)
                chosen = [run for run in part.runs if runs is None or run in runs]
                if chosen and part.paths(name):
                    table = _labelled(pa.concat_tables(part.tables(name)), case, chosen[0])
                    run = table["run"].to_numpy()
                    order = np.argsort(run, kind="stable")
                    found.append(table.take(order[np.isin(run[order], chosen)]))
        return pa.concat_tables(found or [_labelled(to_table(name), "", 0)])

    def replay(self, agent: str, max_steps: int | None = None, every: int = 1) -> Replay:
        """The first run."""
        return read_replay(self._parts(agent)[0], max_steps, every)

    def difference(self, a: str, b: str, metric: str = "median_error_m") -> Difference:
        """`a` minus `b`, paired run by run, with its 95% interval."""
        return paired_difference(self.by_run(a, metric), self.by_run(b, metric))

    def by_run(self, agent: str, metric: str) -> dict[int, float]:
        """Of the whole fleet, by the run's number."""
        _check(agent, self.agents, "agent")
        _check(metric, self.runs.column_names[3:], "metric")
        rows = self.runs.select(["agent", "group", "run", metric]).to_pylist()
        return {
            r["run"]: r[metric] for r in rows if (r["agent"], r["group"]) == (agent, WHOLE_FLEET)
        }

    def _parts(self, agent: str) -> list[Part]:
        _check(agent, self.agents, "agent")
        case_folder = Manifest.read(self.folder).case_folders(self.folder)[agent]
        parts = parts_of(case_folder)
        if sum(len(part.runs) for part in parts) < self.agents[agent]["runs"]:
            raise CosimError(f"{case_folder} lacks some of its runs. Copy the result again")
        return parts

    def _check_packets_kept(self, agent: str, part: Part) -> None:
        kept = self.agents[agent]["scenario"]["batch"]["keep_packets"] or part.paths("packets")
        if not kept and self.agents[agent]["packets_offered"]:
            raise CosimError(f"'{agent}' ran with batch.keep_packets = false, and has no ledger")


def load_result(folder: str | Path) -> Result:
    """Read a result. One that was killed or is still running is summarised as far as it goes."""
    folder = Path(folder).expanduser()
    Manifest.read(folder)
    if not (folder / SUMMARY).exists():
        summary, tables = summarise(folder, ())
        return Result(folder, summary, **tables)
    summary = read_json(folder / SUMMARY)
    return Result(folder, summary, *(read_table(_path(folder, name)) for name in SMALL_TABLES))


def write_summary(folder: Path, problems: Sequence[str] = ()) -> Result:
    summary, tables = summarise(folder, problems)
    for name, table in tables.items():
        write_table(_path(folder, name), table)
    write_json(folder / SUMMARY, summary)
    return Result(folder, summary, **tables)


def _path(folder: Path, table: str) -> Path:
    return folder / f"{table}.parquet"


def _check(name: str, names: Collection[str], what: str) -> None:
    if not names:
        raise CosimError("This result ended before its first step, and holds no rows")
    if name not in names:
        raise CosimError(f"The {what} {unknown_choice(name, names)}")


def _labelled(table: pa.Table, agent: str, run: int) -> pa.Table:
    if "run" not in table.column_names:
        table = table.add_column(0, "run", [np.full(len(table), run, np.int32)])
    agents = pa.DictionaryArray.from_arrays(np.zeros(len(table), np.int32), [agent])
    return table.add_column(0, "agent", agents)


def _comparable(key: str, value: Any, result: Result) -> Any:
    """A column holds one type, so a sweep over anything but numbers is given as text."""
    values = [entry["sweep"][key] for entry in result.agents.values()]
    return value if all(isinstance(each, int | float) for each in values) else str(value)
