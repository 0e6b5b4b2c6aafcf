"""One look for each series, the same in every figure of a document and in every format."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from cosim.report.content import Figure, Series

# Okabe and Ito's colours, which stay apart under colour blindness, and two more dark ones.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#8c510a")
DASHES = ("solid", "dot", "dashdot", "dash")
MARKERS = ("circle", "square", "diamond", "triangle-up", "triangle-down")
INK = "#30363d"
BAND_OPACITY = 0.18


@dataclass(frozen=True)
class Look:
    colour: str = INK
    dash: str = "solid"
    marker: str = "circle"


class Palette:
    """Colours go round first, then dashes. Markers differ too, for print in grey."""

    def __init__(self, figures: Iterable[Figure]) -> None:
        kins: dict[str, dict[str, None]] = defaultdict(dict)
        for series in (series for figure in figures for series in figure.series):
            if not series.colour and series.mark != "reference":
                kins[series.kin or series.name][series.name] = None
        self._looks = {}
        for place, (kin, names) in enumerate(kins.items()):
            colour, dash = COLOURS[place % len(COLOURS)], place // len(COLOURS)
            self._looks[kin] = _look(colour, dash, place)
            others = [name for name in names if name != kin]
            for rank, name in enumerate(others):
                shade = _shaded(colour, (rank + 0.5) / len(others))
                self._looks[name] = _look(shade, dash + rank, place + rank)

    def __getitem__(self, series: Series) -> Look:
        known = self._looks.get(series.name) or self._looks.get(series.kin, Look())
        look = Look(series.colour) if series.colour else known
        return Look(look.colour, "dash") if series.mark == "reference" else look


def _look(colour: str, dash: int, marker: int) -> Look:
    return Look(colour, DASHES[dash % len(DASHES)], MARKERS[marker % len(MARKERS)])


def _shaded(colour: str, darkness: float) -> str:
    """From pale at 0, through the colour itself at 0.5, to dark at 1."""
    toward, share = 255 * (darkness < 0.5), 1.3 * abs(darkness - 0.5)
    mixed = (round(part + share * (toward - part)) for part in bytes.fromhex(colour[1:]))
    return f"#{bytes(mixed).hex()}"
