import numpy as np
import pytest
from numpy.testing import assert_allclose

from cosim_agents.makf_sr.filters import RewardFilter, SuccessorFilter
from tests.makf_sr.literal import EightFilters, KroneckerFilter, transitions

EXACT = {"atol": 1e-9, "rtol": 0}


@pytest.mark.parametrize(
    ("features", "steps", "drift"), [(10, 25, 0.01), (3, 500, 0.01), (3, 500, 0.0)]
)
def test_the_small_successor_filter_is_the_kronecker_filter(features, steps, drift):
    size = 5 * features
    small, literal = SuccessorFilter.fresh(size, 10), KroneckerFilter(size, 10)
    for phi, g in transitions(steps, np.random.default_rng(0), features):
        small.update(phi, g, g, drift)
        literal.update(phi, g, drift)
        assert_allclose(small.matrix, literal.matrix, **EXACT)
    assert np.abs(small.matrix).max() > 0.1
    assert_allclose(np.kron(small.covariance, np.eye(size)), literal.covariance, **EXACT)


@pytest.mark.parametrize(("noise", "likeliest"), [(0.1, 0.01), (1, 1), (10, 100)])
def test_the_reward_filter_is_eight_explicit_filters(noise, likeliest):
    rng = np.random.default_rng(1)
    truth = rng.normal(size=50)
    fused, literal = RewardFilter.fresh(50, 10), EightFilters(50, 10)
    for phi, _ in transitions(300, rng):
        reward = truth @ phi + noise * rng.normal()
        fused.update(phi, reward, 1e-7)
        literal.update(phi, reward)
        assert_allclose(fused.weights, literal.weights, **EXACT)
        assert_allclose(fused.covariance, literal.covariance, **EXACT)
        assert_allclose(np.exp(fused.log_beliefs), literal.beliefs, **EXACT)
    assert literal.variances[fused.log_beliefs.argmax()] == likeliest


def test_a_reward_far_beyond_every_model_leaves_the_filter_finite():
    fused = RewardFilter.fresh(2, 10)
    for reward in [0.0] * 500 + [1e4, 0.0]:
        fused.update(np.array([1.0, 0.5]), reward, 1e-7)
    assert np.isfinite(fused.weights).all()
    assert np.exp(fused.log_beliefs).sum() == pytest.approx(1)


def test_the_traced_gain_is_least_squares_td():
    traced = SuccessorFilter.fresh(15, 100)
    z, left, right = np.zeros(15), np.eye(15) / 100, np.zeros((15, 15))
    for phi, g in transitions(300, np.random.default_rng(2), features=3):
        z = 0.9 * 0.95 * z + phi
        traced.update(phi, g, z, 0)
        left += np.outer(z, g)
        right += np.outer(z, phi)
    assert_allclose(traced.matrix, np.linalg.solve(left, right).T, atol=1e-8)
