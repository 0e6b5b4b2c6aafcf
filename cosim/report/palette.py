"""One look for each series, the same in every figure of a document and in every format."""

from collections.abc import Iterable
from dataclasses import dataclass

from cosim.report.content import Figure, Series

# Okabe and Ito's colours, which stay apart under colour blindness, and two more dark ones.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#8c510a")
INK = "#30363d"
BAND_OPACITY = 0.18


@dataclass(frozen=True)
class Look:
    colour: str
    dash: str
    marker: str


class Palette:
    """Colours go round first, then dashes. Markers differ too, for print in grey."""

    DASHES = ("solid", "dot", "dashdot", "dash")
    MARKERS = ("circle", "square", "diamond", "triangle-up", "triangle-down")

    def __init__(self, figures: Iterable[Figure]) -> None:
        names = dict.fromkeys(
            series.name
            for figure in figures
            for series in figure.series
            if not series.colour and series.mark != "reference"
        )
        self._places = {name: place for place, name in enumerate(names)}

    def __getitem__(self, series: Series) -> Look:
        if series.mark == "reference":
            place = self._places.get(series.name)
            own = INK if place is None else COLOURS[place % len(COLOURS)]
            return Look(series.colour or own, "dash", "circle")
        if series.colour:
            return Look(series.colour, "solid", "circle")
        place = self._places[series.name]
        turn, colour = divmod(place, len(COLOURS))
        dash, marker = turn % len(self.DASHES), place % len(self.MARKERS)
        return Look(COLOURS[colour], self.DASHES[dash], self.MARKERS[marker])
