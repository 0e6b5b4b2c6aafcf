"""What other vehicles say about the poles, passed on from vehicle to vehicle.

Raw measurements travel one hop, and only while two vehicles meet. Maps travel further, but their
errors overlap in ways that nobody can follow. So they stay out of the Bayesian filter: a vehicle
keeps them in a table of its own, and the network is shown how far that disagrees with the filter.
Two opinions merge by precision, and keep the smaller variance rather than gain from agreeing.
"""

import numpy as np

from cosim_agents.compiled import inner, kernel
from cosim_agents.kalman.joint import POLES_USED, Joint, pick, pole_state, slot_of
from cosim_agents.kalman.payload import Reports
from cosim_protocol.arrays import Bools, Bytes, Floats, Ints
from cosim_protocol.fleet import EMPTY

SLOTS = 128  # a pole's row in the table is its id modulo this; one more row is scratch
TOLD = 8  # poles in each payload, in rotation
ID, X, Y, VARIANCE = range(4)  # the columns of a table
# An entry is the id (uint16), x and y from the report's origin (int16) and log variance (int8).
ENTRY_BYTES = 7
_TICK_M, _LOG_STEP, _NOBODY = 0.02, 0.1, 0xFFFF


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
def tell(
    bank: Joint, tables: Floats, turns: Ints, origin_m: Floats, payloads: Bytes, start: int
) -> None:
    """Write each vehicle's best opinion of its next poles into `payloads` (F, width)."""
    for f in range(len(tables)):
        joint, table = pick(bank, f), tables[f]
        for slot in range(joint.counts[POLES_USED]):
            entry = table[joint.pole_ids[slot] % SLOTS]
            if entry[ID] != joint.pole_ids[slot]:
                entry[ID], entry[VARIANCE] = joint.pole_ids[slot], np.inf
        tried = 0
        for first in range(start, start + TOLD * ENTRY_BYTES, ENTRY_BYTES):
            words, said = payloads[f, first : first + 6].view(np.int16), table[SLOTS]
            said[VARIANCE], words[0] = np.inf, _NOBODY
            while tried < SLOTS and not 0 < said[VARIANCE] < np.inf:
                tried, turns[f] = tried + 1, (turns[f] + 1) % SLOTS
                for column in range(4):
                    said[column] = table[turns[f], column]
                slot = slot_of(joint.pole_ids, int(said[ID]))
                if slot != EMPTY:
                    pole = pole_state(joint, slot)
                    variance = joint.covariance[pole, pole]
                    _merge(said, said[ID], joint.mean[0, pole], joint.mean[1, pole], variance)
            x = np.rint((said[X] - origin_m[f, 0]) / _TICK_M)
            y = np.rint((said[Y] - origin_m[f, 1]) / _TICK_M)
            if 0 < said[VARIANCE] < np.inf and abs(x) < 2**15 and abs(y) < 2**15:
                words[0], words[1], words[2] = np.int64(said[ID]), x, y
                log_variance = np.rint(np.log(said[VARIANCE]) / _LOG_STEP)
                payloads[f, first + 6] = np.int64(min(max(log_variance, -127), 127))


@kernel
def listen(tables: Floats, reports: Reports, used: Bools, payloads: Bytes, start: int) -> None:
    for row, f in enumerate(reports.receiver):
        if not used[row]:
            continue
        for first in range(start, start + TOLD * ENTRY_BYTES, ENTRY_BYTES):
            words = payloads[row, first : first + 6].view(np.int16)
            pole = words[0] & 0xFFFF
            if pole != _NOBODY:
                x_m = reports.origin_m[row, 0] + words[1] * _TICK_M
                y_m = reports.origin_m[row, 1] + words[2] * _TICK_M
                variance = np.exp(np.int8(payloads[row, first + 6]) * _LOG_STEP)
                _merge(tables[f, pole % SLOTS], float(pole), x_m, y_m, variance)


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
