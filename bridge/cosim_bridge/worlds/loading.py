"""From the `[world]` settings to the trace that they ask for."""

import pkgutil
from dataclasses import replace

import numpy as np

from cosim_bridge.worlds.settings import SOURCES, WorldSettings
from cosim_bridge.worlds.trace import Trace
from cosim_bridge.worlds.trace_reader import read_trace
from cosim_protocol.arrays import Floats
from cosim_protocol.errors import CosimError


def load_trace(settings: WorldSettings) -> Trace:
    """The user's trace or the built-in town's, cut to the fleet, length and poles asked for."""
    if settings.trace is None:
        trace: Trace = pkgutil.resolve_name(SOURCES[settings.source])(settings)
    elif settings.tiles not in (None, 1):
        raise CosimError("world.tiles repeats a built-in town. Leave it unset with a trace.")
    else:
        trace = read_trace(settings.trace, settings.step_s)
    if trace.step_s != settings.step_s:
        raise CosimError(
            f"'{settings.source}' makes steps of {trace.step_s:g} s. Set world.step_s to that."
        )
    for key, asked, available in (
        ("vehicles", settings.vehicles, trace.vehicles),
        ("steps", settings.steps, trace.steps),
        ("poles", settings.poles, len(trace.scene.poles_m)),
    ):
        if asked is not None and asked > available:
            raise CosimError(
                f"world.{key} is {asked}, but {settings.trace or settings.source} has only"
                f" {available} {key}. "
                "Ask for fewer, or leave it unset to use them all."
            )
    kept = np.s_[: settings.steps, : settings.vehicles]
    if np.isnan(trace.position_m[kept]).all():
        raise CosimError(
            "No vehicle is present in these steps. Raise world.vehicles or world.steps."
        )
    motion = (trace.position_m, trace.velocity_mps, trace.yaw_deg, trace.size_m)
    scene = replace(trace.scene, poles_m=spread_subset(trace.scene.poles_m, settings.poles))
    return Trace(scene, trace.step_s, *(np.ascontiguousarray(array[kept]) for array in motion))


def spread_subset(points_m: Floats, count: int | None) -> Floats:
    """`count` points, in their order: each next one chosen is the farthest from those before."""
    if count is None or count >= len(points_m):
        return points_m
    points = points_m[:, 0] + 1j * points_m[:, 1]
    distance_m = np.full(len(points), np.inf)
    for _ in range(count):
        farthest = distance_m.argmax()
        # Rounded, so that ties fall the same way wherever the origin lies.
        np.minimum(distance_m, np.abs(points - points[farthest]).round(6), out=distance_m)
        distance_m[farthest] = -1
    return points_m[distance_m < 0]
