"""One run as arrays, to be drawn."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cosim.results.part import Part
from cosim.results.tables import WORDS, Arrays, read_table, rows_of, to_arrays, to_table
from cosim_protocol.arrays import Floats, Ints


@dataclass(frozen=True)
class Replay:
    """T frames of N vehicles. An absent vehicle or a missing estimate is NaN."""

    run: int
    time_s: Floats  # (T,)
    poles_m: Floats  # (K, 2)
    buildings_m: list[Floats]  # one (corners, 2) outline each
    true_m: Floats  # (T, N, 2)
    yaw_deg: Floats  # (T, N)
    size_m: Floats  # (T, N, 2)
    estimated_m: Floats  # (T, N, 2)
    covariance_m2: Floats  # (T, N, 2, 2)
    seen_vehicles: Ints  # rows of frame, vehicle and the vehicle that it measured
    seen_poles: Ints  # rows of frame, vehicle and pole
    links: Ints  # rows of frame, receiver and sender
    groups: dict[str, list[int]]


def read_replay(part: Part, max_steps: int | None, every: int) -> Replay:
    """Every `every`-th of the first `max_steps` steps of the part's first run."""
    steps = min(part.steps, max_steps or part.steps)
    frames = len(range(0, steps, every))

    def rows(table: str, *columns: str) -> Arrays:
        paths = [path for path in part.paths(table) if int(path.stem.split("-")[1]) < steps]
        tables = [read_table(path, columns or None) for path in paths] or [to_table(table)]
        return to_arrays(pa.concat_tables(tables))

    def shown(found: Arrays) -> Arrays:
        kept = (found["step"] < steps) & (found["step"] % every == 0)
        return rows_of(found, kept & (found.get("run", part.first_run) == part.first_run))

    def grid(found: Arrays, *columns: str) -> Floats:
        values = np.full((frames, part.vehicles, len(columns)), np.nan)
        values[found["step"] // every, found["vehicle"]] = _side_by_side(found, *columns)
        return values

    covariance = ("var_x_m2", "cov_xy_m2", "cov_xy_m2", "var_y_m2")
    estimates = shown(rows("estimates", "run", "step", "vehicle", "x_m", "y_m", *set(covariance)))
    truth, lines, buildings = shown(rows("truth")), shown(rows("lines")), rows("buildings")
    ends = np.column_stack([lines["step"] // every, lines["vehicle"], lines["other"]])
    seen_vehicles, seen_poles, links = (
        ends[lines["kind"] == kind].astype(np.int64) for kind in range(len(WORDS["kind"]))
    )
    starts = np.unique(buildings["building"], return_index=True)[1]
    return Replay(
        part.first_run,
        (np.arange(0, steps, every, dtype=np.float64) * part.step_s).round(9),
        _side_by_side(rows("poles"), "x_m", "y_m"),
        np.split(_side_by_side(buildings, "x_m", "y_m"), starts)[1:],
        grid(truth, "x_m", "y_m"),
        grid(truth, "yaw_deg")[..., 0],
        grid(truth, "length_m", "width_m"),
        grid(estimates, "x_m", "y_m"),
        grid(estimates, *covariance).reshape(frames, part.vehicles, 2, 2),
        seen_vehicles,
        seen_poles,
        links,
        part.groups,
    )


def _side_by_side(rows: Arrays, *columns: str) -> Floats:
    return np.column_stack([rows[column] for column in columns]).astype(float)
