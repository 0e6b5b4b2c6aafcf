"""The traffic of a built-in town, for any settings and without SUMO."""

import math
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosim_bridge.traffic.network import Network
from cosim_bridge.traffic.roadside import Roadside
from cosim_bridge.traffic.towns import built_in_town
from cosim_bridge.worlds.base import Scene
from cosim_bridge.worlds.settings import WorldSettings
from cosim_bridge.worlds.trace import Trace, check_size
from cosim_bridge.worlds.trace_reader import read_trace

SHIPPED = Path(__file__).parent / "traces"
VEHICLES, STEPS, STEP_S = 20, 1500, 0.2  # of the shipped traces, and the defaults
MOST_VEHICLES_PER_TILE = 100


def town_trace(settings: WorldSettings) -> Trace:
    """A trace that holds at least what the settings ask for: the shipped one, if that does."""
    town = built_in_town(settings.town)
    tiles = settings.tiles or math.ceil((settings.vehicles or 1) / MOST_VEHICLES_PER_TILE)
    vehicles, steps = settings.vehicles or VEHICLES * tiles, settings.steps or STEPS
    check_size("This traffic", vehicles, steps)
    poles = town.poles * tiles
    as_shipped = (tiles, settings.traffic_seed, settings.step_s) == (1, 0, STEP_S)
    if as_shipped and vehicles <= VEHICLES and steps <= STEPS:
        with zipfile.ZipFile(SHIPPED / f"{settings.town.lower()}.zip") as archive:
            trace = read_trace(zipfile.Path(archive), STEP_S)
        if (settings.poles or 0) > poles:
            return replace(trace, scene=town_scene(town.plan.network(), poles, settings.poles))
        return trace

    from cosim_bridge.traffic.generate import generate  # numba would delay the default run

    network = town.plan.tiled(tiles).network()
    scene = town_scene(network, poles, settings.poles)
    rng = np.random.default_rng(settings.traffic_seed)
    return generate(network, scene, network.wander, rng, vehicles, steps, settings.step_s)


def town_scene(network: Network, own_poles: int, asked_poles: int | None) -> Scene:
    """If more poles are asked for than the town has, they come after its own."""
    roadside = Roadside(network)
    extra_m = roadside.poles(max(0, (asked_poles or 0) - own_poles), phase=0.1)
    return Scene(np.concatenate([roadside.poles(own_poles), extra_m]), roadside.buildings())
