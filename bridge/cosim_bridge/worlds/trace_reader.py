"""Reading a trace folder, and refusing one that would give wrong numbers."""

from importlib.resources.abc import Traversable

import numpy as np
import shapely

from cosim_bridge.worlds.base import DEFAULT_SIZE_M, Scene
from cosim_bridge.worlds.resampling import on_clock, resample
from cosim_bridge.worlds.tables import Table, read_table
from cosim_bridge.worlds.trace import Trace, check_size
from cosim_bridge.worlds.units import DEGREES, refuse_other_frame, refuse_wrong_units
from cosim_protocol.arrays import Floats, Ints
from cosim_protocol.errors import CosimError

POINT = ("x_m", "y_m")
POSE = (*POINT, "yaw_deg")
VELOCITY = ("vx_mps", "vy_mps")
SIZE = ("length_m", "width_m")
STATE = (*POSE, *VELOCITY, *SIZE)
LATEST_S = 1e10  # Unix time in seconds stays below this for centuries
FARTHEST_M = 1e8


def read_trace(folder: Traversable, step_s: float) -> Trace:
    """The folder's traffic, every `step_s` from its first time on."""
    if folder.is_file():
        raise CosimError(f"{folder} is a file. A trace is the folder that holds it.")
    for name in ("vehicles.csv", "poles.csv"):
        if not (folder / name).is_file():
            raise CosimError(
                f"{folder / name} does not exist. A trace is a folder that holds "
                "vehicles.csv, poles.csv and, optionally, buildings.csv."
            )
    scene = Scene(_poles(folder / "poles.csv"), _buildings(folder / "buildings.csv"))
    table = read_table(folder / "vehicles.csv", ("time_s", "vehicle", *POSE), (*VELOCITY, *SIZE))
    states = _states(table)
    ids = table.ids("vehicle")
    time_s = table.numbers("time_s")[:, 0]
    if (late := np.abs(time_s) > LATEST_S).any():
        raise table.error(late.argmax(), "time_s looks like milliseconds or less. Give seconds.")
    time_s = on_clock(time_s - time_s.min())
    order = np.lexsort((time_s, ids))
    _refuse_repeats(table, order, np.column_stack([ids, time_s]), "vehicle and time")
    refuse_wrong_units(table, order, ids, time_s, states)
    corners_m = np.concatenate([np.empty((0, 2)), *scene.buildings_m])
    refuse_other_frame(folder / "poles.csv", scene.poles_m, states[:, :2])
    refuse_other_frame(folder / "buildings.csv", corners_m, states[:, :2])

    steps, vehicles = int((time_s.max() + 1e-6) / step_s) + 1, int(ids.max()) + 1
    check_size(f"{folder}, at a step of {step_s:g} s,", vehicles, steps, len(scene.poles_m))
    grid_s = on_clock(np.arange(steps, dtype=np.float64) * step_s)
    frames = np.empty((steps, vehicles, len(STATE)))
    derive_velocity = VELOCITY[0] not in table.columns
    for vehicle, rows in enumerate(_groups(order, ids)):
        frames[:, vehicle] = resample(time_s[rows], states[rows], grid_s, derive_velocity)
    position_m, yaw_deg, velocity_mps, size_m = map(np.array, np.split(frames, [2, 3, 5], axis=2))
    return Trace(scene, step_s, position_m, velocity_mps, yaw_deg[..., 0], size_m)


def _states(table: Table) -> Floats:
    """The columns of STATE, with defaults for those left out; NaN in a row that marks absence."""
    given = [name for name in STATE if name in table.columns]
    if len({*VELOCITY} & {*given}) == 1:
        raise CosimError(f"{table.path} has only one of vx_mps and vy_mps. Give both or neither.")
    present = ~table.blank(given)
    if not present.any():
        raise CosimError(f"{table.path} holds no positions. Give one row per vehicle and time.")
    filled = table.where(present)
    values = np.tile((0, 0, 0, 0, 0, *DEFAULT_SIZE_M), (len(filled.lines), 1))
    values[:, [STATE.index(name) for name in given]] = filled.numbers(*given)
    _refuse_far(filled, values[:, :2])
    if (flat := (values[:, -2:] < 0).any(axis=1)).any():
        raise filled.error(flat.argmax(), "length_m and width_m cannot be negative.")
    states = np.full((len(present), len(STATE)), np.nan)
    states[present] = values
    return states


def _poles(path: Traversable) -> Floats:
    table = read_table(path, ("pole", *POINT))
    ids, poles_m = table.ids("pole"), table.numbers(*POINT)
    order = np.argsort(ids, kind="stable")
    _refuse_repeats(table, order, ids[:, None], "pole")
    _refuse_far(table, poles_m)
    if len(poles_m) > 2 and 0 < np.ptp(poles_m, axis=0).max() < 0.1:
        raise table.error(0, DEGREES)
    return poles_m[order]


def _buildings(path: Traversable) -> list[Floats]:
    if not path.is_file():
        return []
    table = read_table(path, ("building", *POINT))
    ids, corners_m = table.ids("building"), table.numbers(*POINT)
    _refuse_far(table, corners_m)
    buildings = _groups(np.argsort(ids, kind="stable"), ids)
    for rows in buildings:
        if len(rows) < 3:
            raise table.error(rows[0], "this building has fewer than three corners.")
        ring = shapely.LinearRing(corners_m[rows])
        if not ring.is_simple and ring.convex_hull.area > 1e-6:
            raise table.error(rows[0], "this building's walls cross. List its corners in order.")
    return [corners_m[rows] for rows in buildings]


def _groups(order: Ints, ids: Ints) -> list[Ints]:
    """The rows of each id, given an order that sorts the ids."""
    return np.split(order, np.cumsum(np.bincount(ids)))[:-1]


def _refuse_repeats(table: Table, order: Ints, keys: Floats | Ints, what: str) -> None:
    repeats = np.flatnonzero((np.diff(keys[order], axis=0) == 0).all(axis=1))
    if len(repeats):
        first, second = order[repeats[0] : repeats[0] + 2]
        cause = f"a duplicate row, with the same {what} as line {table.lines[first]}."
        raise table.error(second, f"{cause} Keep one of them.")


def _refuse_far(table: Table, points_m: Floats) -> None:
    if (far := (np.abs(points_m) > FARTHEST_M).any(axis=1)).any():
        raise table.error(far.argmax(), f"a position beyond {FARTHEST_M:g} m. Give it in metres.")
