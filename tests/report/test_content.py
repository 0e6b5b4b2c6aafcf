"""The report says what the result holds, and labels what a reader could mistake."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from cosim import load_result, run_batch
from cosim.report.content import Axis, Figure, Number, Replay, Series, Table
from cosim.report.page import report_on, write_report
from cosim.report.palette import Palette
from cosim.report.replay import ellipses
from cosim.report.spreadsheet import to_csv
from cosim_protocol.errors import CosimError
from cosim_protocol.fleet import Estimates
from tests.report.helper import blocks_of, rows_of
from tests.results.helper import Chatty, record, scenario_with, small_trace


def series_of(figure):
    return {series.name: series for series in figure.series}


def test_the_summary_table_holds_the_summary(urban):
    rows = {row["Agent"]: row for row in rows_of(blocks_of(urban)["summary"])}
    assert list(rows) == list(urban.agents)
    for name, entry in urban.agents.items():
        shown = [float(rows[name][f"Median (m){end}"]) for end in ("", " low", " high")]
        stored = [entry["median_error_m"], *entry["intervals"]["median_error_m"]]
        assert shown == pytest.approx(stored)
        assert int(rows[name]["Missing estimates"]) == entry["missing_estimates"]
    assert rows["icp"]["Notes"] == "centralised"
    assert rows["icp"]["Bytes per vehicle-step"] == rows["icp"]["Links per step"] == ""
    assert rows["kf-gnss"]["Bytes per vehicle-step"] == "0"
    assert "requests are free" in rows["icp-distributed"]["Notes"]


def test_figures_match_the_raw_rows(urban):
    figures, name = blocks_of(urban), "icp-distributed"
    estimates, packets = (urban.table(table, name) for table in ("estimates", "packets"))
    error_m = estimates["error_m"].to_numpy()

    rmse = series_of(figures["rmse-over-time"])[name]
    last_m = error_m[estimates["step"].to_numpy() == 39]
    assert (rmse.x[-1], rmse.y[-1]) == pytest.approx((7.8, np.sqrt(np.nanmean(last_m**2))))
    assert rmse.low[-1] < rmse.y[-1] < rmse.high[-1]

    cdf = series_of(figures["error-cdf"])[name]
    assert np.interp(0.5, cdf.y, cdf.x) == pytest.approx(np.nanmedian(error_m), rel=0.01)

    fates = series_of(figures["packet-fates"])
    assert sum(series.x[0] for series in fates.values()) == pytest.approx(100)
    collided = np.equal(packets["fate"].to_pylist(), "collision").mean()
    assert fates["collision"].x[0] == pytest.approx(100 * collided)

    latency = series_of(figures["latency-cdf"])[name]
    latency_ms = 1000 * packets["message_latency_s"].to_numpy()
    assert np.interp(0.5, latency.y, latency.x) == pytest.approx(np.nanmedian(latency_ms), abs=1)
    assert {"delivery-by-distance", "channel-load", "calibration", "consistency"} < set(figures)


def test_a_centralised_agent_is_a_level_and_not_a_point_at_zero_bytes(urban):
    series = series_of(blocks_of(urban)["error-against-bytes"])
    assert series["icp"].mark == "reference"
    assert list(series["kf-gnss"].x) == [0]


def test_a_sweep_is_drawn_against_each_key(sweep):
    figures = blocks_of(sweep)
    by_cap = series_of(figures["median_error_m-against-links.max_neighbours"])
    line = by_cap["icp-distributed channel.model=network"]
    cases = [f"icp-distributed links.max_neighbours={cap} channel.model=network" for cap in "012"]
    assert list(line.x) == [0, 1, 2]
    assert list(line.y) == [sweep.agents[case]["median_error_m"] for case in cases]
    by_model = rows_of(figures["rmse_m-against-channel.model"])
    assert [row["channel.model"] for row in by_model] == ["direct", "network"] * 6

    palette = Palette(report_on([sweep.folder]).figures())
    assert len({palette[series] for series in figures["error-cdf"].series}) == 12


def test_folders_are_paired_only_if_they_met_the_same_measurements(urban, tmp_path):
    def other(folder, **changes):
        changes = {"world.steps": 40} | changes
        return run_batch("urban", "kf-gnss", runs=2, set=changes, out=tmp_path / folder, workers=1)

    alike, unlike = other("alike"), other("unlike", seed=1)
    pairs = {(row["A"], row["B"]): row for row in rows_of(blocks_of(urban, alike)["differences"])}
    same = pairs["kf-gnss (alike)", f"kf-gnss ({urban.folder.name})"]
    assert (same["Runs"], float(same["Median (m)"])) == ("2", pytest.approx(0, abs=1e-9))
    assert float(pairs["kf-gnss (alike)", "icp"]["Median (m)"]) > 1

    blocks = blocks_of(alike, unlike)
    assert "differences" not in blocks
    assert [row["seed"] for row in rows_of(blocks["settings"])] == ["0", "1"]
    assert "did not meet the same" in report_on([alike.folder, unlike.folder]).notices[-1]


def test_a_killed_batch_is_labelled_partial(urban, tmp_path):
    folder = shutil.copytree(urban.folder, tmp_path / "killed")
    (folder / "summary.json").unlink()
    shutil.rmtree(next(folder.glob("cases/*kf-gnss/runs-*")))
    assert report_on([folder]).notices[0].startswith("Partial result in killed.")

    for part in folder.glob("cases/*/runs-*"):
        shutil.rmtree(part)
    with pytest.raises(CosimError, match="before its first step"):
        report_on([folder])


def test_missing_estimates_and_a_lane_prior_are_labelled(mixed, tmp_path):
    missing = mixed.agents["a"]["groups"]["near"]["missing_estimates"]
    assert f"a: near gave no estimate in {missing} of 90" in report_on([mixed.folder]).notices[0]

    with_lanes = scenario_with({"agent.name": "neural-icp", "agent.lanes": tmp_path / "map.xodr"})
    result, _ = record(tmp_path, with_lanes, [[0]])
    assert "lane prior" in rows_of(blocks_of(result)["summary"])[0]["Notes"]


class Mute(Chatty):
    def estimate(self):
        nothing = np.full((*self.seats.shape, 2, 2), np.nan)
        return Estimates(nothing[..., 0], nothing[..., 0], nothing)


class Wild(Chatty):
    def estimate(self):
        sane = super().estimate()
        return replace(sane, position_m=sane.position_m * 1e12, covariance_m2=-sane.covariance_m2)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("agent", [Mute, Wild])
@pytest.mark.parametrize(("steps", "vehicles"), [(1, 1), (12, 3)])
def test_any_estimates_give_a_page(tmp_path, agent, steps, vehicles):
    trace = small_trace(steps, vehicles)
    record(tmp_path, scenario_with({"channel.loss": 1}), [[0, 1]], agent, trace)
    write_report([tmp_path], tmp_path / "report.html")
    median = rows_of(blocks_of(load_result(tmp_path))["summary"])[0]["Median (m)"]
    assert (median == "") if agent is Mute else (float(median) > 1e9)


def test_many_cases_share_the_points_and_the_replay_that_a_page_can_hold(sweep, monkeypatch):
    monkeypatch.setattr("cosim.report.charts.MOST_POINTS", 50)
    monkeypatch.setattr("cosim.report.replay.MOST_TAKES", 5)
    monkeypatch.setattr("cosim.report.replay.MOST_VEHICLE_STEPS", 400)
    assert sum(len(series.x) for series in blocks_of(sweep)["rmse-over-time"].series) == 48
    (replay,) = (block for block in report_on([sweep.folder]).blocks() if isinstance(block, Replay))
    assert [take["steps"] for take in replay.data["takes"]] == [5] * 4
    assert replay.caption == "The first 5 steps of the first run, for 4 of the 12 rows."


def test_ellipses_match_the_eigenvectors():
    roots = np.random.default_rng(0).normal(size=(50, 2, 2))
    covariance_m2 = roots @ roots.transpose(0, 2, 1)
    major_m, minor_m, tilt_rad = ellipses(covariance_m2)
    values, vectors = np.linalg.eigh(covariance_m2)
    np.testing.assert_allclose(np.c_[minor_m, major_m], np.sqrt(5.991465 * values), rtol=1e-6)
    along = np.c_[np.cos(tilt_rad), np.sin(tilt_rad)]
    np.testing.assert_allclose(np.abs((along * vectors[..., 1]).sum(axis=1)), 1)


def test_csv_keeps_numbers_as_numbers_and_text_as_text():
    rows = [["=1+1", Number(-0.123456789, -1, 1)], ['a,"b"', Number(np.nan)], ["-x", None]]
    assert to_csv(Table("t", "", ["Name", "Gain"], rows)).splitlines() == [
        "Name,Gain,Gain low,Gain high",
        "'=1+1,-0.123456789,-1,1",
        '"a,""b""",,,',
        "'-x,,,",
    ]
    figure = Figure("f", "", Axis("x"), Axis("y"), [Series("@a", [1, 2], [np.nan, -3.0])])
    assert to_csv(figure).splitlines() == ["series,x,y,low,high", "'@a,1,,,", "'@a,2,-3,,"]
