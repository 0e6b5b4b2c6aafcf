"""What the network is shown: several opinions on where the vehicle is, and how good each looks.

Each opinion is an offset from the Bayesian estimate, along and across the vehicle's heading, in
units of the fixes' filtered deviation. So nothing depends on the origin, on the direction of the
streets, or on ids. The opinions come from the last fixes, from constant-velocity filters of several
stiffnesses, from lines through the last fixes, from the trails of other vehicles, from hearsay
about the poles and, if there is one, from the lane prior.
"""

from typing import NamedTuple

import numpy as np

from cosim_agents.compiled import inner, kernel
from cosim_agents.kalman.joint import (
    POLES_USED,
    VELOCITY,
    Joint,
    Model,
    pick,
    pole_state,
    track_state,
)
from cosim_agents.kalman.lone import OWN
from cosim_agents.neural_icp import hearsay, lines, trails
from cosim_agents.neural_icp.hearsay import disagreement
from cosim_agents.neural_icp.lines import fit_lines
from cosim_agents.neural_icp.trails import follow_trails, lay_trails
from cosim_protocol.arrays import Floats, Ints
from cosim_protocol.fleet import EMPTY

STIFFNESSES_MPS2 = (0.3, 1.0, 3.0, 8.0)
RECENT_FIXES = 10

# A row of features is the opinions along the heading, those across it, then the context.
ALONG = RECENT_FIXES + len(STIFFNESSES_MPS2) + 1 + len(lines.WINDOWS) + 1
ACROSS = RECENT_FIXES + len(STIFFNESSES_MPS2) + 1 + 2 * len(lines.WINDOWS) + trails.OPINIONS + 1
CONTEXT = 2 * len(STIFFNESSES_MPS2) + 12 + lines.CONTEXT + trails.CONTEXT + 3
FEATURES = ALONG + ACROSS + CONTEXT

_OPINION = RECENT_FIXES + len(STIFFNESSES_MPS2)  # hearsay's, in each direction; the lines' follow
_PLAIN = ALONG + ACROSS + 2 * len(STIFFNESSES_MPS2)
_LINES = np.arange(1, 1 + 2 * len(lines.WINDOWS)) + ALONG + _OPINION
PARTS = {
    "hearsay": np.r_[_OPINION, ALONG + _OPINION, _PLAIN + 5],
    "lines": np.r_[_LINES, _PLAIN + 12 : _PLAIN + 12 + lines.CONTEXT],
    "trails": np.r_[
        _LINES[-1] + 1 : ALONG + ACROSS - 1, FEATURES - 3 - trails.CONTEXT : FEATURES - 3
    ],
    "lanes": np.r_[ALONG - 1, ALONG + ACROSS - 1, FEATURES - 3 : FEATURES],
}  # the columns that each part fills; of the lines, those that place the vehicle across the road


class Memory(NamedTuple):
    """Of F vehicles. Positions in it are kept less `shift_m`, so that they move with the map."""

    age_steps: Ints  # (F,) since the first estimate; 0 starts afresh
    shift_m: Floats  # (F, 2) how far the map as a whole has moved
    poles_before: Floats  # (F, poles, 3) id, x and y of each at the last step
    heading: Floats  # (F, 2) a unit vector
    scale_m: Floats  # (F,) the unit of the opinions
    fixes: Floats  # (F, longest window, 3) x, y and precision, in a ring
    filters: Floats  # (F, stiffnesses, 7) x, y, vx, vy and the covariance's pp, pv, vv
    streets: Floats  # (F, 3) see `lines`
    trails: Floats  # (F, points, 4) see `trails`
    walkers: Floats  # (F, tracks, 7) see `trails`
    trail_counts: Floats  # (F, 3) see `trails`
    hearsay: Floats  # (F, slots, 4) see `hearsay`


def new_memory(bank: Joint) -> Memory:
    count, tracks = bank.track_ids.shape
    return Memory(
        np.zeros(count, np.int64),
        np.zeros((count, 2)),
        np.zeros((*bank.pole_ids.shape, 3)),
        np.zeros((count, 2)),
        np.ones(count),
        np.zeros((count, lines.WINDOWS[-1], 3)),
        np.zeros((count, len(STIFFNESSES_MPS2), 7)),
        np.zeros((count, 3)),
        np.zeros((count, trails.POINTS, 4)),
        np.zeros((count, tracks, 7)),
        np.zeros((count, 3)),
        np.full((count, hearsay.SLOTS + 1, 4), float(EMPTY)),
    )


def forget(memory: Memory, which: np.ndarray) -> None:
    for array in memory:
        array[which] = 0
    memory.hearsay[which] = EMPTY
    memory.poles_before[which] = EMPTY
    memory.scale_m[which] = 1


