"""`cosim report`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Format(StrEnum):
    SVG = "svg"
    PDF = "pdf"
    PNG = "png"


def command(
    folders: Annotated[list[Path], Argument(metavar="FOLDER...", help="Result folders.")],
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="A new .html file, or a new folder for report.html."),
    ] = None,
    export: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Also write each figure, and all data as CSV, here."),
    ] = None,
    kind: Annotated[Format, Option("--format", help="Of the exported figures.")] = Format.SVG,
) -> None:
    """Make one offline page from results, and export its figures.

    Without --out, one folder gets its own report.html afresh, and several get a new folder.
    """
    from cosim.report.destination import write_outputs

    write_outputs(folders, out, export, kind)
