"""Straight lines through the last fixes, since streets are mostly straight and often parallel."""

import numpy as np

from cosim_agents.compiled import inner
from cosim_protocol.arrays import Floats

WINDOWS = (6, 10, 16, 25, 40, 64, 100, 160)  # fixes
CONTEXT = 4 * len(WINDOWS) + 3


@inner
def fit_lines(
    fixes: Floats, age: int, x: float, y: float, vx: float, vy: float, hx: float, hy: float,
    step_s: float, streets: Floats, along: Floats, across: Floats, context: Floats,
) -> tuple[float, float, float]:  # fmt: skip
    """Opinions on the estimate (x, y) with heading (hx, hy), from each window of fixes.

    Along: a fit of distance against time. Across: the distance to the best line, and to the best
    one that is parallel or square to the streets driven so far. `streets` sums exp(4iθ) over
    those, and the weights. The context says how well each line fits.

    Returns the direction of the road by the longest line that fits, and the offset to that line.
    """
    grid = np.arctan2(streets[1], streets[0]) / 4 - np.arctan2(hy, hx)
    grid = (grid + np.pi / 4) % (np.pi / 2) - np.pi / 4  # from the heading
    road, off_road_m, speed = 0.0, 0.0, vx * hx + vy * hy
    vote = vote_weight = 0.0
    sw = sa = sc = saa = sac = scc = st = stt = sta = count = 0.0
    back = 0
    for k, window in enumerate(WINDOWS):
        while back < min(window, age + 1):
            fix = fixes[(age - back) % len(fixes)]
            dx, dy, w, t = fix[0] - x, fix[1] - y, fix[2], -back * step_s
            a, c = dx * hx + dy * hy, dy * hx - dx * hy
            sw, sa, sc, st = sw + w, sa + w * a, sc + w * c, st + w * t
            saa, sac, scc = saa + w * a * a, sac + w * a * c, scc + w * c * c
            stt, sta, count = stt + w * t * t, sta + w * t * a, count + (w > 0)
            back += 1
        if count < 3:
            continue
        a, c, t = sa / sw, sc / sw, st / sw
        aa, ac, cc = saa - sa * a, sac - sa * c, scc - sc * c
        fitted_speed = (sta - st * a) / (stt - st * t)
        along[k] = a - fitted_speed * t

        # A standing vehicle's fixes have no direction, so lean toward the heading.
        free = np.arctan2(2 * ac, aa - cc + 20 + count / 2) / 2
        across[2 * k], free_misfit = _line(free, a, c, aa, ac, cc, count)
        across[2 * k + 1], grid_misfit = _line(grid, a, c, aa, ac, cc, count)
        context[4 * k], context[4 * k + 1] = np.arcsinh(free_misfit), np.arcsinh(grid_misfit)
        context[4 * k + 2], context[4 * k + 3] = np.tanh(5 * free), fitted_speed - speed
        if free_misfit < 2 and abs(free) < 0.5:
            on_grid = grid_misfit - free_misfit < 4 / np.sqrt(2 * count)
            road, off_road_m = (grid, across[2 * k + 1]) if on_grid else (free, across[2 * k])
            vote, vote_weight = free, aa

    angle = 4 * (vote + np.arctan2(hy, hx))
    kept = np.exp(-step_s / 300)
    streets[0] = kept * streets[0] + vote_weight * np.cos(angle)
    streets[1] = kept * streets[1] + vote_weight * np.sin(angle)
    streets[2] = kept * streets[2] + vote_weight
    strength = np.hypot(streets[0], streets[1])
    context[CONTEXT - 3] = np.tanh(5 * grid)
    context[CONTEXT - 2] = np.log(1.0001 - strength / (streets[2] + 1)) / 3 + 1
    context[CONTEXT - 1] = np.log1p(strength) / 5 - 2
    cos, sin = np.cos(road), np.sin(road)
    return hx * cos - hy * sin, hy * cos + hx * sin, off_road_m


@inner
def _line(
    angle: float, a: float, c: float, aa: float, ac: float, cc: float, count: float
) -> tuple[float, float]:
    """The offset to the line at this angle through (a, c), and its χ² in standard deviations."""
    cos, sin = np.cos(angle), np.sin(angle)
    chi_squared = aa * sin * sin - 2 * ac * sin * cos + cc * cos * cos
    return c * cos - a * sin, (chi_squared - count + 2) / np.sqrt(2 * count)
