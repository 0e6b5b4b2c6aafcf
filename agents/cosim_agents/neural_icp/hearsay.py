"""What other vehicles say about the poles, passed on from vehicle to vehicle.

Raw measurements travel one hop, and only while two vehicles meet. Maps travel further, but their
errors overlap in ways that nobody can follow. So they stay out of the Bayesian filter: a vehicle
keeps them in a table of its own, and the network is shown how far that disagrees with the filter.
Two opinions merge by precision, and keep the smaller variance rather than gain from agreeing.
"""

import numpy as np

from cosim_agents.compiled import inner, kernel
from cosim_agents.kalman.joint import POLES_USED, Joint, pick, pole_state, slot_of
from cosim_protocol.arrays import Floats, Ints
from cosim_protocol.fleet import EMPTY

SLOTS = 128  # a pole's row in the table is its id modulo this
TOLD = 8  # poles in each payload, in rotation
ID, X, Y, VARIANCE = range(4)  # the columns of a table, and of what is told
ENTRY = np.dtype([("pole", "<u2"), ("ticks", "<i2", 2), ("log_variance", "i1")])
_TICK_M, _LOG_STEP, _NOBODY = 0.02, 0.1, 0xFFFF


def encode(told: Floats, origin_m: Floats) -> np.ndarray:
    """`told` (..., TOLD, 4) as entries, relative to `origin_m` (..., 2)."""
    ticks = np.rint((told[..., X : Y + 1] - origin_m[..., None, :]) / _TICK_M)
    fits = (np.abs(ticks) < 2**15).all(axis=-1) & (told[..., ID] != EMPTY)
    entries = np.empty(fits.shape, ENTRY)
    entries["pole"] = np.where(fits, told[..., ID], _NOBODY)
    entries["ticks"] = np.where(fits[..., None], ticks, 0)
    entries["log_variance"] = np.rint(np.log(told[..., VARIANCE]) / _LOG_STEP).clip(-127, 127)
    return entries


def decode(entries: np.ndarray, origin_m: Floats) -> Floats:
    told = np.empty((*entries.shape, 4))
    told[..., ID] = np.where(entries["pole"] == _NOBODY, EMPTY, entries["pole"].astype(int))
    told[..., X : Y + 1] = entries["ticks"] * _TICK_M + origin_m[..., None, :]
    told[..., VARIANCE] = np.exp(entries["log_variance"] * _LOG_STEP)
    return told


@inner
def _merge(entry: Floats, pole: float, x_m: float, y_m: float, variance: float) -> None:
    if entry[ID] != pole or entry[VARIANCE] == np.inf:
        entry[ID], entry[X], entry[Y], entry[VARIANCE] = pole, x_m, y_m, variance
        return
    gain = entry[VARIANCE] / (entry[VARIANCE] + variance)
    entry[X] += gain * (x_m - entry[X])
    entry[Y] += gain * (y_m - entry[Y])
    entry[VARIANCE] = min(entry[VARIANCE], variance)


@kernel
def tell(bank: Joint, tables: Floats, turns: Ints, told: Floats) -> None:
    """Fill `told` (F, TOLD, 4) with each vehicle's best opinion of its next poles."""
    for f in range(len(tables)):
        joint, table, count = pick(bank, f), tables[f], 0
        for slot in range(joint.counts[POLES_USED]):
            entry = table[joint.pole_ids[slot] % SLOTS]
            if entry[ID] != joint.pole_ids[slot]:
                entry[ID], entry[VARIANCE] = joint.pole_ids[slot], np.inf
        for _ in range(SLOTS):
            turns[f] = (turns[f] + 1) % SLOTS
            entry, out = table[turns[f]], told[f, count]
            slot = slot_of(joint.pole_ids, np.int64(entry[ID]))
            if slot == EMPTY and not (entry[ID] != EMPTY and entry[VARIANCE] < np.inf):
                continue
            for column in range(4):
                out[column] = entry[column]
            if slot != EMPTY:
                pole = pole_state(joint, slot)
                variance = joint.covariance[pole, pole]
                _merge(out, entry[ID], joint.mean[0, pole], joint.mean[1, pole], variance)
            count += 1
            if count == TOLD:
                break
        for rest in range(count, TOLD):
            told[f, rest, ID], told[f, rest, VARIANCE] = EMPTY, 1.0


@kernel
def listen(tables: Floats, receivers: Ints, told: Floats) -> None:
    for row, f in enumerate(receivers):
        for said in told[row]:
            if said[ID] != EMPTY:
                entry = tables[f, np.int64(said[ID]) % SLOTS]
                _merge(entry, said[ID], said[X], said[Y], said[VARIANCE])


@inner
def disagreement(joint: Joint, table: Floats, in_sight: Ints) -> tuple[float, float, float]:
    """How far the table would move the poles in sight, on average, and its mean gain."""
    sum_x = sum_y = sum_gain = 0.0
    count = 0
    for pole_id in in_sight:
        slot, entry = slot_of(joint.pole_ids, pole_id), table[pole_id % SLOTS]
        if slot == EMPTY:
            continue
        count += 1
        if entry[ID] == pole_id and entry[VARIANCE] < np.inf:
            pole = pole_state(joint, slot)
            gain = joint.covariance[pole, pole] / (joint.covariance[pole, pole] + entry[VARIANCE])
            sum_x += gain * (entry[X] - joint.mean[0, pole])
            sum_y += gain * (entry[Y] - joint.mean[1, pole])
            sum_gain += gain
    return sum_x / max(count, 1), sum_y / max(count, 1), sum_gain / max(count, 1)
