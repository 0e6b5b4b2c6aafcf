"""The two Kalman filters of MAKF-SR. L is the length of a state-action feature vector phi."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cosim_protocol.arrays import Floats

REWARD_VARIANCES = np.array([0.01, 0.1, 0.5, 1, 5, 10, 50, 100])


@dataclass
class RewardFilter:
    """Weights theta (L,) of r = theta' phi + noise, where the noise's variance is unknown.

    Eight filters, one for each candidate variance R_j, start every step from their fused
    estimate. They share u = P phi and e = r - theta' phi, so fusing them has a closed form:

        S_j = phi' u + R_j,   w_j ∝ w_j N(e; 0, S_j),   k1 = Σ w_j / S_j,   k2 = Σ w_j / S_j²
        theta += k1 e u,      P -= (k1 - e² (k2 - k1²)) u u'

    The w_j are kept as logarithms with no floor, which would discount rare large rewards.
    """

    weights: Floats
    covariance: Floats
    log_beliefs: Floats

    @classmethod
    def fresh(cls, size: int, prior_variance: float) -> Self:
        beliefs = np.full(len(REWARD_VARIANCES), 1 / len(REWARD_VARIANCES))
        return cls(np.zeros(size), prior_variance * np.eye(size), np.log(beliefs))

    def update(self, phi: Floats, reward: float, drift: float) -> float:
        """Add `drift` to P's diagonal, take in one reward, and return the error e."""
        self.covariance.flat[:: len(phi) + 1] += drift
        u = self.covariance @ phi
        error = reward - float(self.weights @ phi)
        variances = phi @ u + REWARD_VARIANCES
        self.log_beliefs -= 0.5 * (np.log(variances) + error**2 / variances)
        self.log_beliefs -= np.logaddexp.reduce(self.log_beliefs)
        beliefs = np.exp(self.log_beliefs)
        k1, k2 = beliefs @ variances**-1, beliefs @ variances**-2
        self.weights += k1 * error * u
        self.covariance -= (k1 - error**2 * (k2 - k1**2)) * _outer(u, u)
        return error


@dataclass
class SuccessorFilter:
    """The matrix M (L, L) for which M phi is the discounted sum of the features to come.

    Eq. 13 observes phi = (g' ⊗ I) vec(M) + noise, with g = phi - γ phi_next. Under isotropic
    noise its (L², L²) covariance stays C ⊗ I for ever, so C (L, L) is all that is kept:

        C += U I,   K = C z / (g' C z + 1),   M += (phi - M g) K',   C -= K g' C

    With z = g this is exactly Eq. 13's filter. With an eligibility trace for z it is recursive
    least-squares TD(λ), which random transitions do not bias; C is then not symmetric.
    """

    matrix: Floats
    covariance: Floats

    @classmethod
    def fresh(cls, size: int, prior_variance: float) -> Self:
        return cls(np.zeros((size, size)), prior_variance * np.eye(size))

    def update(self, phi: Floats, g: Floats, z: Floats, drift: float) -> None:
        """Take in one transition; `drift` is U."""
        self.covariance.flat[:: len(phi) + 1] += drift
        gain = self.covariance @ z
        gain /= g @ gain + 1
        self.matrix += _outer(phi - self.matrix @ g, gain)
        self.covariance -= _outer(gain, g @ self.covariance)


def _outer(column: Floats, row: Floats) -> Floats:
    # As a matrix product this goes through BLAS, and takes half the time of np.outer.
    product: Floats = np.dot(column[:, None], row[None])
    return product
