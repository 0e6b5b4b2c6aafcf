"""Batches that are killed, interrupted, damaged or changed, and runs that fail."""

import os
import signal

import psutil
import pytest
from distributed import LocalCluster

from cosim import CosimError, load_result, run_batch
from cosim.batch import cluster
from cosim_bridge.worlds.trace_files import write_trace
from tests.batch.helper import (
    SMALL,
    UNLUCKY,
    assert_same,
    complete,
    has_ended,
    start,
    unlucky,
)
from tests.processes import wait_until
from tests.results.helper import small_trace

COMMAND = ("batch", "--agent", UNLUCKY, "--agent", "icp-distributed", "--runs", 6, "--no-report")


def batch(out, agents="kf-gnss", set=SMALL, runs=6, **options):
    return run_batch(agents=agents, set=set, runs=runs, out=out, report=False, **options)


def undisturbed(folder, settings):
    return batch(folder / "undisturbed", [UNLUCKY, "icp-distributed"], settings, workers=1)


def on_loopback(folder):
    return {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": folder}


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("cases/*/runs-*/*")}


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_resumes(tmp_path, ending):
    (home := tmp_path / "mes résultats").mkdir()
    settings = unlucky("waits", 3, tmp_path)
    first = start(*COMMAND, "--workers", 2, settings=settings, cwd=home)
    wait_until(
        lambda: any(tmp_path.glob("waiting-*")) and any(home.glob("*/*/cases/*/runs-*")),
        running=first,
    )
    workers = first.children(recursive=True)
    (os.killpg if ending == signal.SIGINT else os.kill)(first.pid, ending)
    output = first.communicate()[0]
    wait_until(lambda: all(map(has_ended, workers)))
    [folder] = (home / "results").iterdir()
    assert first.returncode != 0
    assert "Traceback" not in output
    assert ("PARTIAL" in output) == (ending != signal.SIGKILL)
    assert load_result(folder).partial
    finished = stamps(folder)

    (tmp_path / "go").touch()
    status, output = complete(*COMMAND, "--workers", 2, settings=settings, cwd=home)
    assert (status, "Resuming" in output) == (0, True)
    assert finished.items() < stamps(folder).items()
    assert_same(load_result(folder), undisturbed(tmp_path, settings))


def test_a_cluster_that_loses_a_worker_gives_the_same_result(tmp_path):
    settings = unlucky("waits", 3, tmp_path)
    with LocalCluster(n_workers=2, threads_per_worker=1, **on_loopback(tmp_path)) as dask:
        options = ("--cluster", dask.scheduler_address, "--out", "dask")
        process = start(*COMMAND, *options, settings=settings, cwd=tmp_path)
        [waiting] = wait_until(lambda: list(tmp_path.glob("waiting-*")), running=process)
        [victim] = [
            psutil.Process(nanny.pid)
            for nanny in dask.workers.values()
            if waiting.name == f"waiting-{nanny.pid}"
        ]
        victim.kill()
        (tmp_path / "go").touch()
        output = process.communicate()[0]
    assert process.returncode == 0, output
    assert len(list(tmp_path.glob("waiting-*"))) == 2
    assert_same(load_result(tmp_path / "dask"), undisturbed(tmp_path, settings))


def test_a_clusters_worker_never_runs_a_plug_in_that_has_changed_since(tmp_path):
    source = "from tests.batch.plugins import Fix\nclass Mine(Fix): pass\n"
    (plugin := tmp_path / "mine.py").write_text(source)
    with LocalCluster(n_workers=1, threads_per_worker=1, **on_loopback(tmp_path)) as dask:
        assert not batch(tmp_path / "before", plugin, runs=1, cluster=dask).partial
        plugin.write_text(source + "# changed\n")
        with pytest.raises(CosimError, match="Restart the workers"):
            batch(tmp_path / "after", plugin, runs=1, cluster=dask)


def test_a_cluster_that_is_not_there_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 0.2)
    with LocalCluster(n_workers=0, **on_loopback(tmp_path)) as dask:
        closed = dask.scheduler_address
    for target in (closed, "tcp://127.0.0.1:x", "foo://127.0.0.1:1", tmp_path / "scheduler.json"):
        with pytest.raises(CosimError, match="scheduler"):
            batch(tmp_path / "out", cluster=target)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("fate", "reason"),
    [("raises", "this run is cursed"), ("dies", "signal 9"), ("waits", "server.timeout_s")],
)
def test_a_failed_run_is_reported_and_loses_no_other(tmp_path, fate, reason):
    settings = unlucky(fate, 3, tmp_path) | {"server.timeout_s": 1 if fate == "waits" else 30}
    with pytest.warns(UserWarning, match=f"run 3 failed.*{reason}"):
        result = batch(tmp_path / "out", ["kf-gnss", UNLUCKY], settings)
    assert (result.partial, result.summary["failed_runs"]) == (True, {UNLUCKY: [3]})
    assert result.runs["run"].to_pylist() == [0, 1, 2, 3, 4, 5, 0, 1, 2, 4, 5]
    difference = result.difference(UNLUCKY, "kf-gnss")
    assert (difference.runs, difference.difference) == (5, pytest.approx(0))
    assert reason in next(tmp_path.rglob("failed-000003.txt")).read_text()


def test_a_failed_run_fails_the_command_and_is_tried_again(tmp_path):
    settings = unlucky("raises", 3, tmp_path)
    status, output = complete(*COMMAND, "--out", "out", settings=settings, cwd=tmp_path)
    assert (status, "ZeroDivisionError" in output, "PARTIAL" in output) == (1, True, True)
    (tmp_path / "go").touch()
    result = batch(tmp_path / "out", [UNLUCKY, "icp-distributed"], settings)
    assert (result.partial, result.summary["failed_runs"]) == (False, {})


def test_a_batch_without_a_single_run_leaves_its_folder_free(tmp_path):
    with pytest.raises(CosimError, match=r"(?s)No run succeeded.*cursed"):
        batch(tmp_path / "out", UNLUCKY, unlucky("raises", 0, tmp_path), runs=1)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"set": SMALL | {"channel.loss": 0.1}}, "channel.loss was 0.0 and is now 0.1"),
        ({"set": SMALL | {"seed": 1}}, "seed was 0"),
        ({"agents": "icp"}, "its cases are kf-gnss"),
        ({"runs": 1}, "it has 2 runs"),
    ],
)
def test_a_changed_batch_is_refused(tmp_path, change, message):
    before = batch(tmp_path, runs=2)
    with pytest.raises(CosimError, match=message):
        batch(tmp_path, **{"runs": 2} | change)
    assert load_result(tmp_path).summary == before.summary


def test_a_trace_that_changed_in_place_is_refused(tmp_path):
    write_trace(small_trace(), trace := tmp_path / "trace")
    batch(tmp_path / "out", set={"world.trace": trace}, runs=1)
    with (trace / "poles.csv").open("a") as poles:
        poles.write("9,1,1\n")
    with pytest.raises(CosimError, match=r"has changed.*poles\.csv"):
        batch(tmp_path / "out", set={"world.trace": trace}, runs=1)


def test_more_runs_are_added_and_a_cut_off_part_is_made_again(tmp_path):
    batch(tmp_path / "grown", runs=4)
    [damaged] = tmp_path.glob("grown/cases/*/runs-000002-*/estimates-*")
    damaged.write_bytes(damaged.read_bytes()[:100])
    assert_same(batch(tmp_path / "grown"), batch(tmp_path / "whole"))


def test_a_finished_batch_without_a_folder_is_run_afresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert batch(None, runs=1).folder != batch(None, runs=1).folder
