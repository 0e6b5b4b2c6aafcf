"""Semi-persistent scheduling: which slot and subchannels each transmission takes.

A reservation repeats in every step. A vehicle's k-th packet of a step uses its k-th reservation.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cosim_protocol.arrays import Bools, Floats, Ints

NO_SLOT = -1
CANDIDATE_SHARE = 0.2
SHORTEST_STEPS, LONGEST_STEPS = 5, 15
DEAF_MW = 1e-3  # a slot in which a vehicle sent, and so sensed nothing, counts as very busy

RESERVATION = np.dtype(
    [(name, np.int32) for name in ("slot", "subchannel", "width", "uses_left", "next_step")],
    align=True,
)


class Air(NamedTuple):
    """What is sent during one step of S slots with C subchannels."""

    heard_mw: Floats  # (R, S, C, N) by each vehicle, from all senders together
    sending: Bools  # (R, S, N)


class Transmissions(NamedTuple):
    """T of the rows of a table of packets."""

    row: Ints  # (T,) in the order in which their senders serve them
    run: Ints  # of every row
    sender: Ints  # likewise
    width: Ints  # likewise, in subchannels
    first_slot: Ints  # (T,) the earliest that it can take
    chance: Floats  # (T,) a uniform draw, whose digits decide all that is random


class Rules(NamedTuple):
    window_slots: int
    sensing_mw: float
    keep_probability: float


@njit(cache=True, error_model="numpy")
def schedule(
    step: int,
    transmissions: Transmissions,
    rules: Rules,
    reservations: NDArray[np.void],  # (R, N, S)
    sent: Ints,  # (R, N) so far in this step
    received_mw: Floats,  # (R, N, N)
    before: Air,
    now: Air,
    starting: Bools,  # (R,)
    places: Ints,  # (rows, 2)
) -> None:
    """Put the transmissions on the air `now`, and their slots and first subchannels in `places`.

    A `starting` run has no step before. Its senders sense each other's picks instead, as if they
    had been switched on one by one, so that it does not open with a burst of collisions.
    """
    rows, runs, senders, widths, first_slots, chance = transmissions
    heard_mw, sending = now
    _, slots, subchannels, vehicles = heard_mw.shape
    sensed_mw = np.empty(slots * subchannels)
    for t, row in enumerate(rows):
        run, sender, width = runs[row], senders[row], widths[row]
        places[row, 0] = places[row, 1] = NO_SLOT
        if sent[run, sender] == slots:
            continue
        held = reservations[run, sender, sent[run, sender]]
        ended = held["uses_left"] == 0
        keeping, picking, lasting = (
            chance[t],
            _fraction(chance[t] * 2**16),
            _fraction(chance[t] * 2**36),
        )
        if (
            held["next_step"] != step
            or held["width"] < width
            or held["slot"] < first_slots[t]
            or sending[run, held["slot"], sender]
            or (ended and keeping >= rules.keep_probability)
        ):
            air = now if starting[run] else before
            pick = _select(air, now, run, sender, first_slots[t], width, rules, picking, sensed_mw)
            if pick == NO_SLOT:
                continue
            held["slot"], held["width"] = pick // (subchannels // width), width
            held["subchannel"] = pick % (subchannels // width) * width
            ended = True
        if ended:
            shortest = 1 if starting[run] else SHORTEST_STEPS
            held["uses_left"] = shortest + int(lasting * (LONGEST_STEPS + 1 - shortest))
        held["uses_left"] -= 1
        held["next_step"] = step + 1
        sent[run, sender] += 1

        slot, lowest = held["slot"], held["subchannel"]
        places[row, 0], places[row, 1] = slot, lowest
        sending[run, slot, sender] = True
        share = 1 / width
        for subchannel in range(lowest, lowest + width):
            for other in range(vehicles):
                heard_mw[run, slot, subchannel, other] += received_mw[run, sender, other] * share
            heard_mw[run, slot, subchannel, sender] = np.inf


@njit(cache=True, inline="always")
def _fraction(number: float) -> float:
    return number - int(number)


@njit(cache=True, error_model="numpy")
def _select(
    air: Air,
    now: Air,
    run: int,
    sender: int,
    first_slot: int,
    width: int,
    rules: Rules,
    chance: float,
    sensed_mw: Floats,
) -> int:
    """A free resource, numbered slot by slot, from the shortest window of which a fifth is free.

    If not even the rest of the step has that many, the threshold rises in steps of 3 dB.
    """
    _, slots, subchannels, _ = air.heard_mw.shape
    per_slot = subchannels // width
    count = usable = free = 0
    threshold_mw, window_end = rules.sensing_mw, first_slot + rules.window_slots
    for slot in range(first_slot, slots):
        for place in range(per_slot):
            power_mw = np.inf
            if not now.sending[run, slot, sender]:
                power_mw = 0.0
                if air.sending[run, slot, sender]:
                    power_mw = DEAF_MW
                else:
                    for subchannel in range(place * width, (place + 1) * width):
                        power_mw += air.heard_mw[run, slot, subchannel, sender]
                usable += 1
                free += power_mw <= threshold_mw
            sensed_mw[count] = power_mw
            count += 1
        if slot + 1 == window_end:
            if free >= CANDIDATE_SHARE * count:
                break
            window_end += rules.window_slots

    while free < CANDIDATE_SHARE * usable:
        threshold_mw *= 2
        free = 0
        for candidate in range(count):
            free += sensed_mw[candidate] <= threshold_mw
    skipped = int(chance * free)
    for candidate in range(count):
        if sensed_mw[candidate] <= threshold_mw:
            if skipped == 0:
                return int(first_slot * per_slot + candidate)
            skipped -= 1
    return NO_SLOT
