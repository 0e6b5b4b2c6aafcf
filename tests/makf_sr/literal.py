"""The paper's filters as it writes them, to test and time ours against."""

import numpy as np


class KroneckerFilter:
    """Eq. 13: a Kalman filter over the stacked columns of M, with an (L², L²) covariance."""

    def __init__(self, size, prior_variance):
        self.size = size
        self.stacked = np.zeros(size**2)
        self.covariance = prior_variance * np.eye(size**2)

    @property
    def matrix(self):
        return self.stacked.reshape(self.size, self.size, order="F")

    def update(self, phi, g, drift):
        self.covariance.flat[:: self.size**2 + 1] += drift
        identity = np.eye(self.size)
        mapping = np.kron(g, identity)
        cross = self.covariance @ mapping.T
        gain = np.linalg.solve(mapping @ cross + identity, cross.T).T
        self.stacked += gain @ (phi - mapping @ self.stacked)
        self.covariance -= gain @ cross.T


class EightFilters:
    """Multiple-model estimation: a filter for each noise variance, fused after every reward."""

    variances = (0.01, 0.1, 0.5, 1, 5, 10, 50, 100)

    def __init__(self, size, prior_variance):
        self.weights = np.zeros(size)
        self.covariance = prior_variance * np.eye(size)
        self.beliefs = np.full(8, 1 / 8)

    def update(self, phi, reward):
        identity = np.eye(len(phi))
        prior = self.covariance + 1e-7 * identity
        error = reward - phi @ self.weights
        means, covariances = [], []
        for model, variance in enumerate(self.variances):
            spread = phi @ prior @ phi + variance
            gain = prior @ phi / spread
            kept = identity - np.outer(gain, phi)
            means.append(self.weights + gain * error)
            covariances.append(kept @ prior @ kept.T + variance * np.outer(gain, gain))
            self.beliefs[model] *= np.exp(-0.5 * error**2 / spread) / np.sqrt(2 * np.pi * spread)
        self.beliefs /= self.beliefs.sum()
        self.weights = self.beliefs @ np.array(means)
        self.covariance = sum(
            belief * (covariance + np.outer(mean - self.weights, mean - self.weights))
            for belief, mean, covariance in zip(self.beliefs, means, covariances, strict=True)
        )


def transitions(count, rng, features=10, actions=5):
    """Pairs of phi and g along a random walk, by default of the paper's length, 50."""
    phis = np.zeros((count + 1, actions, features))
    phis[np.arange(count + 1), rng.integers(actions, size=count + 1)] = np.c_[
        np.ones(count + 1), rng.random((count + 1, features - 1))
    ]
    phis = phis.reshape(count + 1, -1)
    return list(zip(phis[:-1], phis[:-1] - 0.95 * phis[1:], strict=True))
