import subprocess
import sys

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from cosim.link_env import COLUMNS, LinkEnv
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.settings import WorldSettings
from cosim_bridge.worlds.trace_files import write_trace
from cosim_protocol.errors import CosimError
from tests.simulation import errors_m, simulate

SHORT = {"world.steps": 12}


def play(env, act, **reset):
    """The rewards (T, N) and the infos of one episode."""
    views, _ = env.reset(**reset)
    rewards, infos = [], []
    while env.agents:
        assert all(view in env.observation_space(name) for name, view in views.items())
        assert env.state() in env.state_space
        views, reward, _, truncated, info = env.step(
            {name: act(views[name]) for name in env.agents}
        )
        rewards.append(list(reward.values()))
        infos.append(list(info.values()))
    assert all(truncated.values())
    return np.array(rewards), infos


def everyone(view):
    return np.ones(len(view), np.int8)


def nearest(view):
    return (np.arange(len(view)) == 0) * view[:, COLUMNS.index("sensed")]


def column(infos, key):
    return np.array([[info[key] for info in step] for step in infos], float)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scenario", ["town02", "urban"])
def test_pettingzoos_api_and_seed_tests(scenario):
    parallel_api_test(LinkEnv(scenario, set=SHORT), num_cycles=20)
    parallel_seed_test(lambda: LinkEnv(scenario, set=SHORT), num_cycles=20)


@pytest.mark.parametrize("agent", ["icp-distributed", "share-position", "icp-mappo", "neural-icp"])
def test_episodes_are_the_runs_of_a_batch(agent):
    env = LinkEnv(agent=agent, set=SHORT)
    for run, reset in enumerate([{"seed": 5}, {}]):
        rewards, infos = play(env, everyone, **reset)
        records = simulate(agent, "world.steps=12", "seed=5", "links.policy=all", runs=[run])
        links = np.array([record.links[0].sum(axis=1) for record in records])
        np.testing.assert_array_equal(column(infos, "error_m"), errors_m(records)[:, 0])
        np.testing.assert_array_equal(column(infos, "links"), links)
        np.testing.assert_allclose(rewards, -errors_m(records)[:, 0] - 0.02 * links)


@pytest.mark.parametrize(
    ("options", "act"),
    [
        ({"set": SHORT}, nearest),
        ({"set": SHORT, "slots": 1}, everyone),
        ({"set": SHORT | {"links.max_neighbours": 1}, "slots": 30}, everyone),
    ],
)
def test_the_first_slot_is_the_nearest_neighbour(options, act):
    _, infos = play(LinkEnv(**options), act)
    records = simulate("icp-distributed", "world.steps=12", "links.policy=nearest")
    np.testing.assert_array_equal(column(infos, "error_m"), errors_m(records)[:, 0])


def test_an_absent_vehicle_sees_nothing_and_earns_nothing(tmp_path):
    trace = load_trace(WorldSettings(steps=30))
    trace.position_m[5:25, 3] = np.nan
    write_trace(trace, tmp_path / "trace")
    rewards, infos = play(LinkEnv(set={"world.trace": tmp_path / "trace"}), everyone)
    assert (rewards[5:25, 3] == 0).all()
    assert (rewards[25:, 3] < 0).all()
    assert infos[10][3]["error_m"] is None
    assert (infos[10][3]["neighbours"] == -1).all()


def test_one_vehicle_alone():
    rewards, _ = play(LinkEnv(set=SHORT | {"world.vehicles": 1}), everyone)
    assert rewards.shape == (12, 1)


def test_misuse_is_refused():
    for agent in "icp", "icp-ego", "icp-mappo-ego":
        with pytest.raises(CosimError, match="takes no link policy"):
            LinkEnv(agent=agent, set=SHORT)
    env = LinkEnv(set=SHORT)
    with pytest.raises(CosimError, match="Call reset"):
        env.step({})
    env.reset()
    with pytest.raises(CosimError, match="vehicle_0 needs an action of 19"):
        env.step({"vehicle_0": 1})
    with pytest.raises(CosimError, match="other than 0 and 1"):
        env.step(dict.fromkeys(env.agents, np.full(19, 0.3)))


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['pettingzoo'] = None; import cosim.link_env"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "needs the 'rl' extra" in done.stderr
