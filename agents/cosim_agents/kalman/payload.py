"""A vehicle's raw measurements of one step, in one packet. Little-endian, in this order:

2 × float64    the origin: the sender's estimate, which is never fused
2 × float32    the GNSS fix, from that origin
2 × float32    the GNSS velocity
uint8          steps since the sender joined, up to 255
uint8          how many of the detections are A2A; the rest are A2T
3 × int16      for each detection: the target's id (unsigned), then x and y in ticks
"""

from typing import NamedTuple

import numpy as np

from cosim_agents.compiled import kernel
from cosim_protocol.arrays import Bytes, Floats, Ints
from cosim_protocol.briefing import Briefing
from cosim_protocol.errors import CosimError
from cosim_protocol.fleet import EMPTY, Inbox, Observations

HEADER_BYTES, DETECTION_BYTES = 34, 6
_GNSS, _AGE, _VEHICLES = 16, 32, 33  # where they begin


class Reports(NamedTuple):
    """L decoded payloads."""

    receiver: Ints  # (L,) the filter: run * N + vehicle
    sender: Ints  # (L,)
    step: Ints  # (L,)
    age_steps: Ints  # (L,)
    origin_m: Floats  # (L, 2), NaN if the payload is too short
    gnss_m: Floats  # (L, 2)
    velocity_mps: Floats  # (L, 2)
    a2a_m: Floats  # (L, 2) the sender's measurement of the receiver, or NaN
    a2t_ids: Ints  # (L, P)
    a2t_m: Floats  # (L, P, 2)


class ReportCodec:
    """A report begins `start` bytes into a payload. Detections that do not fit stay at home."""

    def __init__(self, briefing: Briefing, start: int) -> None:
        sensors = briefing.sensors
        longest_m = sensors.range_m + 8 * max(sensors.a2a_noise_m, sensors.a2t_noise_m)
        self._tick_m = longest_m / np.iinfo(np.int16).max
        self._start = start
        self._room = min(self._detections_in(briefing.packet_bytes), 255)
        if self._room < 3:
            raise CosimError(
                f"This agent's payload does not fit a packet of {briefing.packet_bytes} bytes. Set "
                f"channel.packet_bytes to at least {start + HEADER_BYTES + 3 * DETECTION_BYTES}"
            )

    def encode(self, seen: Observations, origin_m: Floats, age_steps: Ints) -> tuple[Bytes, Ints]:
        """Payloads (R, N, width) and their sizes (R, N)."""
        width = self._start + HEADER_BYTES + DETECTION_BYTES * self._room
        payloads, size_bytes = np.zeros((*age_steps.shape, width), np.uint8), age_steps.copy()
        _encode(
            origin_m, seen.gnss_m, seen.gnss_velocity_mps, age_steps, seen.a2a_ids, seen.a2a_m,
            seen.a2t_ids, seen.a2t_m, self._tick_m, self._start, payloads, size_bytes,
        )  # fmt: skip
        return payloads, size_bytes

    def decode(self, inbox: Inbox, vehicles: Ints) -> Reports:
        """`vehicles` are the ids on the N axis."""
        rows, most = len(inbox), min(self._detections_in(inbox.size_bytes.max()), self._room)
        origin_m, gnss_m, velocity_mps, a2a_m = np.full((4, rows, 2), np.nan)
        reports = Reports(
            inbox.run * len(vehicles) + inbox.receiver,
            inbox.sender,
            inbox.sent_step,
            np.zeros(rows, np.int64),
            origin_m,
            gnss_m,
            velocity_mps,
            a2a_m,
            np.full((rows, most), EMPTY),
            np.empty((rows, most, 2)),
        )
        _decode(inbox.payloads, inbox.size_bytes, vehicles, self._tick_m, self._start, reports)
        return reports

    def _detections_in(self, size_bytes: int) -> int:
        return max(size_bytes - self._start - HEADER_BYTES, 0) // DETECTION_BYTES


@kernel
def _encode(
    origin_m: Floats, gnss_m: Floats, velocity_mps: Floats, age_steps: Ints, a2a_ids: Ints,
    a2a_m: Floats, a2t_ids: Ints, a2t_m: Floats, tick_m: float, start: int, payloads: Bytes,
    size_bytes: Ints,
) -> None:  # fmt: skip
    for f in range(size_bytes.size):
        r, n = divmod(f, size_bytes.shape[1])
        report = payloads[r, n, start:]
        origin, gnss = report[:_GNSS].view(np.float64), report[_GNSS:_AGE].view(np.float32)
        for axis in range(2):
            origin[axis] = origin_m[r, n, axis]
            gnss[axis], gnss[2 + axis] = gnss_m[r, n, axis] - origin[axis], velocity_mps[r, n, axis]
        report[_AGE] = min(age_steps[r, n], 255)
        words, count = report[HEADER_BYTES:].view(np.int16), 0
        room = len(words) // 3
        for ids, measured_m, most in ((a2a_ids, a2a_m, room // 3), (a2t_ids, a2t_m, room)):
            report[_VEHICLES] = count
            for p in range(ids.shape[2]):
                if ids[r, n, p] != EMPTY and count < most:
                    words[3 * count] = ids[r, n, p]
                    for axis in range(2):
                        words[3 * count + 1 + axis] = np.rint(measured_m[r, n, p, axis] / tick_m)
                    count += 1
        size_bytes[r, n] = start + HEADER_BYTES + DETECTION_BYTES * count


@kernel
def _decode(
    payloads: Bytes, size_bytes: Ints, vehicles: Ints, tick_m: float, start: int, reports: Reports
) -> None:
    for row in range(len(payloads)):
        count = (size_bytes[row] - start - HEADER_BYTES) // DETECTION_BYTES
        if not 0 <= count <= reports.a2t_ids.shape[1]:
            continue
        report = payloads[row, start:]
        origin, gnss = report[:_GNSS].view(np.float64), report[_GNSS:_AGE].view(np.float32)
        words = report[HEADER_BYTES : HEADER_BYTES + DETECTION_BYTES * count].view(np.int16)
        reports.age_steps[row] = report[_AGE]
        receiver = vehicles[reports.receiver[row] % len(vehicles)]
        for axis in range(2):
            reports.origin_m[row, axis] = origin[axis]
            reports.gnss_m[row, axis] = origin[axis] + gnss[axis]
            reports.velocity_mps[row, axis] = gnss[2 + axis]
            for p in range(count):
                target, measured_m = words[3 * p] & 0xFFFF, words[3 * p + 1 + axis] * tick_m
                if p >= report[_VEHICLES]:
                    reports.a2t_ids[row, p], reports.a2t_m[row, p, axis] = target, measured_m
                elif target == receiver:
                    reports.a2a_m[row, axis] = measured_m
