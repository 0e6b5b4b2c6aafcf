import csv
import shlex
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from cosim import folders
from cosim.scenario_files import load_scenario
from cosim.training import loop
from cosim.training.episodes import Episodes, EpisodeSettings
from cosim.training.icp_mappo import IcpMappoTrainer
from cosim.training.loop import Request, train
from cosim_agents.stored_weights import load_weights, save_weights
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.trace_files import write_trace
from cosim_protocol.errors import CosimError
from tests.learning.helpers import link_share, records
from tests.simulation import errors_m, positions_m

TINY = ("episodes=3", "episode.steps=25", "episode.towns=1", "episode.pool=1")


def tiny(target="icp-mappo", *assignments, **options):
    return Request(target, assignments=(*TINY, *assignments), **options)


def same_weights(kind, first, second):
    a, b = load_weights(kind, first), load_weights(kind, second)
    return a.config == b.config and all(np.array_equal(a.arrays[n], b.arrays[n]) for n in a.arrays)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(tiny(), tmp_path_factory.mktemp("trained"))


def test_weights_carry_their_settings_command_and_history(trained):
    weights = load_weights("icp-mappo", trained)
    assert weights.config["episode"]["steps"] == 25
    assert shlex.split(weights.command)[:5] == ["cosim", "train", "icp-mappo", "--set", TINY[0]]
    history = weights.config["history"]
    for name in ("belief_loss", "reward", "value"):
        assert len(history[name]) == len(history[f"{name}_p05"]) == len(history[f"{name}_p95"]) == 3
    rows = csv.DictReader(trained.with_name("history.csv").read_text().splitlines())
    assert [float(row["reward"]) for row in rows] == history["reward"]


def test_the_agent_uses_the_outcome(trained):
    own = records("icp-mappo", f"agent.weights={trained.parent}", steps=20)
    assert np.isfinite(positions_m(own)).all()
    assert not np.array_equal(positions_m(own), positions_m(records("icp-mappo", steps=20)))


def test_training_lowers_the_error_on_other_traffic(trained, tmp_path):
    longer = tiny(
        "icp-mappo",
        "episodes=8",
        "episode.steps=300",
        "episode.varied_share=0",
        "episode.towns=2",
        "episode.pool=4",
        "rate=0.005",
    )
    before_m, after_m = (
        errors_m(records("icp-mappo-ego", f"agent.weights={weights}", steps=300)).mean()
        for weights in (trained, train(longer, tmp_path))
    )
    assert after_m < 0.97 * before_m


def test_a_resumed_training_ends_as_an_unbroken_one(trained, tmp_path, monkeypatch):
    def learn(self, index, learn=IcpMappoTrainer.learn):
        metrics = learn(self, index)
        if index == 2:
            raise KeyboardInterrupt
        return metrics

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
        patch.setattr(IcpMappoTrainer, "learn", learn)
        train(tiny(), tmp_path)
    assert load_weights("icp-mappo", tmp_path).config["episodes_done"] == 2
    assert same_weights("icp-mappo", train(tiny(), tmp_path), trained)


