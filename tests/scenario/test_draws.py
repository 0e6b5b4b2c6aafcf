import numpy as np
from scipy import stats

from cosim_protocol.draws import normal_pairs, run_keys, uniform

KEYS = run_keys(0, range(3), "test")[:, None, None]
STEPS, IDS = np.arange(400)[:, None], np.arange(100)


def test_draws_have_their_distributions():
    assert stats.kstest(uniform(KEYS, STEPS, IDS).ravel(), "uniform").pvalue > 0.01
    assert stats.kstest(normal_pairs(KEYS, STEPS, IDS).ravel(), "norm").pvalue > 0.01


def test_neighbouring_keys_and_ids_are_uncorrelated():
    draws = normal_pairs(KEYS, STEPS, IDS)
    for axis in range(4):
        assert abs(np.mean(draws * np.roll(draws, 1, axis))) < 0.01


def test_a_draw_does_not_depend_on_the_others():
    assert uniform(KEYS, STEPS, IDS)[2, 7, 9] == uniform(run_keys(0, [2], "test"), 7, 9)
