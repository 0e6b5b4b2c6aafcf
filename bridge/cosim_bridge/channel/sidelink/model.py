"""The sidelink channel: schedules each transmission, then decides who receives it."""

import numpy as np
from numba import njit

from cosim_bridge.channel.model import ChannelModel
from cosim_bridge.channel.packets import Fate, Packets
from cosim_bridge.channel.sidelink.propagation import Propagation, from_db
from cosim_bridge.channel.sidelink.reservations import NO_SLOT, Air
from cosim_bridge.channel.sidelink.scheduler import Scheduler
from cosim_bridge.worlds.base import Frame
from cosim_protocol.arrays import Floats, Ints
from cosim_protocol.draws import run_keys, uniform


class Sidelink(ChannelModel):
    """Its load is the channel busy ratio of the step, averaged over the vehicles."""

    def begin_step(self, step: int, frame: Frame) -> None:
        if step == 0:
            settings, fleet = self.settings.sidelink, (self.seed, self.runs, len(frame.position_m))
            self._propagation = Propagation(settings, self.sight, *fleet)
            self._scheduler = Scheduler(settings, self.step_s, *fleet)
            self._error_keys = run_keys(self.seed, self.runs, "packet error")
            self._curve_db, self._curve_error = np.array(settings.error_curve)[::-1].T.copy()
        self._propagation.advance(step, frame)
        self._scheduler.begin_step(step)
        self._vehicles_present = np.count_nonzero(frame.present)
        self._received_mw: Floats | None = None  # worked out only in a step with packets
        self.load = np.zeros(len(self.runs))

    def carry(self, packets: Packets) -> tuple[Floats, Ints]:
        settings, air = self.settings.sidelink, self._scheduler.air
        if self._received_mw is None:
            self._received_mw = self._propagation.received_mw()
        width = np.maximum(-(-packets.size_bytes // settings.subchannel_bytes), 1)
        places = self._scheduler.place(packets, width, self._received_mw)

        # The error curve read backwards: with its draw, a packet is lost below this SINR.
        chance = uniform(self._error_keys[packets.run], *packets.draw_ids())
        needed_sinr = from_db(np.interp(chance, self._curve_error, self._curve_db))
        fate = _receive(
            (packets.run, packets.sender, packets.receiver, width),
            places,
            needed_sinr,
            self._received_mw,
            air,
            settings.noise_mw,
            settings.sensing_mw,
        )
        busy = np.array([np.count_nonzero(run_mw > settings.busy_mw) for run_mw in air.heard_mw])
        self.load = busy / (air.heard_mw[0, ..., 0].size * self._vehicles_present)
        return (places[:, 0] + 1) * settings.slot_s - packets.offered_s, fate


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
