"""Kalman's equations for one scalar measurement z = h x + noise of variance r, with a sparse h.

    u = P h'    s = h u + r    x += u (z - h x) / s    P -= u u' / s

The last step is the costly one. Its factors u / sqrt(s) wait in `gains`, and many are then taken
from P in one pass over memory.
"""

import numpy as np

from cosim_agents.compiled import inner
from cosim_agents.kalman.joint import MAX_PENDING, PENDING, POLES_USED, Joint, pole_state


@inner
def states_used(joint: Joint) -> int:
    return pole_state(joint, joint.counts[POLES_USED])


@inner
def project(joint: Joint, terms: int) -> float:
    """With z in `residual` and h in `terms` and `weights`: leave z - h x, and return h P h'."""
    size, pending = states_used(joint), joint.counts[PENDING]
    u = joint.gains[pending]
    for d in range(len(u)):
        u[d] = 0
    for term in range(terms):
        state, weight = joint.terms[term], joint.weights[term]
        row = joint.covariance[state]
        for d in range(size):
            u[d] += weight * row[d]
        for c in range(len(joint.residual)):
            joint.residual[c] -= weight * joint.mean[c, state]
    for earlier in range(pending):
        gain, overlap = joint.gains[earlier], 0.0
        for term in range(terms):
            overlap += joint.weights[term] * gain[joint.terms[term]]
        for d in range(size):
            u[d] -= overlap * gain[d]
    variance = 0.0
    for term in range(terms):
        variance += joint.weights[term] * u[joint.terms[term]]
    return variance


@inner
def correct(joint: Joint, innovation_variance: float) -> None:
    """Fuse the measurement that was just projected; the argument is s."""
    size, scale = states_used(joint), 1 / np.sqrt(innovation_variance)
    gain = joint.gains[joint.counts[PENDING]]
    for d in range(size):
        gain[d] *= scale
    for c in range(len(joint.residual)):
        mean, push = joint.mean[c], joint.residual[c] * scale
        for d in range(size):
            mean[d] += push * gain[d]
    joint.counts[PENDING] += 1
    if joint.counts[PENDING] == MAX_PENDING:
        settle(joint)


@inner
def settle(joint: Joint) -> None:
    """Take the pending gains from the covariance, four at a time, in its lower triangle."""
    size, pending, gains = states_used(joint), joint.counts[PENDING], joint.gains
    for spare in range(pending, (pending + 3) // 4 * 4):
        for d in range(size):
            gains[spare, d] = 0
    for first in range(0, pending, 4):
        a, b, c, e = gains[first], gains[first + 1], gains[first + 2], gains[first + 3]
        for i in range(size):
            row, ai, bi, ci, ei = joint.covariance[i], a[i], b[i], c[i], e[i]
            for d in range(min((i + 16) & ~15, size)):  # whole vectors run fastest
                row[d] = row[d] - ai * a[d] - bi * b[d] - ci * c[d] - ei * e[d]
    for i in range(size):
        for d in range(i):
            joint.covariance[d, i] = joint.covariance[i, d]
    joint.counts[PENDING] = 0


@inner
def transform(joint: Joint, state: int, kept: float, source: int, added: float) -> None:
    """x[state] = kept x[state] + added x[source], in the means, gains and covariance."""
    covariance = joint.covariance
    for rows, count in ((joint.mean, len(joint.mean)), (joint.gains, joint.counts[PENDING])):
        for row in range(count):
            rows[row, state] = kept * rows[row, state] + added * rows[row, source]
    own, other = covariance[state], covariance[source]
    variance = kept**2 * own[state] + 2 * kept * added * own[source] + added**2 * other[source]
    for d in range(states_used(joint)):
        own[d] = covariance[d, state] = kept * own[d] + added * other[d]
    own[state] = variance


@inner
def restart(joint: Joint, state: int, variance: float) -> None:
    """Forget a state, which marginalises it, and give its place a mean of zero."""
    transform(joint, state, 0.0, state, 0.0)
    joint.covariance[state, state] = variance


@inner
def variance_of(joint: Joint, state: int) -> float:
    variance: float = joint.covariance[state, state]
    for earlier in range(joint.counts[PENDING]):
        variance -= joint.gains[earlier, state] ** 2
    return variance
