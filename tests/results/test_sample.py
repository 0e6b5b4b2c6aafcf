"""Later releases must open this result of format 1, which was made with

cosim batch --agent icp --agent icp-distributed --runs 2 --steps 8 --seed 1 --no-report
    --set world.vehicles=10 --set channel.loss=0.25 --out tests/samples/result
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from cosim import load_result
from cosim.report.page import write_report
from cosim.results.files import read_json, write_json
from cosim.results.summary import SMALL_TABLES
from cosim.results.tables import SCHEMAS

SAMPLE = Path(__file__).parents[1] / "samples" / "result"
FORMAT_PAGE = Path(__file__).parents[2] / "docs" / "results-format.md"


def test_the_sample_opens(tmp_path):
    result = load_result(SAMPLE)
    entry = result.agents["icp-distributed"]
    errors_m = result.table("estimates", "icp-distributed")["error_m"]
    assert len(errors_m) == 2 * 8 * 10
    assert entry["median_error_m"] == pytest.approx(np.median(errors_m))
    assert len(result.table("packets")) == entry["packets_offered"] > entry["packets_lost"] > 0
    assert result.replay("icp").true_m.shape == (8, 10, 2)
    write_report([SAMPLE], tmp_path / "report.html")


@pytest.mark.parametrize("stored_tallies", [True, False])
def test_its_summary_can_be_worked_out_again(tmp_path, stored_tallies):
    copy = shutil.copytree(SAMPLE, tmp_path / "copy")
    (copy / "summary.json").unlink()
    for about in () if stored_tallies else copy.rglob("part.json"):
        content = read_json(about)
        del content["files"]["tally.npz"]
        write_json(about, content)
    again = load_result(copy)
    for name, entry in load_result(SAMPLE).agents.items():
        numbers = {key: value for key, value in entry.items() if isinstance(value, int | float)}
        assert {key: again.agents[name][key] for key in numbers} == pytest.approx(numbers)


def test_the_docs_name_every_key_and_column():
    result, page = load_result(SAMPLE), FORMAT_PAGE.read_text(encoding="utf-8")
    names = {*result.summary, *result.agents["icp"]}
    names.update(*SCHEMAS.values(), *(getattr(result, name).column_names for name in SMALL_TABLES))
    assert {name for name in names if f"`{name}`" not in page} == set()
