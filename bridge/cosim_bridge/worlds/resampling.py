"""From vehicles' samples, taken at any times, to evenly spaced frames."""

import numpy as np

from cosim_protocol.arrays import Bools, Floats

LONGEST_GAP = 2.5  # in a vehicle's usual intervals: one lost sample is bridged, two are not
X, Y, YAW, VX, VY, LENGTH, WIDTH = range(7)


def on_clock(time_s: Floats) -> Floats:
    """Times to the microsecond, which is what a Unix timestamp keeps in a float."""
    return np.round(time_s, 6)


def resample(time_s: Floats, states: Floats, grid_s: Floats, derive_velocity: bool) -> Floats:
    """One vehicle's states (samples, 7) at the grid's times, NaN where it is absent.

    Samples that lie on the grid keep every bit. A sample of NaN marks an absence.
    """
    interval_s = np.diff(time_s)
    present = np.isfinite(states[:, X])
    joined = present[:-1] & present[1:]
    if joined.any():
        joined &= interval_s <= LONGEST_GAP * np.median(interval_s[joined])
    change = np.diff(states, axis=0)
    if derive_velocity:
        states = states.copy()
        states[:, VX : VY + 1] = _central_difference(change[:, : Y + 1], interval_s, joined)
        states[~present] = np.nan
        change = np.diff(states, axis=0)
    change[:, YAW] = (change[:, YAW] + 180) % 360 - 180

    before = np.searchsorted(time_s, grid_s, side="right") - 1
    exact = time_s[before] == grid_s
    between = ~exact & np.append(joined, False)[before]
    frames = np.where(exact[:, None], states[before], np.nan)
    start = before[between]
    share = (grid_s[between] - time_s[start]) / interval_s[start]
    frames[between] = states[start] + share[:, None] * change[start]
    return frames


def _central_difference(change_m: Floats, interval_s: Floats, joined: Bools) -> Floats:
    """Velocity from the samples on either side: one-sided at a gap, zero for a lone sample."""
    moves = np.pad(np.column_stack([change_m, interval_s]), ((1, 1), (0, 0)))
    moves[1:-1][~joined] = 0
    both = moves[:-1] + moves[1:]
    velocity_mps: Floats = both[:, :2] / np.maximum(both[:, 2:], 1e-9)
    return velocity_mps
