"""Splits messages into packets and has a channel model carry them."""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cosim_bridge.channel.model import ChannelModel
from cosim_bridge.channel.packets import Fate, Packets
from cosim_bridge.channel.settings import MODELS, ChannelSettings
from cosim_bridge.sight import Sight
from cosim_bridge.worlds.base import Frame
from cosim_protocol.arrays import Bools, Columns, Floats, Ints
from cosim_protocol.draws import run_keys, uniform


@dataclass
class Messages(Columns):
    run: Ints
    sender: Ints
    receiver: Ints
    size_bytes: Ints
    broadcast: Bools
    offered_s: Floats  # after the beginning of the step


class Radio:
    def __init__(
        self, settings: ChannelSettings, sight: Sight, step_s: float, seed: int, runs: Sequence[int]
    ) -> None:
        self._settings = settings
        self._loss_keys = run_keys(seed, runs, "packet loss")
        model = pkgutil.resolve_name(MODELS[settings.model])
        self.model: ChannelModel = model(settings, sight, step_s, seed, runs)

    def begin_step(self, step: int, frame: Frame) -> None:
        self._step, self._place_m = step, frame.position_m @ (1, 1j)
        self.model.begin_step(step, frame)

    def send(self, messages: Messages, round_index: int, request: bool) -> tuple[Packets, Floats]:
        """The packets with their fates, and each message's latency: NaN if a packet was lost."""
        if not len(messages):
            return Packets.empty(), np.empty(0)
        packets = self._split(messages, round_index, request)
        latency_s, packets.fate = self.model.carry(packets)
        if self._settings.loss:
            lost = uniform(self._loss_keys[packets.run], *packets.draw_ids()) < self._settings.loss
            packets.fate[lost & (packets.fate == Fate.DELIVERED)] = Fate.RANDOM_LOSS
        # Whole nanoseconds, so that five packets of 1 ms meet a deadline of 5 ms.
        latency_s = (latency_s + self._settings.delay_s).round(9)
        packets.latency_s = np.where(packets.fate == Fate.DELIVERED, latency_s, np.nan)
        if len(packets) == len(messages):
            packets.message_latency_s = packets.latency_s.copy()
            return packets, packets.latency_s

        is_first = packets.packet == 0
        message, first = is_first.cumsum() - 1, np.flatnonzero(is_first)
        message_latency_s = np.maximum.reduceat(packets.latency_s, first)
        completing = first + np.maximum.reduceat(
            packets.packet * (packets.latency_s == message_latency_s[message]), first
        )
        packets.message_latency_s[completing] = message_latency_s
        return packets, message_latency_s

    def _split(self, messages: Messages, round_index: int, request: bool) -> Packets:
        packet_bytes = self._settings.packet_bytes
        paid = ~messages.broadcast
        if not paid.all():
            source = messages.run * len(self._place_m) + messages.sender
            paid[np.unique(source, return_index=True)[1]] = True
        distance_m = np.abs(self._place_m[messages.sender] - self._place_m[messages.receiver])

        counts = np.maximum(-(-messages.size_bytes // packet_bytes), 1)
        message = np.arange(len(messages)).repeat(counts)
        rows = len(message)
        packet = np.arange(rows) - (counts.cumsum() - counts)[message]
        each = messages[message]
        return Packets(
            run=each.run,
            step=np.full(rows, self._step),
            round=np.full(rows, round_index),
            sender=each.sender,
            receiver=each.receiver,
            packet=packet,
            size_bytes=np.minimum(each.size_bytes - packet * packet_bytes, packet_bytes),
            request=np.full(rows, request),
            broadcast=each.broadcast,
            paid=paid[message],
            distance_m=distance_m[message],
            offered_s=each.offered_s,
            latency_s=np.full(rows, np.nan),
            message_latency_s=np.full(rows, np.nan),
            fate=np.full(rows, Fate.IN_FLIGHT),
        )
