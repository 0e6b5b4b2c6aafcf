"""What `cosim traffic` makes: drivers on SUMO's lanes and routes."""

import math
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cosim_bridge.traffic.generate import generate
from cosim_bridge.traffic.roadside import Roadside
from cosim_bridge.traffic.sumo_map import SumoMap
from cosim_bridge.traffic.sumo_tools import convert_map, convert_plan
from cosim_bridge.traffic.town_traffic import town_scene
from cosim_bridge.traffic.towns import TOWNS, built_in_town
from cosim_bridge.worlds.base import Scene
from cosim_bridge.worlds.loading import spread_subset
from cosim_bridge.worlds.trace import Trace, check_size
from cosim_protocol.errors import CosimError


def sumo_trace(
    place: str,
    vehicles: int,
    steps: int,
    step_s: float = 0.2,
    seed: int = 0,
    poles: int | None = None,
    autopilot_share: float = 1.0,
) -> Trace:
    """Traffic in a built-in town, or on the .xodr or .net.xml file that `place` names."""
    if math.isnan(step_s + autopilot_share):
        raise CosimError("The step and the autopilot's share must be numbers, not nan.")
    check_size("This traffic", vehicles, steps, poles or 0)
    with TemporaryDirectory(prefix="cosim-traffic-") as folder:
        scratch = Path(folder)
        if place.lower() in TOWNS:
            town = built_in_town(place)
            convert_plan(town.plan, scratch)
            sumo = SumoMap(scratch)
            scene = town_scene(town.plan.network(), town.poles, poles)
        else:
            convert_map(Path(place), scratch)
            sumo = SumoMap(scratch)
            scene = _map_scene(sumo, poles)
        scene = replace(scene, poles_m=spread_subset(scene.poles_m, poles))
        rng = np.random.default_rng(seed)
        trace = generate(
            sumo.network, scene, sumo.route, rng, vehicles, steps, step_s, autopilot_share
        )
    return replace(
        trace,
        position_m=trace.position_m.round(2),
        velocity_mps=trace.velocity_mps.round(2) + 0.0,  # without negative zeros
        yaw_deg=trace.yaw_deg.round(1) + 0.0,
    )


def _map_scene(sumo: SumoMap, poles: int | None) -> Scene:
    """The map's own poles and buildings, and derived ones where it has none or too few."""
    own, roadside = sumo.own_scene(), Roadside(sumo.network)
    if poles is None:
        poles = len(own.poles_m) or roadside.usual_pole_count()
    poles_m = np.concatenate([own.poles_m, roadside.poles(max(0, poles - len(own.poles_m)))])
    return Scene(poles_m, own.buildings_m or roadside.buildings())
