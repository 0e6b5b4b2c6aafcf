"""Figures as SVG, PDF or PNG, drawn by Matplotlib without a browser, and all data as CSV."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.container import Container
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import LogLocator, NullFormatter

from cosim.report.content import Document, Figure, Series, Table
from cosim.report.html import write_html
from cosim.report.palette import BAND_OPACITY, Look, Palette
from cosim.report.spreadsheet import to_csv
from cosim.results.finish import REPORT

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # a name may hold a dollar sign
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "cosim",  # the same result gives the same bytes
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e4e7eb",
    "legend.frameon": False,
    "lines.markersize": 5,
    "savefig.dpi": 200,
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_DASHES = {"solid": "-", "dot": ":", "dashdot": "-.", "dash": "--"}
_MARKERS = {"circle": "o", "square": "s", "diamond": "D", "triangle-up": "^", "triangle-down": "v"}


def export(document: Document, folder: Path, kind: str = "svg") -> None:
    """Write NAME.csv for each figure and table, and NAME.`kind` for each figure."""
    folder.mkdir(parents=True, exist_ok=True)
    for block in document.blocks():
        if isinstance(block, Figure | Table):
            (folder / f"{block.name}.csv").write_text(to_csv(block), encoding="utf-8")
    palette = Palette(document.figures())
    with mpl.rc_context(_STYLE):
        for figure in document.figures():
            path = folder / f"{figure.name}.{kind}"
            _draw(figure, palette).savefig(path, metadata=_UNDATED[kind], bbox_inches="tight")


def publish(document: Document, folder: Path, kind: str = "svg") -> Path:
    """Write the page, with its figures and data beside it, and return the page."""
    write_html(document, folder / REPORT)
    export(document, folder / "figures", kind)
    return folder / REPORT


def _draw(figure: Figure, palette: Palette) -> Canvas:
    """A paper gives the title and the caption itself, so neither is drawn."""
    canvas = Canvas(figsize=(5.0, 3.1))
    axes = canvas.subplots()
    handles: list[Artist | Container] = []
    stacked = np.zeros(1)
    for series in figure.series:
        if series.mark == "bars":
            colour = palette[series].colour
            handles.append(axes.barh(series.y, series.x, 0.6, left=stacked, color=colour))
            stacked = stacked + np.nan_to_num(series.x)
            axes.yaxis.set_inverted(True)
        else:
            handles.append(_plot(axes, series, palette[series]))
    for side, axis, drawn in (("x", figure.x, axes.xaxis), ("y", figure.y, axes.yaxis)):
        axes.set(**{f"{side}label": axis.label})
        if axis.log:
            axes.set(**{f"{side}scale": "log"})
            _label_plainly(drawn)
        if axis.limits or axis.from_zero:
            axes.set(**{f"{side}lim": axis.limits or (0, None)})
        if axis.ticks:
            drawn.set_ticks(range(len(axis.ticks)), axis.ticks)
    if not (figure.x.log or figure.x.ticks or any(np.any(np.mod(s.x, 1)) for s in figure.series)):
        axes.locator_params("x", integer=True)
    names = [series.name for series in figure.series]
    columns = max(1, 68 // (max(map(len, names), default=0) + 8))
    axes.legend(handles, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns)
    return canvas


def _label_plainly(log_axis: Axis) -> None:
    """The usual labels of a logarithmic axis are mathematics, which is turned off."""
    low, high = log_axis.get_view_interval()
    log_axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    log_axis.set_major_formatter("{x:g}")
    log_axis.set_minor_formatter(NullFormatter())


def _plot(axes: Axes, series: Series, look: Look) -> Artist | Container:
    points = series.mark in ("points", "line and points")
    (line,) = axes.plot(
        series.x,
        series.y,
        color=look.colour,
        linewidth=0.7 if series.thin else 1.3,
        linestyle="" if series.mark == "points" else _DASHES[look.dash],
        marker=_MARKERS[look.marker] if points else "",
        clip_on=series.mark != "points",
    )
    if series.low is not None and series.high is not None:
        bounds = series.x, series.low, series.high
        if points:
            axes.vlines(*bounds, color=look.colour, linewidth=1)
        else:
            axes.fill_between(*bounds, color=look.colour, alpha=BAND_OPACITY, linewidth=0)
    return line
