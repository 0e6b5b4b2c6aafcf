"""A figure in the form that plotly.js draws. Plain dicts, since importing plotly is slow."""

import html
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cosim.report.content import Axis, Figure, Series, Values
from cosim.report.palette import BAND_OPACITY, INK, Look, Palette

Json = dict[str, Any]
_MODES = {"points": "markers", "line and points": "lines+markers"}


def plotly_json(figure: Figure, palette: Palette) -> Json:
    traces = [trace for series in figure.series for trace in _traces(series, palette[series])]
    layout: Json = {
        "xaxis": _axis(figure.x),
        "yaxis": _axis(figure.y),
        "barmode": "stack",
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "margin": {"l": 56, "r": 12, "t": 28, "b": 44},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "hoverlabel": {"namelength": -1},
    }
    if any(series.mark == "bars" for series in figure.series):
        layout["yaxis"] |= {"type": "category", "autorange": "reversed", "showgrid": False}
    return {"data": traces, "layout": layout}


def _traces(series: Series, look: Look) -> Iterator[Json]:
    name = _text(series.name)
    trace: Json = {"name": name, "legendgroup": name, "x": _list(series.x), "y": _list(series.y)}
    if series.mark == "bars":
        marker = {"color": look.colour}
        yield trace | {"type": "bar", "orientation": "h", "width": 0.6, "marker": marker}
        return
    trace |= {
        "mode": _MODES.get(series.mark, "lines"),
        "cliponaxis": False,
        "line": {"color": look.colour, "dash": look.dash, "width": 1 if series.thin else 1.7},
        "marker": {"color": look.colour, "symbol": look.marker, "size": 8},
    }
    trace["line"]["simplify"] = series.thin  # it would turn a smooth curve into a polygon
    if series.mark == "reference":
        trace["line"]["dash"] = "5px,4px"
    if series.low is not None and series.high is not None:
        x, y, low, high = map(np.asarray, (series.x, series.y, series.low, series.high))
        if series.mark in _MODES:
            bars = {"array": _list(high - y), "arrayminus": _list(y - low)}
            trace["error_y"] = bars | {"thickness": 1, "width": 3, "color": look.colour}
        elif (known := np.isfinite(low + high)).any():
            yield {
                "x": _list(np.r_[x[known], x[known][::-1]]),
                "y": _list(np.r_[low[known], high[known][::-1]]),
                "mode": "none",
                "fill": "toself",
                "fillcolor": look.colour,
                "opacity": BAND_OPACITY,
                "legendgroup": name,
                "showlegend": False,
                "hoverinfo": "skip",
            }
    yield trace


def _axis(axis: Axis) -> Json:
    drawn: Json = {
        "title": {"text": _text(axis.label), "standoff": 8},
        "type": "log" if axis.log else "linear",
        "rangemode": "tozero" if axis.from_zero else "normal",
        "gridcolor": "#e9ecef",
        "linecolor": "#9aa3ad",
        "showline": True,
        "zeroline": False,
        "automargin": True,
        "hoverformat": ".4~g",
        "minorloglabels": "complete",
    }
    if axis.limits:
        drawn["range"] = [math.log10(end) if axis.log else end for end in axis.limits]
    if axis.ticks:
        drawn |= {"tickvals": list(range(len(axis.ticks))), "ticktext": _list(axis.ticks)}
    return drawn


def _list(values: Values | Sequence[str]) -> list[Any]:
    return [
        _text(value) if isinstance(value, str) else _short(value)
        for value in np.asarray(values).tolist()
    ]


def _short(value: float) -> float | None:
    return float(f"{value:.6g}") if math.isfinite(value) else None


def _text(text: str) -> str:
    """plotly.js reads tags in its labels, links among them."""
    return html.escape(text, quote=False)
