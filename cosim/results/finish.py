"""Ends a result, whole or not: the summary, the table on the terminal, and the report."""

from collections.abc import Sequence
from pathlib import Path

from cosim.results.result import Result, write_summary
from cosim.results.terminal import summary_text
from cosim_protocol.errors import CosimError

REPORT = "report.html"


def finish(folder: Path, problems: Sequence[str] = (), report: bool = True) -> Result:
    try:
        result = write_summary(folder, problems)
        if report := report and bool(result.agents):
            from cosim.report.page import write_report

            write_report([folder], folder / REPORT)
    except OSError as error:
        raise CosimError(
            f"Cannot write to {folder}: {error.strerror or error}. What was recorded until then "
            "is kept. Make room; then `cosim report` reads it, and a batch resumes"
        ) from None
    # Printed last, so that a closed pipe costs no file.
    places = f"Result: {folder}" + f"\nReport: {folder / REPORT}" * report
    print(summary_text(result.summary), places, sep="\n\n", flush=True)
    return result
