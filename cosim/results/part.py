"""A part: runs of one case that were simulated side by side, in a folder of their own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

import pyarrow as pa

from cosim.results.files import read_json, reading, write_json
from cosim.results.tables import Arrays, read_table, to_arrays, to_table, write_table

ABOUT = "part.json"


@dataclass(frozen=True)
class Part:
    """Tables grow by one whole file at a time, and a file counts once `part.json` lists it."""

    folder: Path
    first_run: int
    last_run: int
    vehicles: int
    step_s: float
    planned_steps: int
    centralised: bool
    groups: dict[str, list[int]]  # the vehicles of each
    steps: int = 0
    files: dict[str, int] = field(default_factory=dict)  # sizes in bytes
    notes: list[str] = field(default_factory=list)  # such as agents that the runs went on without

    @classmethod
    def open(cls, folder: Path) -> Self:
        about = read_json(folder / ABOUT)
        del about["format"]
        return cls(folder, **about)

    @property
    def runs(self) -> range:
        return range(self.first_run, self.last_run + 1)

    def with_block(self, tables: Mapping[str, Arrays], steps: int) -> Self:
        """Append these rows, which make the runs longer by `steps`."""
        paths = []
        for name, columns in tables.items():
            if len(table := to_table(name, columns)):
                paths.append(self.folder / f"{name}-{self.steps:07}.parquet")
                write_table(paths[-1], table)
        return replace(self, steps=self.steps + steps).with_files(paths)

    def with_files(self, paths: Sequence[Path]) -> Self:
        sizes = {path.name: path.stat().st_size for path in paths}
        return replace(self, files=self.files | sizes)._saved()

    def with_notes(self, notes: Sequence[str]) -> Self:
        return replace(self, notes=list(notes))._saved() if notes else self

    def without(self, table: str) -> Self:
        paths = self.paths(table)
        kept = {name: size for name, size in self.files.items() if self.folder / name not in paths}
        smaller = replace(self, files=kept)._saved()
        for path in paths:
            path.unlink()
        return smaller

    def paths(self, table: str) -> list[Path]:
        return [self.folder / name for name in self.files if name.startswith(f"{table}-")]

    def tables(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return (read_table(path, columns) for path in self.paths(table))

    def blocks(self, table: str, columns: Sequence[str] | None = None) -> Iterator[Arrays]:
        return map(to_arrays, self.tables(table, columns))

    def check(self) -> None:
        """Raise if a file is missing or cut off."""
        for name, size in self.files.items():
            with reading(path := self.folder / name):
                if (found := path.stat().st_size) != size:
                    raise ValueError(f"it has {found} bytes, not {size}")

    def _saved(self) -> Self:
        about = asdict(self)
        del about["folder"]
        write_json(self.folder / ABOUT, about)
        return self


def part_name(runs: Sequence[int]) -> str:
    return f"runs-{runs[0]:06}-{runs[-1]:06}"


def failure_path(case_folder: Path, run: int) -> Path:
    """Says why a run of a batch failed."""
    return case_folder / f"failed-{run:06}.txt"


def failed_runs(case_folder: Path) -> list[int]:
    return sorted(int(path.stem.split("-")[1]) for path in case_folder.glob("failed-*.txt"))


def part_folders(case_folder: Path) -> list[Path]:
    """In the order of their runs."""
    return sorted(case_folder.glob("runs-*"))
