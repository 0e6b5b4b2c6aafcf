"""Queues each vehicle's packets for its reservations, and remembers what is on the air."""

from collections.abc import Sequence

import numpy as np

from cosim_bridge.channel.packets import Packets
from cosim_bridge.channel.sidelink.reservations import (
    RESERVATION,
    Air,
    Rules,
    Transmissions,
    schedule,
)
from cosim_bridge.channel.sidelink.settings import SidelinkSettings
from cosim_protocol.arrays import Floats, Ints
from cosim_protocol.draws import run_keys, uniform


class Scheduler:
    """Call `begin_step` in every step, then `place` for each lot of packets."""

    def __init__(
        self, settings: SidelinkSettings, step_s: float, seed: int, runs: Sequence[int], count: int
    ) -> None:
        self._slot_s = settings.slot_s
        self._queue_keys = run_keys(seed, runs, "queue")
        self._resource_keys = run_keys(seed, runs, "resource")
        window_slots = max(self._whole_slots(settings.window_s), 1)
        self._rules = Rules(window_slots, settings.sensing_mw, settings.keep_probability)
        slots = self._whole_slots(step_s)
        self.air, self._air_before = (
            Air(
                np.zeros((len(runs), slots, settings.subchannels, count)),
                np.zeros((len(runs), slots, count), np.bool_),
            )
            for _ in range(2)
        )
        self._reservations = np.zeros((len(runs), count, slots), RESERVATION)
        self._sent = np.zeros((len(runs), count), np.int64)
        self._starting = np.ones(len(runs), np.bool_)  # nothing was sent before this step

    def begin_step(self, step: int) -> None:
        self._step = step
        self._air_before, self.air = self.air, self._air_before
        if self.air.sending.any():
            for array in self.air:
                array.fill(0)
        self._starting &= ~self._sent.any(axis=1)
        self._sent.fill(0)

    def place(self, packets: Packets, width: Ints, received_mw: Floats) -> Ints:
        """Put them on the air; return each row's slot and first subchannel, (rows, 2)."""
        rows, chance = self._queued(packets)
        first_slot = np.ceil(packets.offered_s[rows] / self._slot_s - 1e-6).astype(np.int64)
        places = np.empty((len(packets), 2), np.int64)
        schedule(
            self._step,
            Transmissions(rows, packets.run, packets.sender, width, first_slot, chance),
            self._rules,
            self._reservations,
            self._sent,
            received_mw,
            self._air_before,
            self.air,
            self._starting,
            places,
        )
        if len(rows) < len(packets):  # a broadcast's other rows share the places of its paid ones
            opening = rows[packets.packet[rows] == 0]
            paid_row = np.empty_like(self._sent)
            paid_row[packets.run[opening], packets.sender[opening]] = opening
            copies = np.flatnonzero(~packets.paid)
            originals = paid_row[packets.run[copies], packets.sender[copies]]
            places[copies] = places.take(originals + packets.packet[copies], axis=0)
        return places

    def _queued(self, packets: Packets) -> tuple[Ints, Floats]:
        """The paid rows in the order in which they are served, and a draw for each."""
        rows = np.flatnonzero(packets.paid)
        run, sender, packet = packets.run[rows], packets.sender[rows], packets.packet[rows]
        phase = packets[:1].draw_ids()[0]
        # A broadcast's draws must not depend on who listens.
        message = sender << 16 | np.where(packets.broadcast[rows], sender, packets.receiver[rows])
        # Messages queue in a random order, so that no receiver is always served last.
        turn = (uniform(self._queue_keys[run], phase, message) * 2**32).astype(np.int64)
        order = np.argsort(run << 45 | turn << 13 | packet)
        return rows[order], uniform(self._resource_keys[run], phase, message << 16 | packet)[order]

    def _whole_slots(self, time_s: float) -> int:
        return int(round(time_s / self._slot_s, 6))
