"""Where `cosim report` writes. Only a result's own page, which it derives, is ever replaced."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from cosim.folders import claim_folder
from cosim.report.html import write_html
from cosim.report.page import report_on
from cosim.results.finish import REPORT
from cosim_protocol.errors import CosimError


def write_outputs(
    folders: Sequence[Path], out: Path | None, figures: Path | None, kind: str
) -> None:
    document = report_on(folders)
    with ExitStack() as claims:
        if figures:
            figures = claims.enter_context(claim_folder(figures, "figures"))
        if out and out.suffix.lower() in (".html", ".htm"):
            page = _new_file(out.expanduser())
        elif figures and out and figures.resolve() == out.expanduser().resolve():
            page = figures / REPORT
        elif out or len(folders) > 1:
            page = claims.enter_context(claim_folder(out, "report")) / REPORT
        else:
            page = folders[0].expanduser() / REPORT
        try:
            page.parent.mkdir(parents=True, exist_ok=True)
            write_html(document, page)
        except OSError as error:
            raise CosimError(
                f"Cannot write {page}: {error.strerror}. Choose another --out"
            ) from None
        print(f"Report: {page}", flush=True)
        if figures:
            from cosim.report.export import export  # Matplotlib is slow to import

            export(document, figures, kind)
            print(f"Figures: {figures}")


def _new_file(path: Path) -> Path:
    if path.exists():
        raise CosimError(f"{path} already exists, and cosim never overwrites. Choose another --out")
    return path
