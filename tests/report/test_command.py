"""`cosim report`, and the figures that it exports."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from cosim.report.content import Axis, Document, Figure, Section, Series
from cosim.report.destination import write_outputs
from cosim.report.export import export
from cosim.report.page import report_on
from cosim_protocol.errors import CosimError
from tests.processes import COSIM
from tests.report.helper import HOSTILE, blocks_of


def test_two_folders_give_a_page_with_figures_and_data(urban, sweep, tmp_path):
    arguments = ["report", urban.folder, sweep.folder, "--export", "für das Paper"]
    done = subprocess.run([COSIM, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    (page,) = tmp_path.glob("results/*/report.html")
    assert str(page.relative_to(tmp_path)) in done.stdout

    figures = tmp_path / "für das Paper"
    assert {path.stem for path in figures.glob("*.csv")} == set(blocks_of(urban, sweep))
    for figure in report_on([urban.folder, sweep.folder]).figures():
        texts = set(ElementTree.parse(figures / f"{figure.name}.svg").getroot().itertext())
        assert {figure.x.label, *(series.name for series in figure.series)} <= texts


def test_exported_names_stay_text_and_files_are_repeatable(hostile, tmp_path):
    document = Document("", "", [Section("", [blocks_of(hostile)["error-cdf"]])])
    for kind in ("svg", "pdf"):
        export(document, tmp_path / "a", kind)
        export(document, tmp_path / "b", kind)
        a, b = ((tmp_path / folder / f"error-cdf.{kind}").read_bytes() for folder in "ab")
        assert a == b
    assert a.startswith(b"%PDF")
    assert b"Type3" not in a
    assert set(HOSTILE) <= set(ElementTree.parse(tmp_path / "a/error-cdf.svg").getroot().itertext())


def test_a_logarithmic_axis_has_plain_numbers(tmp_path):
    figure = Figure("f", "", Axis("x"), Axis("y", log=True), [Series("a", [1, 2], [0.03, 4])])
    export(Document("", "", [Section("", [figure])]), tmp_path)
    assert {"0.05", "0.1", "0.5"} <= set(ElementTree.parse(tmp_path / "f.svg").getroot().itertext())


def test_one_folder_gets_its_own_page(mixed, tmp_path):
    folder = shutil.copytree(mixed.folder, tmp_path / "copy")
    write_outputs([folder], None, None, "svg")
    assert "Partial" not in (folder / "report.html").read_text("utf-8").partition("</main>")[0]
    write_outputs([folder], tmp_path / "new/page.html", None, "svg")
    assert (tmp_path / "new/page.html").read_bytes() == (folder / "report.html").read_bytes()


def test_nothing_is_overwritten(mixed, tmp_path):
    mine = tmp_path / "mine.html"
    mine.write_text("mine")
    for out, figures in [(mine, tmp_path / "figures"), (tmp_path, None), (None, tmp_path)]:
        with pytest.raises(CosimError, match="never overwrites"):
            write_outputs([mixed.folder], out, figures, "svg")
    assert list(tmp_path.iterdir()) == [mine]
    assert mine.read_text() == "mine"


def test_faults_name_their_cause(mixed, tmp_path):
    with pytest.raises(CosimError, match="is not a result"):
        write_outputs([tmp_path], None, None, "svg")
    (tmp_path / "file").touch()
    with pytest.raises(CosimError, match="Cannot write"):
        write_outputs([mixed.folder], tmp_path / "file/page.html", None, "svg")

    folder = shutil.copytree(mixed.folder, tmp_path / "cut")
    truth = next(folder.rglob("truth-*"))
    truth.write_bytes(truth.read_bytes()[:100])
    with pytest.raises(CosimError, match="cut off"):
        write_outputs([folder], None, None, "svg")
