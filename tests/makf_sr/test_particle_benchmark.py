import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from cosim.particle_benchmark.deep import Ddpg, Dqn, Maddpg
from cosim.particle_benchmark.networks import Networks
from cosim.particle_benchmark.play import observation_sizes, play
from cosim.particle_benchmark.reproduce import reproduce
from cosim.particle_benchmark.tasks import TASKS, contacts
from cosim.particle_benchmark.teams import Motionless, Random, SuccessorTeam
from cosim.particle_benchmark.trials import METHODS
from cosim_protocol.errors import CosimError

QUICK = {"seeds": 2, "episodes": 2, "long_steps": 30, "test_episodes": 1}


def stand_still(task, *positions):
    environment = TASKS[task].make()
    environment.reset(seed=0)
    for agent, position in zip(environment.world.agents, positions, strict=True):
        agent.state.p_pos = np.array(position, dtype=float)
    for _ in positions:
        environment.step(0)
    return environment


def mean_return(task, team):
    return np.mean([seed.returns for seed in play(TASKS[task], team, 2, False, episodes=20)])


def test_observations_have_the_papers_sizes():
    assert {name: observation_sizes(task) for name, task in TASKS.items()} == {
        "cooperation": [12, 12],
        "competition": [8, 6],
        "1v2": [12, 10, 10],
        "2v1": [10, 10, 8],
        "simple": [4],
    }


def test_a_contact_pays_all_predators_and_ends_nothing():
    environment = stand_still("2v1", (0.1, 0), (0, 0.5), (0, 0))
    assert list(environment.rewards.values()) == pytest.approx([99.94, 99.94, -99.94])
    assert contacts(environment.world) == 1
    assert not any(environment.terminations.values())
    assert stand_still("competition", (0.1, 0), (0, 0)).rewards["agent_0"] == pytest.approx(-499.99)


def test_leaving_ends_the_episode_at_the_leavers_cost():
    environment = stand_still("1v2", (0, 0), (1.1, 0), (0, 0.95))
    expected = [-0.095, 0.11 - 50 - math.exp(0.2), 0.095 - 0.5]
    assert list(environment.rewards.values()) == pytest.approx(expected)
    assert all(environment.terminations.values())


def test_every_seed_gets_its_own_episodes_and_the_whole_budget():
    played = play(TASKS["competition"], Random(), 3, True, episodes=4)
    assert [len(seed.steps) for seed in played] == [4, 4, 4]
    assert played[0].steps != played[1].steps
    for seed in play(TASKS["competition"], Random(), 3, True, steps=150):
        assert sum(seed.steps[:-1]) < 150 <= sum(seed.steps)


def test_testing_starts_elsewhere_than_training():
    training, testing = (play(TASKS["simple"], Motionless(), 2, each, 3) for each in (True, False))
    assert len({value for seed in training + testing for value in seed.returns}) == 12


def test_batched_networks_learn_apart_and_stop_when_told():
    inputs = torch.randn(2, 16, 3, generator=torch.Generator().manual_seed(0))

    def trained(other_target, learning):
        networks = Networks(2, 3, 1, 0.01, torch.Generator().manual_seed(1))
        for step in range(6):
            errors = networks(inputs) - torch.tensor([1.0, other_target])[:, None, None]
            networks.descend(errors.square(), torch.tensor([True, learning or step < 3]))
            yield networks.weights.detach().clone()

    going, stopped = list(trained(5.0, True)), list(trained(-5.0, False))
    assert torch.equal(going[-1][0], stopped[-1][0])
    assert torch.equal(stopped[2][1], stopped[-1][1])
    assert not torch.equal(going[2][1], going[-1][1])


@pytest.mark.parametrize(
    ("task", "team", "arguments", "share"),
    [
        ("simple", SuccessorTeam, "tuned", 0.5),
        ("simple", Dqn, 4, 0.5),
        ("simple", Ddpg, 4, 0.5),
        ("cooperation", Maddpg, 4, 0.9),
    ],
)
def test_learning_beats_standing_still(task, team, arguments, share):
    learners = team(TASKS[task], 2, arguments)
    play(TASKS[task], learners, 2, True, episodes=100)
    assert mean_return(task, learners) > share * mean_return(task, Motionless())


def test_the_report_holds_every_method_beside_the_papers_numbers(tmp_path):
    page = reproduce(tmp_path / "résultat 1", tasks=["1v2"], **QUICK)
    text = page.read_text("utf-8")
    for expected in ("Table 1", "Table 2", "Table 3", "MADDPG, as published", "14.78", "6816.34"):
        assert expected in text
    assert (page.parent / "figures/fig2-1v2-testing.svg").exists()
    summary = json.loads(page.with_name("summary.json").read_text())
    assert tuple(summary["tasks"]["1v2"]) == METHODS
    assert all(len(method["steps"]) == 2 for method in summary["tasks"]["1v2"].values())


def test_a_stored_sample_of_a_trial_is_reported(tmp_path):
    sample = Path(__file__).parents[1] / "samples/makf-sr/trials"
    shutil.copytree(sample, tmp_path / "trials")
    reproduce(tmp_path, tasks=["simple"], methods=["tuned"], **QUICK)
    seeds = json.loads((sample / "simple.tuned.json").read_text())["testing"]
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["tasks"]["simple"]["tuned"]["return"] == [seed["returns"][0] for seed in seeds]


def test_a_second_call_resumes_but_never_mixes_budgets(tmp_path):
    reproduce(tmp_path, tasks=["simple"], methods=["tuned"], **QUICK)
    stored = tmp_path / "trials/simple.tuned.json"
    first = stored.read_bytes()
    reproduce(tmp_path, tasks=["simple"], methods=["tuned", "random"], **QUICK)
    assert stored.read_bytes() == first
    with pytest.raises(CosimError, match="seeds=2"):
        reproduce(tmp_path, tasks=["simple"], methods=["traced"], **QUICK | {"seeds": 3})
    stored.write_bytes(first[:50])
    with pytest.raises(CosimError, match=r"simple\.tuned\.json is damaged"):
        reproduce(tmp_path, tasks=["simple"], methods=["tuned"], **QUICK)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"seeds": 1}, "seeds"), ({"methods": ["tunde"]}, "did you mean 'tuned'"), ({}, "not empty")],
)
def test_bad_requests_are_refused_before_any_work(arguments, message, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(CosimError, match=message):
        reproduce(tmp_path, **arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
