"""The data of a figure or a table as CSV."""

import csv
import io
from collections.abc import Iterator, Sequence

import numpy as np

from cosim.report.content import Cell, Figure, Number, Table

Row = Sequence[str | float | None]


def to_csv(block: Figure | Table) -> str:
    rows = _figure_rows(block) if isinstance(block, Figure) else _table_rows(block)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_field, row) for row in rows)
    return text.getvalue()


def _figure_rows(figure: Figure) -> Iterator[Row]:
    yield "series", figure.x.label, figure.y.label, "low", "high"
    for series in figure.series:
        nothing = np.full(len(series.x), np.nan)
        bounds = [nothing if bound is None else bound for bound in (series.low, series.high)]
        columns = [np.asarray(column).tolist() for column in (series.x, series.y, *bounds)]
        if figure.x.ticks:
            columns[0] = [figure.x.ticks[round(place)] for place in columns[0]]
        yield from ((series.name, *point) for point in zip(*columns, strict=True))


def _table_rows(table: Table) -> Iterator[Row]:
    """A column with intervals becomes three."""
    has_interval = [
        any(isinstance(cell := row[place], Number) and cell.ends for row in table.rows)
        for place in range(len(table.columns))
    ]
    names: list[Row] = [(name, f"{name} low", f"{name} high") for name in table.columns]
    body = [[_spread(cell) for cell in row] for row in table.rows]
    for row in [names, *body]:
        cells = zip(row, has_interval, strict=True)
        yield [field for cell, wide in cells for field in cell[: 3 if wide else 1]]


def _spread(cell: Cell) -> Row:
    return (cell.value, cell.low, cell.high) if isinstance(cell, Number) else (cell, None, None)


def _field(value: str | float | None) -> str:
    if isinstance(value, str):
        # A spreadsheet would run such text as a formula.
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    return "" if value is None or value != value else f"{value:.12g}"
