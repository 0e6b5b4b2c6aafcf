"""A document as one HTML file that needs no network."""

from importlib.metadata import distribution
from pathlib import Path

import jinja2

from cosim.report.content import Document
from cosim.report.palette import Palette
from cosim.report.plotly_json import plotly_json
from cosim.report.spreadsheet import to_csv
from cosim_protocol.files import write_text


def write_html(document: Document, path: Path) -> None:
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
    write_text(path, page)


def _plotly_js() -> str:
    script = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return Path(str(script)).read_text(encoding="utf-8")
