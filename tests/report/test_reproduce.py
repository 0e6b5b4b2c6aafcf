"""`cosim reproduce`, at a size that shows its workings and says nothing of the paper."""

import csv
import hashlib
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from cosim import load_result
from cosim.cli import application
from cosim.report.content import Number
from cosim.reproduce.claims import Claim
from cosim_agents.stored_weights import load_weights, save_weights
from cosim_protocol.errors import CosimError

TINY = ("--runs", 2, "--steps", 4, "--workers", 1)
TRACE = Path(__file__).parents[1] / "samples/trace"


def cosim_reproduce(*arguments):
    words = ["reproduce", *map(str, arguments)]
    return CliRunner().invoke(application(), words, catch_exceptions=False)


def rows(folder, name):
    with (folder / "figures" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("paper")
    assert str(out / "report.html") in cosim_reproduce(*TINY, "--out", out).stdout
    return out


def test_each_figure_is_drawn_and_compared(folder):
    drawn = {int(path.name[3:5]) for path in folder.glob("figures/*.svg")}
    compared = {int(row["Figure"][5:].rstrip("ab")) for row in rows(folder, "paper-and-ours")}
    assert drawn == compared == set(range(5, 12))
    assert "Smaller than the paper" in (folder / "report.html").read_text("utf-8")


def test_our_numbers_are_the_measured_ones(folder):
    claims = {row["Quantity"]: row for row in rows(folder, "paper-and-ours")}
    median = claims["Median error of icp-mappo (m)"]
    measured = load_result(folder / "fig08").agents["icp-mappo"]["median_error_m"]
    assert (median["Paper"], float(median["Ours"])) == ("0.33", pytest.approx(measured))

    estimates = load_result(folder / "fig10-11").table("estimates", "icp-mappo cap=2")
    late_m = estimates["error_m"].to_numpy()[estimates["step"].to_numpy() >= 2]
    ours = float(claims["RMSE of icp-mappo at a cap of 2 (m)"]["Ours"])
    assert ours == pytest.approx(np.sqrt(np.mean(late_m**2)), rel=0.01)

    history = load_weights("icp-mappo", None).config["history"]
    for row in rows(folder, "fig06-reward"):
        stored = history["reward"][int(row["Episode"]) - 1]
        assert float(row["Reward in a step"]) == pytest.approx(stored)


def test_the_cap_is_the_only_limit_on_links(folder):
    cases = load_result(folder / "fig10-11").agents
    for cap in (2, 10, 19):
        assert cases[f"icp-mappo cap={cap}"]["available_links_per_step"] == 20 * 19
        assert cases[f"icp-mappo cap={cap}"]["links_per_step"] <= 20 * cap
        assert cases[f"icp-distributed cap={cap}"]["links_per_step"] == 20 * cap


def test_it_resumes_and_refuses_another_size(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    lost, *kept = sorted(copy.glob("fig08/cases/*/runs-*/part.json"))
    shutil.rmtree(lost.parent)
    written_ns = [path.stat().st_mtime_ns for path in kept]
    cosim_reproduce(*TINY, "--figure", 8, "--out", copy)
    assert [path.stat().st_mtime_ns for path in kept] == written_ns
    assert lost.exists()
    assert rows(copy, "fig08b-cdf") == rows(folder, "fig08b-cdf")

    with pytest.raises(CosimError, match="was begun with --runs 2 --steps 4"):
        cosim_reproduce("--runs", 2, "--steps", 5, "--out", copy)


def test_a_trace_joins_the_towns_with_the_poles_that_it_has(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cosim.reproduce.poles.AGENTS", ["icp-mappo"])
    cosim_reproduce("--runs", 1, "--workers", 1, "--steps", 2, "--trace", TRACE, "--figure", 9)
    curves = rows(tmp_path / "results/icp-mappo-1x2-trace", "fig09-poles-icp-mappo")
    most = {row["series"]: int(row["Poles"]) for row in curves}
    poles = len((TRACE / "poles.csv").read_text().splitlines()) - 1
    assert most == {"town02": 72, "town10": 72, "trace": poles}


def test_your_own_weights_give_the_curves_and_the_agent(tmp_path, monkeypatch):
    shipped = load_weights("icp-mappo", None)
    history = {name: [1.0, 0.5, 0.25] for name in shipped.config["history"]} | {"varied": [0, 1, 0]}
    path = tmp_path / "icp-mappo.safetensors"
    save_weights(replace(shipped, config=shipped.config | {"history": history}), path)
    monkeypatch.setattr("cosim.reproduce.poles.POLES", (0, 72))
    out = tmp_path / "out"
    cosim_reproduce(*TINY, "--weights", tmp_path, "--figure", 6, "--figure", 9, "--out", out)
    assert [row["Reward in a step"] for row in rows(out, "fig06-reward")] == ["1", "0.25"]
    hashes = load_result(out / "fig09").agents["icp-mappo town10 poles=0"]["weights"]
    assert hashlib.sha256(path.read_bytes()).hexdigest() in hashes.values()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["makf"], "makf-sr"),
        (["--figure", 4], "from 5 to 11"),
        (["--weights", "nowhere"], "Cannot read the weights"),
        (["--seeds", 2], "--seeds does not apply to icp-mappo"),
        (["makf-sr", "--runs", 2], "--runs does not apply to makf-sr"),
        (["makf-sr", "--task", "chess"], "chess"),
    ],
)
def test_bad_options_are_refused_before_any_work(arguments, message, tmp_path):
    with pytest.raises(CosimError, match=message):
        cosim_reproduce(*arguments, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        (Number(0.33, 0.32, 0.34), "agrees"),
        (Number(0.33), "agrees"),
        (Number(0.37, 0.35, 0.39), "unclear"),
        (Number(0.39, 0.37, 0.41), "unclear"),
        (Number(0.20, 0.19, 0.21), "differs"),
        (Number(0.50, np.nan, np.nan), "differs"),
        (Number(np.nan), None),
    ],
)
def test_a_verdict_heeds_the_interval(ours, verdict):
    assert Claim("8", "median", "0.33", ours, 0.28, 0.38).verdict == verdict
    assert Claim("8", "median", "none", ours).verdict is None
