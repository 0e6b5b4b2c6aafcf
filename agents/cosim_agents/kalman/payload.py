"""A vehicle's raw measurements of one step, in one packet: a header, then its detections."""

from typing import NamedTuple

import numpy as np

from cosim_protocol.arrays import Bytes, Floats, Ints
from cosim_protocol.briefing import NominalSensors
from cosim_protocol.fleet import EMPTY, Inbox, Observations

HEADER = np.dtype(
    [
        ("origin_m", "<f8", 2),  # the sender's estimate, which is never fused
        ("gnss_m", "<f4", 2),  # from the origin
        ("velocity_mps", "<f4", 2),
        ("age_steps", "u1"),  # since the sender joined, up to 255
        ("vehicles", "u1"),  # how many of the detections are A2A; the rest are A2T
    ]
)
DETECTION = np.dtype([("target", "<u2"), ("ticks", "<i2", 2)])


class Reports(NamedTuple):
    """L decoded payloads."""

    receiver: Ints  # (L,) the filter: run * N + vehicle
    sender: Ints  # (L,)
    step: Ints  # (L,)
    age_steps: Ints  # (L,)
    origin_m: Floats  # (L, 2)
    gnss_m: Floats  # (L, 2)
    velocity_mps: Floats  # (L, 2)
    a2a_m: Floats  # (L, 2) the sender's measurement of the receiver, or NaN
    a2t_ids: Ints  # (L, P)
    a2t_m: Floats  # (L, P, 2)


class ReportCodec:
    """Detections that do not fit in `room_bytes` stay at home."""

    def __init__(self, sensors: NominalSensors, room_bytes: int) -> None:
        longest_m = sensors.range_m + 8 * max(sensors.a2a_noise_m, sensors.a2t_noise_m)
        self._tick_m = longest_m / np.iinfo(np.int16).max
        self._room = min(max(room_bytes - HEADER.itemsize, 0) // DETECTION.itemsize, 255)

    def encode(self, seen: Observations, origin_m: Floats, age_steps: Ints) -> tuple[Bytes, Ints]:
        """Payloads (R, N, width) and their sizes (R, N)."""
        sensed = seen.a2a_ids != EMPTY
        sensed &= sensed.cumsum(axis=-1) <= self._room // 3
        kept = np.concatenate([sensed, seen.a2t_ids != EMPTY], axis=-1)
        place = kept.cumsum(axis=-1) - 1
        kept &= place < self._room
        counts = kept.sum(axis=-1)

        packed = np.zeros(counts.shape, _layout(counts.max(initial=0)))
        header, detections = packed["header"], packed["detections"]
        header["origin_m"], header["gnss_m"] = origin_m, seen.gnss_m - origin_m
        header["velocity_mps"] = seen.gnss_velocity_mps
        header["age_steps"], header["vehicles"] = np.minimum(age_steps, 255), sensed.sum(axis=-1)
        where = (*np.nonzero(kept)[:2], place[kept])
        detections["target"][where] = np.concatenate([seen.a2a_ids, seen.a2t_ids], axis=-1)[kept]
        measured_m = np.concatenate([seen.a2a_m, seen.a2t_m], axis=2)[kept]
        detections["ticks"][where] = np.rint(measured_m / self._tick_m)
        return packed[..., None].view(np.uint8), HEADER.itemsize + DETECTION.itemsize * counts

    def decode(self, inbox: Inbox, vehicles: Ints) -> Reports:
        """`vehicles` are the ids on the N axis. A payload that is too short gets a NaN origin."""
        counts = (inbox.size_bytes - HEADER.itemsize) // DETECTION.itemsize
        layout = _layout(counts.max(initial=0))
        payloads = inbox.widened(layout.itemsize).payloads[:, : layout.itemsize]
        packed = np.ascontiguousarray(payloads).view(layout)[:, 0]
        header, detections = packed["header"], packed["detections"]
        origin_m = np.where(counts[:, None] >= 0, header["origin_m"], np.nan)

        place = np.arange(detections.shape[1])
        ids = np.where(place < counts[:, None], detections["target"].astype(np.int64), EMPTY)
        is_a2a = place < header["vehicles"][:, None]
        measured_m = detections["ticks"] * self._tick_m
        a2a_m = np.full((len(inbox), 2), np.nan)
        of_receiver = np.nonzero(is_a2a & (ids == vehicles[inbox.receiver, None]))
        a2a_m[of_receiver[0]] = measured_m[of_receiver]
        return Reports(
            inbox.run * len(vehicles) + inbox.receiver,
            np.ascontiguousarray(inbox.sender),
            np.ascontiguousarray(inbox.sent_step),
            header["age_steps"].astype(np.int64),
            origin_m,
            origin_m + header["gnss_m"],
            header["velocity_mps"].astype(float),
            a2a_m,
            np.where(is_a2a, EMPTY, ids),
            measured_m,
        )


def _layout(detections: int) -> np.dtype[np.void]:
    return np.dtype([("header", HEADER), ("detections", DETECTION, (detections,))])
