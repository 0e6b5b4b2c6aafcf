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
    """In the order in which their senders serve them."""

    run: Ints
    sender: Ints
    first_slot: Ints  # the earliest that it can take
    width: Ints  # in subchannels
    chance: Floats  # uniform draws (T, 3): whether to keep, which resource, for how long


class Rules(NamedTuple):
    window_slots: int
    sensing_mw: float
    keep_probability: float


@njit(cache=True)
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
) -> Ints:
    """Put the transmissions on the air `now`; return their slots and first subchannels, (T, 2).

    A `starting` run has no step before. Its senders sense each other's picks instead, as if they
    had been switched on one by one, so that it does not open with a burst of collisions.
    """
    runs, senders, first_slots, widths, chance = transmissions
    _, slots, subchannels, vehicles = now.heard_mw.shape
    places = np.full((len(runs), 2), NO_SLOT)
    sensed_mw = np.empty(slots * subchannels)
    for t in range(len(runs)):
        run, sender, width = runs[t], senders[t], widths[t]
        if sent[run, sender] == slots:
            continue
        held = reservations[run, sender, sent[run, sender]]
        ended = held["uses_left"] == 0
        if (
            held["next_step"] != step
            or held["width"] < width
            or held["slot"] < first_slots[t]
            or now.sending[run, held["slot"], sender]
            or (ended and chance[t, 0] >= rules.keep_probability)
        ):
            air = now if starting[run] else before
            pick = _select(
                air, now, run, sender, first_slots[t], width, rules, chance[t, 1], sensed_mw
            )
            if pick == NO_SLOT:
                continue
            held["slot"], held["width"] = pick // (subchannels // width), width
            held["subchannel"] = pick % (subchannels // width) * width
            ended = True
        if ended:
            shortest = 1 if starting[run] else SHORTEST_STEPS
            held["uses_left"] = shortest + int(chance[t, 2] * (LONGEST_STEPS + 1 - shortest))
        held["uses_left"] -= 1
        held["next_step"] = step + 1
        sent[run, sender] += 1

        slot, lowest = held["slot"], held["subchannel"]
        places[t, 0], places[t, 1] = slot, lowest
        now.sending[run, slot, sender] = True
        share = 1 / width
        for subchannel in range(lowest, lowest + width):
            heard_mw, added_mw = now.heard_mw[run, slot, subchannel], received_mw[run, sender]
            for vehicle in range(vehicles):
                heard_mw[vehicle] += added_mw[vehicle] * share
            heard_mw[sender] = np.inf
    return places


@njit(cache=True)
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
    for slot in range(first_slot, slots):
        for place in range(per_slot):
            power_mw = np.inf
            if not now.sending[run, slot, sender]:
                power_mw = 0.0
                for subchannel in range(place * width, (place + 1) * width):
                    power_mw += air.heard_mw[run, slot, subchannel, sender] / width
                if air.sending[run, slot, sender]:
                    power_mw = DEAF_MW
                usable += 1
                free += power_mw <= rules.sensing_mw
            sensed_mw[count] = power_mw
            count += 1
        if (slot + 1 - first_slot) % rules.window_slots == 0 and free >= CANDIDATE_SHARE * count:
            break

    threshold_mw = rules.sensing_mw
    while free < CANDIDATE_SHARE * usable:
        threshold_mw *= 2
        free = 0
        for candidate in range(count):
            free += sensed_mw[candidate] <= threshold_mw
    skipped = int(chance * free)
    for candidate in range(count):
        if sensed_mw[candidate] <= threshold_mw:
            if skipped == 0:
                return first_slot * per_slot + candidate
            skipped -= 1
    return NO_SLOT
