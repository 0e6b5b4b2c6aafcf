"""Writing a trace folder, at full precision."""

import os
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.csv

from cosim_bridge.worlds.base import Frame, Scene
from cosim_bridge.worlds.resampling import on_clock
from cosim_bridge.worlds.trace import Trace
from cosim_bridge.worlds.trace_reader import POINT, STATE
from cosim_protocol.arrays import Floats
from cosim_protocol.errors import CosimError

FILES = ("vehicles.csv", "poles.csv", "buildings.csv")
ROWS_AT_ONCE = 100_000


class TraceWriter:
    """Writes a trace frame by frame. The folder is a valid trace after every frame.

    Without any frame it leaves no files, which would only block the next try.
    """

    def __init__(self, folder: Path, scene: Scene, step_s: float) -> None:
        self._folder = folder = check_trace_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.steps = 0
        self._step_s = step_s
        self._was_present = np.array(True)
        # Made first and exclusively, so that of two writers only one goes on.
        self._file = (folder / "vehicles.csv").open("xb", buffering=0)
        try:
            self._append(_header("time_s", "vehicle", *STATE))
            _write_shapes(folder / "poles.csv", "pole", list(scene.poles_m[:, None]))
            _write_shapes(folder / "buildings.csv", "building", scene.buildings_m)
        except BaseException:
            self._discard()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        if not self.steps:
            self._discard()

    def add(self, frame: Frame) -> None:
        self._add(_states(frame)[None])

    def _add(self, states: Floats) -> None:
        """Write frames (steps, N, 7). A row with no values marks where an absence begins."""
        present = np.isfinite(states[..., 0])
        written = present.copy()
        written[0] |= self._was_present
        written[1:] |= present[:-1]
        written[:, 0] |= ~written.any(axis=1)  # so that an empty street keeps its steps
        step, vehicle = np.nonzero(written)
        values = np.where(present[written][:, None], states[written], np.nan)
        time_s = on_clock((self.steps + step).astype(np.float64) * self._step_s)
        self._append(_rows(np.column_stack([time_s, vehicle, values])))
        self.steps += len(states)
        self._was_present = present[-1]

    def _append(self, data: bytes) -> None:
        """All or nothing: half a row, left by a full disk or by Ctrl-C, would spoil the file."""
        end = self._file.tell()
        try:
            while data:
                data = data[self._file.write(data) :]
        except BaseException:
            self._file.truncate(end)
            raise

    def _discard(self) -> None:
        self._file.close()
        for name in FILES:
            (self._folder / name).unlink(missing_ok=True)


def write_trace(trace: Trace, folder: Path) -> None:
    """All or nothing: a trace that was cut short would look whole."""
    states = _states(trace)
    steps = max(1, ROWS_AT_ONCE // trace.vehicles)
    with TraceWriter(folder, trace.scene, trace.step_s) as writer:
        try:
            for start in range(0, trace.steps, steps):
                writer._add(states[start : start + steps])
        except BaseException:
            writer._discard()
            raise


def check_trace_folder(folder: Path) -> Path:
    """Refuses, before any work, a folder that a new trace could not be written to."""
    folder = folder.expanduser()
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise CosimError(f"Cannot write to {nearest}. Choose another folder.")
    if any((folder / name).exists() for name in FILES):
        raise CosimError(f"{folder} already holds a trace. Choose another folder.")
    return folder


def _states(motion: Frame | Trace) -> Floats:
    parts = [motion.position_m, motion.yaw_deg[..., None], motion.velocity_mps, motion.size_m]
    return np.concatenate(parts, axis=-1)


def _write_shapes(path: Path, kind: str, shapes_m: list[Floats]) -> None:
    ids = np.repeat(np.arange(len(shapes_m)), [len(shape) for shape in shapes_m])
    points_m = np.concatenate([np.empty((0, 2)), *shapes_m])
    path.write_bytes(_header(kind, *POINT) + _rows(np.column_stack([ids, points_m])))


def _header(*names: str) -> bytes:
    return f"{','.join(names)}\n".encode()


def _rows(values: Floats) -> bytes:
    """CSV rows with the fewest digits that read back exactly; NaN is an empty cell."""
    columns = {
        str(at): pa.array(column, mask=np.isnan(column)) for at, column in enumerate(values.T)
    }
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns), sink, pyarrow.csv.WriteOptions(include_header=False))
    return bytes(sink.getvalue())
