"""The paper's two channels (Section V-B): each packet takes a fixed time, and links don't queue."""

import numpy as np

from cosim_bridge.channel.model import ChannelModel
from cosim_bridge.channel.packets import Fate, Packets
from cosim_bridge.worlds.base import Frame
from cosim_protocol.arrays import Floats, Ints


class Direct(ChannelModel):
    """Vehicle to vehicle."""

    packet_s = 0.001

    def begin_step(self, step: int, frame: Frame) -> None:
        self.load = np.zeros(len(self.runs))

    def carry(self, packets: Packets) -> tuple[Floats, Ints]:
        sent = np.bincount(packets.run, packets.paid, minlength=len(self.runs))
        self.load = np.minimum(self.load + sent * self.packet_s / self.step_s, 1)
        latency_s = np.multiply(packets.packet + 1, self.packet_s, dtype=np.float64)
        return latency_s, np.full(len(packets), Fate.DELIVERED)


class ThroughNetwork(Direct):
    """Vehicle to network to vehicle."""

    packet_s = 0.004
