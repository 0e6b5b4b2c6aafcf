import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cosim import folders
from cosim.folders import claim_folder
from cosim_protocol.errors import CosimError


def test_a_folder_in_use_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(CosimError, match="never overwrites"), claim_folder(tmp_path, "x"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("out", ["file", "file/below"])
def test_a_place_that_cannot_be_a_folder_is_named(tmp_path, out):
    (tmp_path / "file").touch()
    with (
        pytest.raises(CosimError, match="Cannot write to"),
        claim_folder(tmp_path / out, ""),
    ):
        pass


def test_a_claim_keeps_others_out_until_its_process_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "LOCK_WAIT_S", 0)
    hold = (
        "import sys, pathlib; from cosim.folders import claim_folder\n"
        "with claim_folder(pathlib.Path(sys.argv[1]), ''): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, tmp_path], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(CosimError, match="Another cosim"), claim_folder(tmp_path, ""):
            pass
        other.kill()
    with claim_folder(tmp_path, "") as folder:
        assert folder == tmp_path


def test_commands_that_start_at_once_get_folders_of_their_own(tmp_path, monkeypatch):
    def write(number):
        with claim_folder(None, "../é <b>") as folder:
            (folder / "number").write_text(str(number))
            return folder

    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        claimed = list(pool.map(write, range(8)))
    assert [(folder / "number").read_text() for folder in claimed] == list("01234567")
    assert {folder.parent for folder in claimed} == {Path("results")}


def test_only_a_new_folder_that_stayed_empty_is_removed(tmp_path):
    for out in (tmp_path / "new", tmp_path):
        with claim_folder(out, ""):
            assert out.is_dir()
    assert tmp_path.is_dir()
    assert not (tmp_path / "new").exists()
