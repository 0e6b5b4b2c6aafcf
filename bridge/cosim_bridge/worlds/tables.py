"""The one reader of CSV tables, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from importlib.resources.abc import Traversable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cosim_protocol.arrays import Bools, Floats, Ints
from cosim_protocol.errors import CosimError
from cosim_protocol.limits import MAX_VEHICLE_STEPS

DELIMITERS = ",;\t|"
TITLE_LINES = 100
MAX_FILE_BYTES = 8_000_000_000
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class Table:
    """Columns of text, and the line of the file that each row came from."""

    path: Traversable
    columns: dict[str, Any]
    lines: Ints

    def error(self, row: int | np.integer, cause: str) -> CosimError:
        return CosimError(f"{self.path}, line {self.lines[row]}: {cause}")

    def blank(self, names: Sequence[str]) -> Bools:
        """The rows in which all of these cells are empty."""
        return np.asarray(reduce(pc.and_, (pc.equal(self.columns[name], "") for name in names)))

    def where(self, rows: Bools) -> "Table":
        if rows.all():
            return self
        columns = {name: cells.filter(pa.array(rows)) for name, cells in self.columns.items()}
        return Table(self.path, columns, self.lines[rows])

    def ids(self, name: str) -> Ints:
        """Each row's id as its rank in natural order, in which car2 comes before car10."""
        if (blank := self.blank([name])).any():
            raise self.error(blank.argmax(), f"{name} is empty. Give every row an id.")
        ids = sorted(pc.unique(self.columns[name]).to_pylist(), key=_natural)
        return np.asarray(pc.index_in(self.columns[name], pa.array(ids, pa.string())), np.int64)

    def numbers(self, *names: str) -> Floats:
        """These columns as finite numbers, (rows, names), with decimal points or commas."""
        commas = [name for name in names if self._first(name, ",") >= 0]
        if commas and any(self._first(name, ".") >= 0 for name in names):
            row = self._first(commas[0], ",")
            raise self.error(
                row,
                f"{self._quote(commas[0], row)}, but the file also has decimal points. "
                "Use one decimal mark and no thousands separators.",
            )
        return np.column_stack([self._column(name, name in commas) for name in names])

    def _column(self, name: str, decimal_comma: bool) -> Floats:
        cells = self.columns[name]
        if decimal_comma:
            cells = pc.replace_substring(cells, ",", ".")
        try:
            values = np.asarray(pc.cast(cells, pa.float64()))
            good = np.isfinite(values)
        except pa.ArrowInvalid:
            good = np.asarray(pc.match_substring_regex(cells, NUMBER))
        if not good.all():
            row = int(good.argmin())
            cause = f"{self._quote(name, row)}, which is not a finite number."
            number = "seconds as a plain number" if name.endswith("_s") else "a plain number"
            raise self.error(row, f"{cause} Write {number} or remove the row.")
        return values

    def _first(self, name: str, mark: str) -> int:
        return int(pc.index(pc.match_substring(self.columns[name], mark), True).as_py())

    def _quote(self, name: str, row: int) -> str:
        return f"{name} is {self.columns[name][row].as_py()[:40]!r}"


def read_table(path: Traversable, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Read the named columns of a UTF-8 table, leaving out its title and its empty rows."""
    refuse_huge(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CosimError(f"{path}, line {line}: not UTF-8. Save it as 'CSV UTF-8'.") from error
    data = (text if text.endswith("\n") else f"{text}\n").encode()
    del text
    if data.count(b"\n") > MAX_VEHICLE_STEPS + TITLE_LINES:
        raise CosimError(f"{path} has more than {MAX_VEHICLE_STEPS:,} rows, the limit. Split it.")
    header_line, delimiter, header = _find_header(path, data, required)
    wanted = [name for name in (*required, *optional) if name in header]
    for name in wanted:
        if header.count(name) > 1:
            raise CosimError(f"{path}, line {header_line}: two columns are called {name}.")
    names = [name if name in wanted else str(place) for place, name in enumerate(header)]
    cells, lines = _split(path, data, header_line, delimiter, names, wanted)
    table = Table(path, {name: pc.utf8_trim_whitespace(cells[name]) for name in wanted}, lines)
    return table.where(~table.blank(wanted))


def refuse_huge(path: Traversable) -> None:
    if isinstance(path, Path) and path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise CosimError(f"{path} is larger than {MAX_FILE_BYTES / 1e9:g} GB, the limit. Split it.")


def _find_header(
    path: Traversable, data: bytes, required: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The line and the delimiter that show the most of the required names, and all its names."""
    candidates = [
        (
            number,
            mark,
            [_plain(cell) for cell in next(csv.reader([line[:100_000]], delimiter=mark))],
        )
        for number, line in enumerate(map(bytes.decode, islice(io.BytesIO(data), TITLE_LINES)), 1)
        for mark in DELIMITERS
    ]
    number, mark, header = max(candidates, key=lambda found: len({*found[2]} & {*required}))
    if missing := [name for name in required if name not in header]:
        raise CosimError(
            f"{path}, line {number}: no column {', '.join(missing)}. "
            f"The header must name {','.join(required)}, in any order."
        )
    return number, mark, header


def _split(
    path: Traversable,
    data: bytes,
    header_line: int,
    delimiter: str,
    names: list[str],
    wanted: list[str],
) -> tuple[Any, Ints]:
    """The cells below the header, and each row's line."""
    skipped, broken = [], []

    def on_ragged_row(row: Any) -> str:
        if row.text.strip(f' "{DELIMITERS}') and not row.text.startswith("#"):
            broken.append(
                f", line {row.number}: {row.actual_columns} cells, but the header has "
                f"{row.expected_columns}. Complete or remove the row."
            )
            return "error"
        skipped.append(row.number)
        return "skip"

    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=header_line, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=on_ragged_row
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
            ),
        )
    except pa.ArrowInvalid as error:
        raise CosimError(f"{path}{broken[0] if broken else f': {error}'}") from error
    lines = np.arange(len(cells) + len(skipped)) + header_line + 1
    return cells, np.delete(lines, np.array(skipped, np.int64) - header_line - 1)


def _plain(name: str) -> str:
    """A column's name without its styling: 'Time (s)' is time_s."""
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def _natural(text: str) -> tuple[list[str], str]:
    parts = re.split(r"([0-9]+)", text.casefold())
    return [part.zfill(40) if place % 2 else part for place, part in enumerate(parts)], text
