"""From the simulator's records to rows of the tables, many steps at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cosim.results.tables import Arrays, rows_of
from cosim.simulator import StepRecord
from cosim_bridge.channel.packets import Packets
from cosim_bridge.worlds.base import Scene
from cosim_protocol.arrays import Floats, Ints
from cosim_protocol.fleet import EMPTY


@dataclass(slots=True)
class Step:
    """What is kept of a `StepRecord`: copies, since agents and worlds may reuse their arrays."""

    truth: Floats  # (N, 7): position, velocity, yaw, size
    position_m: Floats
    velocity_mps: Floats
    covariance_m2: Floats
    links: Ints  # (R, N)
    available_links: Ints  # (N,)
    price_m: Floats
    load: Floats
    packets: Packets
    ages: Ints
    lines: tuple[Ints, ...]  # the first run's padded ids, one (N, width) for each kind of line

    @classmethod
    def of(cls, record: StepRecord, ages: Ints, with_lines: bool) -> Self:
        frame, seen, estimates = record.frame, record.observations, record.estimates
        truth = (frame.position_m, frame.velocity_mps, frame.yaw_deg[:, None], frame.size_m)
        lines: tuple[Ints, ...] = ()
        if with_lines:
            heard = np.where(record.links[0], seen.neighbours[0], EMPTY)
            lines = (seen.a2a_ids[0].copy(), seen.a2t_ids[0].copy(), heard)
        return cls(
            np.concatenate(truth, axis=1),
            estimates.position_m.copy(),
            estimates.velocity_mps.copy(),
            estimates.covariance_m2.copy(),
            record.links.sum(axis=2),
            (seen.neighbours[0] != EMPTY).sum(axis=1),
            seen.price_m.copy(),
            record.load,
            record.packets,
            ages,
            lines,
        )

    @property
    def rows(self) -> int:
        return self.links.size + len(self.packets) + sum(ids.size for ids in self.lines) // 4


def step_rows(steps: Sequence[Step], first: int, runs: range, step_s: float) -> dict[str, Arrays]:
    """The tables `truth`, `estimates` and `steps`, for steps numbered from `first`."""

    def stacked(name: str) -> Floats:
        return np.stack([getattr(step, name) for step in steps])

    truth = stacked("truth")  # (T, N, 7)
    present = np.isfinite(truth[..., 0])
    number, vehicle = np.nonzero(present)
    names = ("x_m", "y_m", "vx_mps", "vy_mps", "yaw_deg", "length_m", "width_m")
    truth_rows = dict(zip(names, truth[present].T, strict=True))

    position_m, velocity_mps = stacked("position_m"), stacked("velocity_mps")  # (T, R, N, 2)
    covariance_m2 = stacked("covariance_m2")
    with np.errstate(all="ignore"):  # an agent may answer with any number
        miss_m = position_m - truth[:, None, :, :2]
        columns = {
            "run": np.array(runs)[:, None],
            "step": first + np.arange(len(steps))[:, None, None],
            "vehicle": np.arange(truth.shape[1]),
            "links": stacked("links"),
            "available_links": stacked("available_links")[:, None],
            "x_m": position_m[..., 0],
            "y_m": position_m[..., 1],
            "error_m": _length(miss_m),
            "vx_mps": velocity_mps[..., 0],
            "vy_mps": velocity_mps[..., 1],
            "velocity_error_mps": _length(velocity_mps - truth[:, None, :, 2:4]),
            "var_x_m2": covariance_m2[..., 0, 0],
            "cov_xy_m2": covariance_m2[..., 0, 1],
            "var_y_m2": covariance_m2[..., 1, 1],
            "nees": _nees(miss_m, covariance_m2),
        }
    shape = position_m.shape[:3]
    flat = {name: np.broadcast_to(column, shape).ravel() for name, column in columns.items()}

    step_number = first + np.arange(len(steps)).repeat(len(runs))
    return {
        "truth": {"step": first + number, "vehicle": vehicle} | truth_rows,
        "estimates": rows_of(flat, np.broadcast_to(present[:, None], shape).ravel()),
        "steps": {
            "run": np.tile(runs, len(steps)),
            "step": step_number,
            "time_s": (step_number * step_s).round(9),
            "price_m": stacked("price_m").ravel(),
            "channel_load": stacked("load").ravel(),
        },
    }


def packet_rows(booked: Sequence[Packets], runs: range, steps: int) -> Arrays:
    """Leaves out what was offered in a step that never ended."""
    columns: Arrays = vars(Packets.join([each for each in booked if len(each)] or booked[:1]))
    return rows_of(columns | {"run": columns["run"] + runs[0]}, columns["step"] < steps)


def line_rows(steps: Sequence[Step], first: int) -> Arrays:
    found = []
    for kind, lists in enumerate(zip(*(step.lines for step in steps), strict=True)):
        widths = np.repeat([ids.shape[1] for ids in lists], len(lists[0]))
        other = np.concatenate([ids.ravel() for ids in lists])
        used = other != EMPTY
        number, vehicle = np.divmod(np.arange(len(widths)).repeat(widths)[used], len(lists[0]))
        found.append((first + number, vehicle, other[used], np.full(len(number), kind)))
    columns = map(np.concatenate, zip(*found, strict=True))
    return dict(zip(("step", "vehicle", "other", "kind"), columns, strict=True))


def scene_rows(scene: Scene) -> dict[str, Arrays]:
    def points(kind: str, ids: Ints, points_m: Floats) -> Arrays:
        return {kind: ids, "x_m": points_m[:, 0], "y_m": points_m[:, 1]}

    outlines = scene.buildings_m
    building = np.repeat(np.arange(len(outlines)), [len(corners) for corners in outlines])
    return {
        "poles": points("pole", np.arange(len(scene.poles_m)), scene.poles_m.reshape(-1, 2)),
        "buildings": points("building", building, np.concatenate([np.empty((0, 2)), *outlines])),
    }


def _length(vectors: Floats) -> Floats:
    """NaN unless both coordinates are finite."""
    x, y = vectors[..., 0], vectors[..., 1]
    return np.where(np.isfinite(x) & np.isfinite(y), np.sqrt(x * x + y * y), np.nan)


def _nees(miss_m: Floats, covariance_m2: Floats) -> Floats:
    """eᵀ P⁻¹ e: NaN without a covariance, infinite if that is not positive definite."""
    x, y = miss_m[..., 0], miss_m[..., 1]
    xx, xy, yy = covariance_m2[..., 0, 0], covariance_m2[..., 0, 1], covariance_m2[..., 1, 1]
    determinant = xx * yy - xy * xy
    nees = (yy * x * x - 2 * xy * x * y + xx * y * y) / determinant
    nees[(determinant <= 0) | (xx <= 0)] = np.inf
    nees[~np.isfinite(determinant + x + y)] = np.nan
    return nees