def test_sigterm_leaves_usable_weights_and_a_failing_status(tmp_path):
    words = shlex.split(tiny("icp-mappo", "episodes=100000").command)[1:]
    out = tmp_path / "été 1"
    command = [Path(sys.executable).with_name("cosim"), *words, "--out", out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not (out / "history.csv").exists():
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
        process.send_signal(signal.SIGTERM)
        said = process.communicate()[1]
    assert process.returncode
    assert "Traceback" not in said
    assert "same command" in said
    assert load_weights("icp-mappo", out).config["episodes_done"] >= 1


def test_nothing_is_overwritten(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "LOCK_WAIT_S", 0)
    before = trained.read_bytes()
    with pytest.raises(CosimError, match="other settings"):
        train(tiny(seed=1), trained.parent)
    with FileLock(trained.parent / folders.LOCK), pytest.raises(CosimError, match="Another cosim"):
        train(tiny(), trained.parent)
    assert trained.read_bytes() == before
    (tmp_path / "notes.txt").touch()
    with pytest.raises(CosimError, match="not empty"):
        train(tiny(), tmp_path)


def test_fine_tuning_on_a_trace_starts_from_the_given_weights(tmp_path):
    write_trace(load_trace(load_scenario(steps=15).world), tmp_path / "trace")
    request = tiny("icp-mappo", "network.hidden=40", start="shipped", traces=(tmp_path / "trace",))
    tuned = load_weights("icp-mappo", train(request, tmp_path / "out"))
    shipped = load_weights("icp-mappo", None)
    assert tuned.config["network"] == shipped.config["network"]
    assert 0 < max(abs(tuned.arrays[name] - a).max() for name, a in shipped.arrays.items()) < 0.05


def test_the_papers_sizes_train_and_fit_one_packet(tmp_path):
    weights = train(tiny("icp-mappo", "episodes=1", "episode.steps=4", preset="paper"), tmp_path)
    packets = records("icp-mappo", f"agent.weights={weights}", steps=2)[-1].packets
    assert set(packets.size_bytes) == {256 + 24}


def test_the_priced_policy_trains_beside_any_cooperating_agent(tmp_path):
    weights = train(tiny("mappo", "agent.name=icp-distributed"), tmp_path)
    chosen = ("links.policy=mappo", f"links.weights={weights}", "links.price=0")
    assert link_share(records("icp-distributed", *chosen, steps=5)) == 1


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (Request("icp-mapo"), "did you mean 'icp-mappo'"),
        (tiny(preset="papre"), "did you mean 'paper'"),
        (tiny("icp-mappo", "network.hiden=3"), "did you mean 'network.hidden'"),
        (tiny("icp-mappo", "episodes=0"), "episodes cannot be 0"),
        (tiny("mappo", "agent.name=icp"), "uses no links"),
        (tiny(start="nowhere"), "Cannot read the weights"),
        (tiny(traces=(Path("nowhere"),)), "nowhere"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(request_, message, tmp_path):
    with pytest.raises(CosimError, match=message):
        train(request_, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_device_that_is_not_there_is_refused(tmp_path):
    with pytest.raises(CosimError, match="no device 'cuda:99'"):
        train(tiny(), tmp_path, "cuda:99")


def test_weights_that_do_not_fit_are_refused(trained, tmp_path):
    weights, path = load_weights("icp-mappo", trained), tmp_path / "bad.safetensors"
    name = "head_0.weight"
    for array, message in (
        (weights.arrays[name][1:], "do not fit"),
        (weights.arrays[name] * np.nan, "not finite"),
    ):
        save_weights(replace(weights, arrays={**weights.arrays, name: array}), path)
        with pytest.raises(CosimError, match=message):
            records("icp-mappo", f"agent.weights={path}", steps=1)
    path.write_bytes(trained.read_bytes()[:-100])
    with pytest.raises(CosimError, match="Cannot read"):
        records("icp-mappo", f"agent.weights={path}", steps=1)
    with pytest.raises(CosimError, match="for icp-mappo, not mappo"):
        records("icp-mappo", "links.policy=mappo", f"links.weights={trained}", steps=1)


def test_episodes_repeat_differ_and_keep_their_towns_apart():
    settings = EpisodeSettings(steps=20, towns=2, pool=1, varied_share=1)
    first, again, second = (
        Episodes(settings, 0)[0],
        Episodes(settings, 0)[0],
        Episodes(settings, 0)[1],
    )
    assert first.scenario == again.scenario != second.scenario
    np.testing.assert_array_equal(first.trace.position_m, again.trace.position_m)
    assert not np.allclose(first.trace.yaw_deg, second.trace.yaw_deg)
    west_m, east_m = np.split(first.trace.position_m[..., 0], 2, axis=1)
    assert np.nanmin(east_m) - np.nanmax(west_m) > 1000
