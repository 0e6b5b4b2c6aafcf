"""The size of report.html and the time it takes. Give a result folder, or a batch is made.

The page holds curves over all runs and a replay of the first, so two runs are as large as forty.
"""

import sys
import tempfile
from pathlib import Path

from measure import fastest_s, run_cosim, show

from cosim import load_result
from cosim.report.page import write_report

AGENTS = ("kf-gnss", "icp-ego", "icp", "icp-distributed", "icp-mappo")

with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    folder = Path(sys.argv[1]) if sys.argv[1:] else scratch / "batch"
    if not sys.argv[1:]:
        run_cosim("batch", "--runs", 2, "--out", folder, *(f"--agent={a}" for a in AGENTS))
    result, page = load_result(folder), scratch / "report.html"
    size = f"{len(result.agents)} agents x {result.summary['runs']} runs"

    page_s = fastest_s(lambda: write_report([folder], page))
    show(f"report.html, {size}: size", page.stat().st_size / 1e6, "MB", at_most=15)
    show(f"report.html, {size}: at the end of a batch", page_s, "s", at_most=1)
    show("cosim report", run_cosim("report", folder, "--out", scratch / "page")[0], "s")
    exporting = ("--out", scratch / "pdf", "--export", scratch / "pdf", "--format", "pdf")
    show("cosim report, with every figure as PDF", run_cosim("report", folder, *exporting)[0], "s")
