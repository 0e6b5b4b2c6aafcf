import csv
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cosim.reproduce.price_change import reproduce
from cosim.results.result import load_result
from cosim.scenario_files import load_scenario
from cosim.training.loop import Request, train
from cosim_agents.links.makf_sr import KIND, USE, link_learner
from cosim_agents.makf_sr.storage import to_arrays
from cosim_agents.registry import AGENTS, built_in_agent
from cosim_agents.stored_weights import load_fitting, load_weights, save_weights
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.trace_files import write_trace
from cosim_protocol.errors import CosimError
from tests.simulation import simulate

COOPERATING = [name for name in AGENTS if built_in_agent(name).payload_format]


def load_link_learner(path):
    return load_fitting(KIND, path, link_learner)


def drive(*assignments, agent="icp-distributed", steps=60, alter=None):
    keys = ("links.policy=makf-sr", f"world.steps={steps}", *assignments)
    return simulate(agent, *keys, alter=alter)


def links(records):
    return np.array([record.links.sum() for record in records])


def cost_m(records, price):
    return np.mean([record.error_m + price * record.links.sum(axis=2) for record in records])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Briefly trains a policy with these keys."""
    trace = tmp_path_factory.mktemp("trace")
    write_trace(load_trace(load_scenario(steps=80).world), trace)
    small = ("agents=['icp-distributed']", "episodes=2", "episode.towns=1")

    def run(*keys, start=None):
        request = Request(KIND, assignments=small + keys, traces=(trace,), start=start)
        return train(request, tmp_path_factory.mktemp("training"))

    return run


@pytest.mark.parametrize("agent", COOPERATING)
def test_every_cooperating_agent_takes_fewer_links_from_the_step_of_a_rise(agent):
    taken = links(drive("links.price=0", "links.price_schedule=[[10,5]]", agent=agent, steps=15))
    assert taken[:10].min() > 0
    assert not taken[10:].any()


def test_the_shipped_policy_beats_all_links_and_none_at_a_middling_price():
    costs_m = {
        policy: cost_m(drive(f"links.policy={policy}", "links.price=0.04", steps=300), 0.04)
        for policy in ("makf-sr", "all", "none")
    }
    assert costs_m["makf-sr"] < min(costs_m["all"], costs_m["none"])


def test_the_policy_backs_off_when_the_price_rises_with_the_load():
    channel = ("channel.model=sidelink", "links.price=0.002")
    assert links(drive(*channel, "links.price_per_load=50")).sum() < links(drive(*channel)).sum()


def test_vehicles_in_processes_of_their_own_choose_the_same_links(tmp_path):
    keys = ("world.vehicles=10", "links.price=0.01", "links.price_schedule=[[20,0.06]]")
    options = [f"--set={key}" for key in (*keys, "links.policy=makf-sr", "world.steps=40")]
    cosim = Path(sys.executable).with_name("cosim")
    subprocess.run(
        [cosim, "run", "--agent=icp-distributed", "--out", tmp_path, *options], check=True
    )
    rows = load_result(tmp_path).table("estimates")
    taken = np.bincount(rows["step"].to_numpy(), rows["links"].to_numpy())
    assert_array_equal(taken, links(drive(*keys, steps=40)))
    assert taken[:20].sum() > taken[20:].sum() > 0


def test_running_leaves_the_learner_untouched():
    agents = []
    drive("links.price_schedule=[[10,0.1]]", steps=20, alter=agents.append)
    for name, array in to_arrays(agents[0].links.policy._learner).items():
        assert_array_equal(array, load_weights(KIND, None).arrays[name])


def test_training_at_another_price_changes_one_reward_weight(trained):
    (cheap, _), (dear, _) = (load_link_learner(trained(f"price={p}")) for p in (0.01, 0.1))
    assert_array_equal(cheap.successor.matrix, dear.successor.matrix)
    shifted = cheap.reward.weights.copy()
    shifted[USE * cheap.basis.size] -= 0.09
    assert_allclose(dear.reward.weights, shifted, atol=1e-3)


def test_fine_tuning_keeps_the_price_that_the_reward_weights_hold(trained):
    start = trained("price=0.07")
    tuned, price = load_link_learner(trained(start=str(start)))
    assert price == 0.07
    assert np.trace(tuned.reward.covariance) < np.trace(
        load_link_learner(start)[0].reward.covariance
    )


def test_training_beside_a_lone_agent_is_refused(trained):
    with pytest.raises(CosimError, match="kf-gnss uses no links"):
        trained("agents=['kf-gnss']")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda array: array[..., :-1].copy(), "do not fit"),
        (lambda array: array * np.nan, "holds weights that are not finite"),
    ],
)
def test_weights_that_do_not_fit_are_named(spoil, cause, tmp_path):
    shipped, path = load_weights(KIND, None), tmp_path / "odd.safetensors"
    arrays = {name: spoil(array) for name, array in shipped.arrays.items()}
    save_weights(replace(shipped, arrays=arrays), path)
    with pytest.raises(CosimError, match=rf"odd\.safetensors {cause}"):
        load_link_learner(path)


def test_the_price_change_experiment_shows_the_gain_of_following(tmp_path):
    reproduce(tmp_path, agent="icp-distributed", steps=422, runs=2, episodes=1, workers=1)
    for jump in ("0.01-to-0.1", "0.1-to-0.01"):
        with (tmp_path / f"figures/cost-{jump}.csv").open(encoding="utf-8-sig") as file:
            costs_m = {row["Policy"]: float(row["Cost (m)"]) for row in csv.DictReader(file)}
        assert costs_m["makf-sr"] < costs_m["makf-sr, left unchanged"]
