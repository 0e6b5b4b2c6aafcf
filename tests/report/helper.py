import csv
import io

from cosim.report.page import report_on
from cosim.report.spreadsheet import to_csv

HOSTILE = (
    "<script>",
    "</script><script>window.broken = 1</script>",
    '<img src="x" onerror="window.broken = 1"><a href="x">link</a> <!--',
    "=1+1",
    "_$a^$ &amp; %{x} {{ 1 }} é",
)


def blocks_of(*results):
    """The figures and tables by name."""
    document = report_on([result.folder for result in results])
    return {block.name: block for block in document.blocks() if hasattr(block, "name")}


def rows_of(block):
    return list(csv.DictReader(io.StringIO(to_csv(block))))
