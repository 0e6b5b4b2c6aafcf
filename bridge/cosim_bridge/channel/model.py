"""What a channel model must do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from cosim_bridge.channel.packets import Packets
from cosim_bridge.channel.settings import ChannelSettings
from cosim_bridge.sight import Sight
from cosim_bridge.worlds.base import Frame
from cosim_protocol.arrays import Floats, Ints


class ChannelModel(ABC):
    """Decides when each packet arrives, or why it does not. It never sees a payload."""

    def __init__(
        self, settings: ChannelSettings, sight: Sight, step_s: float, seed: int, runs: Sequence[int]
    ) -> None:
        self.settings = settings
        self.sight = sight
        self.step_s = step_s
        self.seed = seed
        self.runs = runs
        self.load: Floats = np.zeros(len(runs))  # how busy the present step is so far, 0 to 1

    @abstractmethod
    def begin_step(self, step: int, frame: Frame) -> None:
        """Called in every step, before `carry`."""

    @abstractmethod
    def carry(self, packets: Packets) -> tuple[Floats, Ints]:
        """The latency in seconds and the `Fate` of each row, of which there is at least one."""
