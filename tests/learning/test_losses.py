"""The pieces of Algorithm 1, against the paper's equations and against torch's own layers."""

import numpy as np
import pytest
import torch

from cosim.scenario_files import load_scenario
from cosim.simulator import Simulator
from cosim.training.icp_mappo import PAPER, Learner, rewards_of
from cosim.training.mappo import (
    Mappo,
    MappoSettings,
    Rollout,
    actor_loss,
    advantages_of,
    critic_loss,
)
from cosim.training.tensors import as_array, as_received
from cosim.training.torch_layers import TorchLayers
from cosim.training.twins import lost_m
from cosim_agents.icp_mappo.network import shapes_of
from cosim_agents.layers import Layers, lstm_shapes, perceptron_shapes
from cosim_bridge.worlds.loading import load_trace
from tests.learning.helpers import records
from tests.simulation import positions_m


def test_the_reward_is_eq_15():
    squared_m2 = np.array([[1.0], [2.0], [1.0], [1.04], [1.0], [np.nan], [1.0]])
    expected = [-1, 1, 2, 2, np.nan, np.nan, np.nan]
    np.testing.assert_array_equal(rewards_of(squared_m2, 0.05)[:, 0], expected)


def test_the_papers_advantage_is_the_reward_to_go_minus_the_value():
    rng = np.random.default_rng(0)
    rewards, values = rng.normal(size=(2, 30, 1))
    values[-1] = 0
    rollout = Rollout(None, rewards, np.ones((30, 1), bool), None, None, None)
    to_go = [sum(0.99**k * r for k, r in enumerate(rewards[t:-1, 0])) for t in range(30)]
    found = advantages_of(rollout, values * 0.01, PAPER.mappo) / 0.01
    np.testing.assert_allclose(found[:, 0], to_go - values[:, 0], atol=1e-9)


def test_the_losses_are_clipped_as_in_eqs_21_and_23():
    values, old, returns = torch.tensor([[1.0, 1.0, 0.1], [0.0, 0.0, 0.0], [1.0, -1.0, 1.0]])
    assert critic_loss(values, old, returns, 0.2).tolist() == pytest.approx([0.64, 4, 0.81])
    ratio, advantages = torch.tensor([[2.0, 2.0, 0.5, 0.5], [1.0, -1.0, 1.0, -1.0]])
    losses = actor_loss(ratio, advantages, torch.ones(4), PAPER.mappo)
    assert losses.tolist() == pytest.approx([-1.21, 1.99, -0.51, 0.79])


def test_mappo_learns_which_links_pay_and_what_a_state_is_worth():
    torch.manual_seed(0)
    rng, (steps, vehicles) = np.random.default_rng(0), (20, 30)
    layers = TorchLayers.fresh(perceptron_shapes("actor", 1, 8, 1), {}, ["actor"])
    mappo = Mappo(layers.module(), 1, MappoSettings(discount=0.5, rate=0.02), decays=False)

    def actor(inputs):
        return layers.perceptron("actor", inputs)[:, 0]

    for _ in range(40):
        worth = rng.choice([-1, 1], (steps * vehicles * 2, 1)).astype(np.float32)
        taken = rng.random(len(worth)) < as_array(actor(torch.tensor(worth)).sigmoid())
        rewards = (worth[:, 0] * taken).reshape(steps, vehicles, 2).sum(axis=2)
        states, decision = np.ones((steps, vehicles, 1)), np.arange(len(worth)) // 2
        values = mappo.update(actor, Rollout(states, rewards, rewards < 9, worth, taken, decision))
    bad, good = actor(torch.tensor([[-1.0], [1.0]])).sigmoid().tolist()
    assert bad < 0.05 < 0.95 < good
    assert values.mean() == pytest.approx(1 / (1 - 0.5), rel=0.15)


def test_the_expected_loss_to_all_links_is_unbiased_and_quieter():
    best_m, gap_m = np.random.default_rng(0).normal(size=(2, 1, 200_000, 2)) * [
        [[[0.3]]],
        [[[0.1]]],
    ]
    errors_m = np.stack([best_m, best_m + gap_m], axis=1)
    plain_m = np.diff(np.linalg.norm(errors_m, axis=-1), axis=1)
    assert lost_m(errors_m).mean() == pytest.approx(plain_m.mean(), rel=0.03)
    assert lost_m(errors_m).std() < plain_m.std() / 3


def test_the_lstm_is_torchs():
    rng, cell = np.random.default_rng(0), torch.nn.LSTMCell(3, 4)
    assert lstm_shapes("lstm", 3, 4) == {"lstm": (7, 16)}
    # torch orders them write, keep, content, read, and gives the gates a plain sigmoid.
    order, scale = np.r_[4:8, 0:4, 12:16, 8:12], np.repeat([0.5, 1], [12, 4])
    weight = as_array(torch.cat([cell.weight_ih, cell.weight_hh], dim=1))[order].T * scale
    layers = Layers({"lstm": (weight, as_array(cell.bias_ih + cell.bias_hh)[order] * scale)}, {})
    values, hidden, state = (rng.normal(size=(5, n)).astype(np.float32) for n in (3, 4, 4))
    expected = cell(torch.tensor(values), (torch.tensor(hidden), torch.tensor(state)))
    found = layers.lstm("lstm", values, hidden, state)
    np.testing.assert_allclose(found, as_array(torch.stack(expected)), atol=1e-6)


def test_training_runs_the_agent_that_ships_and_gradients_reach_the_senders():
    scenario = load_scenario(assignments=["links.policy=all"], steps=30)
    simulator = Simulator(scenario, load_trace(scenario.world))
    layers = TorchLayers.load("icp-mappo", None, shapes_of)
    learner, steps, states = Learner(scenario.briefing(), simulator.seats, layers), [], []
    for step in simulator.run(learner):
        steps.append(step)
        states.append(learner.state[0][0])
    shipped = records("icp-mappo", "links.policy=all", steps=30)
    np.testing.assert_allclose(positions_m(steps), positions_m(shipped), atol=5e-3)

    neighbours = steps[-2].observations.neighbours[0]
    listener = (neighbours >= 0).sum(axis=1).argmax()
    (gradient,) = torch.autograd.grad(learner.corrections[listener].sum(), states[-2])
    assert set(np.flatnonzero(gradient.any(dim=1))) == {listener, *neighbours[listener]} - {-1}


def test_the_quantiser_rounds_to_a_byte_and_passes_gradients():
    sent = torch.linspace(-1, 1, 1000, requires_grad=True)
    read = as_received(sent)
    assert len(read.unique()) == 255
    assert (read - sent).abs().max() <= 0.5 / 127 + 1e-6
    assert torch.autograd.grad(read.sum(), sent)[0].eq(1).all()
