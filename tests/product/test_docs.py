"""The manual's commands and code run, its links lead somewhere, and it names every key."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cosim.dotted_keys import keys_of
from cosim.scenario import Scenario
from cosim.scenario_files import load_scenario

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail"], "python": [sys.executable]}


def blocks(page, *languages):
    pattern = rf"^```({'|'.join(languages)})\n(.*?)^```$"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.name


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, *INTERPRETERS)], ids=name_of)
def test_the_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for number, (language, code) in enumerate(blocks(page, *INTERPRETERS)):
        script = tmp_path / f"block_{number}"
        script.write_text(code, encoding="utf-8")
        done = subprocess.run(
            [*INTERPRETERS[language], script],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8").lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if page.name not in readme] == []


def test_every_scenario_key_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    words = set(re.findall(r"`\[*(?:[\w.]+\.)?(\w+)", manual))
    assert [key for key in keys_of(Scenario) if key.split(".")[-1] not in words] == []


def test_the_scenario_page_shows_valid_files(tmp_path):
    for _, text in blocks(ROOT / "docs/scenarios.md", "toml"):
        (tmp_path / "example.toml").write_text(text)
        assert load_scenario(tmp_path / "example.toml") != load_scenario()
