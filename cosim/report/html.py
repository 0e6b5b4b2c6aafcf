"""A document as one HTML file that needs no network."""

import importlib.util
from pathlib import Path

import jinja2

from cosim.report.content import Document
from cosim.report.palette import Palette
from cosim.report.plotly_json import plotly_json
from cosim.report.spreadsheet import to_csv


def write_html(document: Document, path: Path) -> None:
    """Replace `path` in one move, so that an interruption leaves the earlier page whole."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    palette = Palette(document.figures())
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters |= {
        "kind": lambda value: type(value).__name__,
        "plotly": lambda figure: plotly_json(figure, palette),
        "csv": to_csv,
    }
    page = templates.get_template("page.html").render(document=document, plotly_js=_plotly_js())
    unfinished = path.with_name(f"{path.name}.unfinished")
    try:
        unfinished.write_text(page, encoding="utf-8")
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _plotly_js() -> str:
    package = importlib.util.find_spec("plotly")
    assert package and package.origin  # noqa: PT018
    return (Path(package.origin).parent / "package_data/plotly.min.js").read_text("utf-8")
