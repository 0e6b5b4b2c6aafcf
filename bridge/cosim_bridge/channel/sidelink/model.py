"""The sidelink channel: schedules each transmission, then decides who receives it."""

from functools import cached_property

import numpy as np
from numba import njit

from cosim_bridge.channel.model import ChannelModel
from cosim_bridge.channel.packets import Fate, Packets
from cosim_bridge.channel.sidelink.propagation import Propagation, milliwatts
from cosim_bridge.channel.sidelink.scheduling import (
    NO_SLOT,
    RESERVATION,
    Air,
    Rules,
    Transmissions,
    schedule,
)
from cosim_bridge.worlds.base import Frame
from cosim_protocol.arrays import Floats, Ints
from cosim_protocol.draws import run_keys, uniform

THERMAL_NOISE_DBM_PER_HZ = -174


class Sidelink(ChannelModel):
    """Its load is the channel busy ratio of the step, averaged over the vehicles."""

    def begin_step(self, step: int, frame: Frame) -> None:
        if step == 0:
            self._switch_on(len(frame.position_m))
        self._step, self._vehicles_present = step, frame.present.sum()
        self._propagation.advance(step, frame)
        self._received_mw: Floats | None = None
        self._before, self._now = self._now, self._before
        if self._sent_before:
            for array in self._now:
                array.fill(0)
        self._sent_before = self._sent.any()
        self._starting &= ~self._sent.any(axis=1)
        self._sent.fill(0)
        self.load = np.zeros(len(self.runs))

    def carry(self, packets: Packets) -> tuple[Floats, Ints]:
        settings = self.settings.sidelink
        if self._received_mw is None:
            self._received_mw = self._propagation.received_mw()
        width = np.maximum(-(-packets.size_bytes // settings.subchannel_bytes), 1)
        places = self._schedule(packets, width, self._received_mw)
        chance = uniform(self._error_keys[packets.run], *packets.draw_ids())
        fate = _receive(
            (packets.run, packets.sender, packets.receiver, width),
            places,
            self._needed_sinr(chance),
            self._received_mw,
            self._now,
            self._noise_mw,
            self._rules.sensing_mw,
        )
        heard_mw, busy_mw = self._now.heard_mw, 10 ** (settings.busy_dbm / 10)
        busy = [np.count_nonzero(run_mw > busy_mw) for run_mw in heard_mw]
        self.load = np.array(busy) / (heard_mw[0, ..., 0].size * self._vehicles_present)
        return (places[:, 0] + 1) * settings.slot_s - packets.offered_s, fate

    def _switch_on(self, vehicles: int) -> None:
        settings, runs = self.settings.sidelink, len(self.runs)
        self._propagation = Propagation(settings, self.sight, self.seed, self.runs, vehicles)
        self._order_keys, self._resource_keys, self._error_keys = (
            run_keys(self.seed, self.runs, name) for name in ("queue", "resource", "packet error")
        )
        self._rules = Rules(
            window_slots=max(int(round(settings.window_s / settings.slot_s, 6)), 1),
            sensing_mw=float(milliwatts(settings.sensing_dbm)),
            keep_probability=settings.keep_probability,
        )
        density_mw = milliwatts(THERMAL_NOISE_DBM_PER_HZ + settings.noise_figure_db)
        self._noise_mw = float(density_mw * settings.subchannel_hz)
        slots = int(round(self.step_s / settings.slot_s, 6))
        self._before, self._now = (
            Air(
                np.zeros((runs, slots, settings.subchannels, vehicles)),
                np.zeros((runs, slots, vehicles), np.bool_),
            )
            for _ in range(2)
        )
        self._reservations = np.zeros((runs, vehicles, slots), RESERVATION)
        self._sent = np.zeros((runs, vehicles), np.int64)
        self._sent_before = np.False_
        self._starting = np.ones(runs, np.bool_)

    def _schedule(self, packets: Packets, width: Ints, received_mw: Floats) -> Ints:
        """The slot and first subchannel of each row, (rows, 2)."""
        rows = np.flatnonzero(packets.paid)
        run, sender, packet = packets.run[rows], packets.sender[rows], packets.packet[rows]
        phase = packets[:1].draw_ids()[0]
        # A broadcast's draws must not depend on who listens.
        message = sender << 16 | np.where(packets.broadcast[rows], sender, packets.receiver[rows])
        # Messages queue in a random order, so that no receiver is always served last.
        turn = (uniform(self._order_keys[run], phase, message) * 2**32).astype(np.int64)
        order = np.argsort(run << 45 | turn << 13 | packet)
        rows, run, ids = rows[order], run[order], (message << 16 | packet)[order]
        transmissions = Transmissions(
            run,
            sender[order],
            np.ceil(packets.offered_s[rows] / self.settings.sidelink.slot_s - 1e-6).astype(
                np.int64
            ),
            width[rows],
            uniform(self._resource_keys[run], phase, ids),
        )
        places = np.empty((len(packets), 2), np.int64)
        places[rows] = schedule(
            self._step,
            transmissions,
            self._rules,
            self._reservations,
            self._sent,
            received_mw,
            self._before,
            self._now,
            self._starting,
        )
        if len(rows) < len(packets):
            opening = rows[packets.packet[rows] == 0]
            paid_row = np.empty_like(self._sent)
            paid_row[packets.run[opening], packets.sender[opening]] = opening
            copies = np.flatnonzero(~packets.paid)
            originals = paid_row[packets.run[copies], packets.sender[copies]]
            places[copies] = places[originals + packets.packet[copies]]
        return places

    def _needed_sinr(self, chance: Floats) -> Floats:
        """The error curve read backwards: with this draw, a packet is lost below that ratio."""
        sinr_db, error = self._reversed_curve
        return milliwatts(np.interp(chance, error, sinr_db))

    @cached_property
    def _reversed_curve(self) -> Floats:
        return np.array(self.settings.sidelink.error_curve, float)[::-1].T.copy()


@njit(cache=True)
def _receive(
    links: tuple[Ints, Ints, Ints, Ints],
    places: Ints,
    needed_sinr: Floats,
    received_mw: Floats,
    air: Air,
    noise_mw: float,
    sensing_mw: float,
) -> Ints:
    """Each row's `Fate`: the first of the causes that would alone have lost it."""
    runs, senders, receivers, widths = links
    fate = np.empty(len(runs), np.int64)
    for row in range(len(runs)):
        run, receiver, width = runs[row], receivers[row], widths[row]
        slot, lowest = places[row, 0], places[row, 1]
        signal_mw = received_mw[run, senders[row], receiver]
        bearable_mw = signal_mw / needed_sinr[row] - width * noise_mw
        if slot == NO_SLOT:
            fate[row] = Fate.QUEUE_DROP.value
        elif air.sending[run, slot, receiver]:
            fate[row] = Fate.HALF_DUPLEX.value
        elif signal_mw < sensing_mw:
            fate[row] = Fate.BELOW_SENSING.value
        elif bearable_mw < 0:
            fate[row] = Fate.NOISE.value
        else:
            interference_mw = -signal_mw
            for subchannel in range(lowest, lowest + width):
                interference_mw += air.heard_mw[run, slot, subchannel, receiver]
            lost = interference_mw > bearable_mw
            fate[row] = Fate.COLLISION.value if lost else Fate.DELIVERED.value
    return fate
