import copy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

from cosim_agents.makf_sr.features import RadialBasis
from cosim_agents.makf_sr.learner import Learner
from cosim_agents.makf_sr.presets import PRESETS
from cosim_agents.makf_sr.storage import load_learner, save_learner
from cosim_protocol.errors import CosimError


def wander(learner, rng, episodes, price=0.0):
    """A point on a line drifts outwards and pays its distance; action 1 pulls it back."""
    for _ in range(episodes):
        learner.begin_episode()
        state = rng.uniform(0, 1, 1)
        for _ in range(30):
            action = learner.explore(state, rng)
            following = np.minimum(0.5 * state if action else state + 0.1, 1)
            learner.learn(state, action, -following[0] - price * action, following, rng)
            state = following
    return learner


def line_learner(preset):
    return Learner.fresh(RadialBasis.grid((0, 0.5, 1), variance=0.1), 2, PRESETS[preset])


def test_features_are_a_constant_and_unnormalised_gaussians():
    rng = np.random.default_rng(0)
    basis = RadialBasis.around(rng.normal(size=(4, 3)), [1, 2, 3])
    states = rng.normal(size=(5, 6, 3))
    features = basis(states)
    assert_array_equal(features[..., 0], 1)
    for n, centre in enumerate(basis.centres, 1):
        gaussian = multivariate_normal(centre, [1, 2, 3])
        assert_allclose(features[..., n], gaussian.pdf(states) / gaussian.pdf(centre))


@pytest.mark.parametrize("reward", [0.08, 0.12])
def test_descent_either_narrows_or_moves_as_in_equations_15_and_16(reward):
    rng = np.random.default_rng(1)
    basis, state = RadialBasis.scattered(9, 4, 2.0, rng), rng.uniform(-1, 1, 4)
    centres, covariances = basis.centres.copy(), np.linalg.inv(basis.precisions)
    slope = 2 * (0.1 - reward) * 0.1
    for centre, covariance in zip(centres, covariances, strict=True):
        v = np.linalg.solve(covariance, state - centre)
        if reward < 0.1:
            covariance -= 100 * slope * np.outer(v, v)
        else:
            centre -= 200 * slope * v
    basis.descend(state, 0.1, reward)
    assert_allclose(basis.centres, centres)
    assert_allclose(np.linalg.inv(basis.precisions), covariances, atol=1e-12)


@pytest.mark.filterwarnings("error")
def test_features_stay_between_0_and_1_when_descent_diverges():
    rng = np.random.default_rng(2)
    basis = RadialBasis.scattered(9, 4, 2.0, rng)
    for _ in range(500):
        basis.descend(rng.normal(size=4), 50.0, 100.0)
        features = basis(rng.normal(size=4))
        assert ((features >= 0) & (features <= 1)).all()
    assert not np.isfinite(basis.centres).all()


def test_values_are_those_of_the_bellman_equation():
    """Two states; the action names the next one, and the policy is uniform."""
    rng = np.random.default_rng(3)
    rewards = np.array([[0.0, 1.0], [-2.0, 0.5]])
    learner = Learner.fresh(RadialBasis.grid((1,), variance=1e-3), 2, PRESETS["traced"])
    state = 0
    for _ in range(300):
        action = learner.explore(np.array([state]), rng)
        learner.learn(np.array([state]), action, rewards[state, action], np.array([action]), rng)
        state = action
    moves = np.tile(np.kron(np.eye(2), [0.5, 0.5]), (2, 1))
    exact = np.linalg.solve(np.eye(4) - 0.95 * moves, rewards.ravel())
    assert_allclose(learner.values(np.array([[0.0], [1.0]])).ravel(), exact, atol=1e-3)


def test_nothing_follows_the_end_of_an_episode():
    learner, state = line_learner("tuned"), np.array([0.3])
    for _ in range(20):
        learner.learn(state, 1, 7.0, None, np.random.default_rng(0))
    assert learner.values(state)[1] == pytest.approx(7, abs=1e-3)


def test_the_papers_rule_takes_any_action_but_the_greedy_one():
    rng = np.random.default_rng(4)
    learner = Learner.fresh(RadialBasis.grid((0,), variance=1), 5, PRESETS["paper"])
    learner.learn(np.zeros(1), 3, 0.01, None, rng)
    assert learner.values(np.zeros(1)).argmax() == 3
    assert {learner.explore(np.zeros(1), rng) for _ in range(200)} == {0, 1, 2, 4}


def test_a_bonus_gives_the_values_of_learning_again_at_the_new_price():
    cheap = wander(line_learner("traced"), np.random.default_rng(5), 40, price=0.1)
    dear = wander(line_learner("traced"), np.random.default_rng(5), 40, price=0.8)
    states = np.linspace(0.1, 1, 10)[:, None]
    shifted = cheap.values(states, np.array([0, -0.7]))
    assert_allclose(shifted, dear.values(states), atol=5e-3)
    assert 0 < shifted.argmax(axis=1).sum() < cheap.values(states).argmax(axis=1).sum()


@pytest.mark.parametrize("preset", PRESETS)
def test_a_loaded_learner_goes_on_as_the_saved_one_does(preset, tmp_path):
    rng = np.random.default_rng(6)
    learner = wander(line_learner(preset), rng, 2)
    save_learner(learner, tmp_path / "learner.safetensors")
    loaded = load_learner(tmp_path / "learner.safetensors")
    wander(loaded, copy.deepcopy(rng), 2)
    wander(learner, rng, 2)
    assert_array_equal(loaded.successor.matrix, learner.successor.matrix)
    assert_array_equal(loaded.reward.weights, learner.reward.weights)


def test_the_stored_sample_still_opens():
    learner = load_learner(Path(__file__).parents[1] / "samples/makf-sr/learner.safetensors")
    again = wander(line_learner("traced"), np.random.default_rng(7), 3)
    states = np.linspace(0, 1, 5)[:, None]
    assert_allclose(learner.values(states), again.values(states), atol=1e-6)


def test_a_truncated_file_is_named(tmp_path):
    path = tmp_path / "cut.safetensors"
    save_learner(line_learner("tuned"), path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(CosimError, match=r"cut\.safetensors"):
        load_learner(path)