@kernel
def describe(
    bank: Joint, model: Model, step: int, memory: Memory, fix_sums: Floats, a2t_ids: Ints,
    features: Floats,
) -> None:  # fmt: skip
    """Remember this step, and fill `features` (F, FEATURES) but for the lanes' part."""
    for f in range(len(features)):
        joint, (r, n) = pick(bank, f), divmod(f, a2t_ids.shape[1])
        if joint.track_ids[OWN] == EMPTY:
            continue
        along, across = features[f, :ALONG], features[f, ALONG : ALONG + ACROSS]
        context = features[f, ALONG + ACROSS :]
        own, age, shift_m = track_state(model, OWN), memory.age_steps[f], memory.shift_m[f]
        memory.age_steps[f] += 1
        _follow_map(joint, memory.poles_before[f], shift_m)
        x, y = joint.mean[0, own] - shift_m[0], joint.mean[1, own] - shift_m[1]
        vx, vy = joint.mean[0, own + VELOCITY], joint.mean[1, own + VELOCITY]

        fixes, filters, precision = memory.fixes[f], memory.filters[f], fix_sums[f, 2]
        fix = fixes[age % len(fixes)]
        fix[0] = fix_sums[f, 0] / precision - shift_m[0] if precision > 0 else x
        fix[1] = fix_sums[f, 1] / precision - shift_m[1] if precision > 0 else y
        fix[2] = precision
        for k, stiffness in enumerate(STIFFNESSES_MPS2):
            _filter(filters[k], fix, stiffness, model.step_s, age == 0)
        deviation_m = np.sqrt(joint.covariance[own, own])
        scale_m = memory.scale_m[f] = min(np.sqrt(filters[2, 4]), deviation_m)
        turn = _steer(memory.heading[f], filters[1, 2], filters[1, 3], age, model.step_s)
        hx, hy = memory.heading[f, 0], memory.heading[f, 1]

        for k in range(min(RECENT_FIXES, age + 1)):
            old, ago_s = fixes[(age - k) % len(fixes)], k * model.step_s
            dx, dy = old[0] + vx * ago_s - x, old[1] + vy * ago_s - y
            weight = min(old[2] * scale_m**2, 0.5)
            along[k], across[k] = weight * (dx * hx + dy * hy), weight * (dy * hx - dx * hy)
        for k in range(len(filters)):
            dx, dy, place = filters[k, 0] - x, filters[k, 1] - y, RECENT_FIXES + k
            along[place], across[place] = dx * hx + dy * hy, dy * hx - dx * hy
            dx, dy = filters[k, 2] - vx, filters[k, 3] - vy
            context[2 * k], context[2 * k + 1] = dx * hx + dy * hy, dy * hx - dx * hy
        dx, dy, trust = disagreement(joint, memory.hearsay[f], a2t_ids[r, n])
        place = RECENT_FIXES + len(filters)
        along[place], across[place] = dx * hx + dy * hy, dy * hx - dx * hy

        plain = context[2 * len(filters) :]
        plain[0], plain[1] = (vx * hx + vy * hy) / 3 - 1.3, vy * hx - vx * hy
        plain[2], plain[3] = np.log(scale_m / 0.4), np.log(deviation_m / scale_m)
        plain[4], plain[5] = 4 * min(precision * scale_m**2, 1.0) - 2, 2 * trust
        plain[6], plain[7] = np.exp(-age / 5), np.exp(-age / 100)
        plain[8], plain[9] = np.log(model.step_s / 0.2), turn
        plain[10], plain[11] = np.isfinite(model.velocity_variance), model.track_states - 2

        ux, uy, off_line_m = fit_lines(
            fixes, age, x, y, vx, vy, hx, hy, model.step_s, memory.streets[f],
            along[place + 1 :], across[place + 1 :], plain[12:],
        )  # fmt: skip
        counts = memory.trail_counts[f]
        lay_trails(joint, model, step, shift_m, memory.walkers[f], memory.trails[f], counts)
        follow_trails(
            joint, model, step, x, y, ux, uy, off_line_m, memory.trails[f], counts,
            across[place + 1 + 2 * len(lines.WINDOWS) :], plain[12 + lines.CONTEXT :],
        )  # fmt: skip
        for opinion in range(ALONG + ACROSS):
            features[f, opinion] /= scale_m


@inner
def _follow_map(joint: Joint, before: Floats, shift_m: Floats) -> None:
    """Add the mean move of the poles, with most weight on those that are known best."""
    sum_x = sum_y = sum_w = 0.0
    for slot in range(joint.counts[POLES_USED]):
        pole, old = pole_state(joint, slot), before[slot]
        if old[0] == joint.pole_ids[slot]:
            w = min(joint.pole_counts[slot], 150) ** 2
            sum_x += w * (joint.mean[0, pole] - old[1])
            sum_y += w * (joint.mean[1, pole] - old[2])
            sum_w += w
        old[0], old[1], old[2] = joint.pole_ids[slot], joint.mean[0, pole], joint.mean[1, pole]
    if sum_w > 0:
        shift_m[0] += sum_x / sum_w
        shift_m[1] += sum_y / sum_w


@inner
def _filter(state: Floats, fix: Floats, stiffness: float, dt: float, fresh: bool) -> None:
    """One step of a constant-velocity Kalman filter on fixes."""
    if fresh:
        state[0], state[1], state[4], state[6] = fix[0], fix[1], 1e4, 100.0
    push = stiffness**2 * dt**2
    pp = state[4] + 2 * dt * state[5] + dt**2 * state[6] + push * dt**2 / 4
    pv = state[5] + dt * state[6] + push * dt / 2
    inverse = fix[2] / (pp * fix[2] + 1)
    for axis in range(2):
        state[axis] += dt * state[2 + axis]
        surprise = (fix[axis] - state[axis]) * inverse
        state[axis] += pp * surprise
        state[2 + axis] += pv * surprise
    state[4], state[5] = pp - pp * pp * inverse, pv - pp * pv * inverse
    state[6] += push - pv * pv * inverse


@inner
def _steer(heading: Floats, vx: float, vy: float, age: int, dt: float) -> float:
    """Turn the heading toward the velocity, hardly at all at a standstill. Returns the rate."""
    speed = np.hypot(vx, vy)
    pull = 1e3 if age < 5 else dt * max(speed - 0.8, 0.0)
    x, y = heading[0] + pull * vx + 1e-9, heading[1] + pull * vy
    length = np.hypot(x, y)
    turn = (heading[0] * y - heading[1] * x) / length
    heading[0], heading[1] = x / length, y / length
    return float(2 * turn / dt)
