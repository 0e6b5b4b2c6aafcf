"""Milliseconds, latitudes, radians and km/h all parse well, but vehicles don't move like that."""

from importlib.resources.abc import Traversable

import numpy as np
from numpy.typing import NDArray

from cosim_bridge.worlds.resampling import VX, VY, YAW
from cosim_bridge.worlds.tables import Table
from cosim_protocol.arrays import Floats, Ints
from cosim_protocol.errors import CosimError

LONGEST_INTERVAL_S = 10
FASTEST_MPS = 120
FAR_M = 20_000  # more than any simulator teleports a vehicle
DEGREES = "x_m and y_m look like degrees of longitude and latitude. Project them to metres (UTM)."


def refuse_wrong_units(
    table: Table, order: Ints, ids: Ints, time_s: Floats, states: Floats
) -> None:
    """`states` are x, y, yaw, vx and vy, and `order` sorts the rows by vehicle and time."""
    present = np.isfinite(states[order, 0])
    driving = (np.diff(ids[order]) == 0) & present[:-1] & present[1:]
    rows, later = order[:-1][driving], order[1:][driving]
    if not len(rows):
        return
    interval_s = time_s[later] - time_s[rows]
    if (usual_s := np.median(interval_s)) > LONGEST_INTERVAL_S + 1e-3:
        raise table.error(
            later[interval_s.argmax()],
            f"a vehicle's rows are {usual_s:g} s apart, and at most {LONGEST_INTERVAL_S} s can be "
            "replayed. If time_s holds milliseconds, divide it by 1000.",
        )
    position_m = states[rows, :2]
    move_m = states[later, :2] - states[rows, :2]
    speed_mps = np.hypot(*move_m.T) / interval_s
    if (leaps := (speed_mps > FASTEST_MPS) & (speed_mps * interval_s > FAR_M)).any():
        cause = f"the vehicle leaps by over {FAR_M / 1000:g} km. Remove a row that has no fix."
        raise table.error(later[leaps.argmax()], cause)
    if np.quantile(speed_mps, 0.75) > FASTEST_MPS:
        cause = f"vehicles drive at over {FASTEST_MPS} m/s. Give metres and seconds."
        raise table.error(later[speed_mps.argmax()], cause)
    crawling = 0 < np.quantile(speed_mps, 0.99, method="higher") < 0.002
    if crawling and np.abs(position_m).max() <= 360 and np.ptp(position_m, axis=0).max() < 2:
        raise table.error(rows.min(), DEGREES)
    if (moving := speed_mps > 1).sum() >= 10:
        driven_mps = move_m[moving] @ (1, 1j) / interval_s[moving]
        if misreading := _misread_direction(states[rows[moving]], driven_mps):
            raise table.error(rows[moving][0], misreading)


def refuse_other_frame(path: Traversable, points_m: Floats, vehicles_m: Floats) -> None:
    """Poles or buildings that lie nowhere near the traffic."""
    low_m, high_m = np.nanmin(vehicles_m, axis=0) - FAR_M, np.nanmax(vehicles_m, axis=0) + FAR_M
    if len(points_m) and not ((low_m < points_m) & (points_m < high_m)).all(axis=1).any():
        raise CosimError(
            f"{path}: nothing in it is within {FAR_M / 1000:g} km of a vehicle. "
            "Give all files of a trace in one frame, in metres."
        )


def _misread_direction(states: Floats, driven_mps: NDArray[np.complex128]) -> str | None:
    """Only where another reading of a column fits the motion well, and ours does not."""
    yaw, velocity_mps = states[:, YAW], states[:, VX] + 1j * states[:, VY]

    def yaw_fit(yaw_rad: Floats) -> float:
        return float(np.cos(np.angle(driven_mps) - yaw_rad).mean())

    def velocity_fit(given_mps: NDArray[np.inexact]) -> float:
        return float(1 - np.minimum(abs(given_mps / driven_mps - 1), 1).mean())

    for fit, cause in (
        (yaw_fit(yaw), "radians. Give it in degrees"),
        (yaw_fit(np.radians(90 - yaw)), "a compass heading. Give 90 minus it"),
        (yaw_fit(np.radians(-yaw)), "it turns clockwise, as CARLA's does. Negate it"),
    ):
        if fit > max(0.9, yaw_fit(np.radians(yaw)) + 0.2):
            return f"yaw_deg looks like {cause}."
    for fit, cause in (
        (velocity_fit(velocity_mps / 3.6), "they are in km/h. Divide them by 3.6"),
        (velocity_fit(velocity_mps.conj()), "y is mirrored, as in CARLA. Negate vy_mps"),
    ):
        if fit > max(0.7, velocity_fit(velocity_mps) + 0.2):
            return f"vx_mps and vy_mps look as if {cause}."
    return None
