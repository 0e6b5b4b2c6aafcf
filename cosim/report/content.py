"""What a report says, as data. The page, the SVG and PDF figures and the CSVs derive from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Values = Sequence[float] | NDArray[Any]
Mark = Literal["line", "points", "line and points", "bars", "reference"]
DENSE_POINTS = 1_000


@dataclass(frozen=True)
class Series:
    """`low` and `high` are a band around a line, and error bars on points. NaN leaves a gap.

    Bars lie on their side and stack: `x` holds their lengths and `y` their names. A reference is
    a thin dashed line to compare with. Series of one name have one colour in all figures.
    """

    name: str
    x: Values
    y: Values | Sequence[str]
    low: Values | None = None
    high: Values | None = None
    mark: Mark = "line"
    colour: str | None = None
    kin: str = ""  # series of one kin take shades of one colour

    @property
    def thin(self) -> bool:
        return self.mark == "reference" or len(self.x) > DENSE_POINTS


@dataclass(frozen=True)
class Axis:
    label: str
    log: bool = False
    from_zero: bool = False
    limits: tuple[float, float] | None = None
    ticks: Sequence[str] | None = None  # names for the places 0, 1, 2...


@dataclass(frozen=True)
class Figure:
    name: str  # the stem of its files
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    caption: str = ""


@dataclass(frozen=True)
class Number:
    """A table cell, with its confidence interval if it has one."""

    value: float
    low: float | None = None
    high: float | None = None
    digits: int = 3  # after the point

    def __str__(self) -> str:
        return self._text(self.value)

    @property
    def ends(self) -> tuple[float, float] | None:
        if self.low is None or self.high is None or np.isnan(self.low):
            return None
        return self.low, self.high

    @property
    def interval(self) -> str:
        """Empty where there is none, or where its ends look alike."""
        low, high = map(self._text, self.ends or (0, 0))
        return "" if low == high else f"{low} to {high}"

    def _text(self, value: float) -> str:
        return "–" if np.isnan(value) else f"{value:z,.{self.digits}f}".replace("-", "−")


Cell = str | Number | None


@dataclass(frozen=True)
class Table:
    name: str  # the stem of its file
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    wide: bool = True  # otherwise it may stand beside a figure


@dataclass(frozen=True)
class Listing:
    """Text shown as it is, folded away under its title."""

    title: str
    text: str


@dataclass(frozen=True)
class Replay:
    """Towns in motion, in the form that assets/replay.js reads."""

    data: dict[str, Any]
    caption: str


Block = Figure | Table | Listing | Replay


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    text: str = ""


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]
    notices: Sequence[str] = ()  # what a reader must know before trusting a number

    def blocks(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)

    def figures(self) -> list[Figure]:
        return [block for block in self.blocks() if isinstance(block, Figure)]
