"""Put drivers on routes and record them."""

import math
from collections.abc import Callable

import numpy as np

from cosim_bridge.traffic.curves import to_xy
from cosim_bridge.traffic.drivers import draw_cars
from cosim_bridge.traffic.driving import GRID_CELLS, drive
from cosim_bridge.traffic.network import Network
from cosim_bridge.traffic.paths import choose_starts, lay_paths
from cosim_bridge.worlds.base import DEFAULT_SIZE_M, Scene
from cosim_bridge.worlds.trace import Trace, check_size

TICK_S = 0.05
WARM_UP_S = 20
TOP_MEAN_SPEED_MPS = 15
CAR_TICKS_AT_ONCE = 200_000  # compiled code is deaf to Ctrl-C

# From each vehicle's first road and a least length in metres, to each vehicle's roads.
Router = Callable[[list[int], float, np.random.Generator], list[list[int]]]


def generate(
    network: Network,
    scene: Scene,
    router: Router,
    rng: np.random.Generator,
    vehicles: int,
    steps: int,
    step_s: float,
    autopilot_share: float = 1.0,
) -> Trace:
    """Velocities are central differences, as for a recording that gives only positions."""
    check_size("This traffic", vehicles, steps, len(scene.poles_m))
    if step_s > 0.2:
        check_size("Counted in steps of 0.2 s, this traffic", vehicles, int(steps * step_s / 0.2))
    warm_up = math.ceil(WARM_UP_S / step_s)
    poses = np.empty((warm_up + steps + 1, vehicles, 2), complex)
    starts = choose_starts(network, vehicles, rng)
    longest_road_m = max(len(lanes[0]) for lanes in network.roads)
    length_m = TOP_MEAN_SPEED_MPS * len(poses) * step_s + 2 * longest_road_m
    paths = lay_paths(network, starts, router([start.road for start in starts], length_m, rng))

    cars = draw_cars(vehicles, autopilot_share, rng)
    cars["place"], cars["end"] = paths.bounds[:-1], paths.bounds[1:]
    first, second = (paths.points["at"][paths.order[cars["place"] + ahead]] for ahead in (0, 1))
    cars["at"], cars["heading"] = first, np.sign(second - first)
    grid = np.zeros((GRID_CELLS, GRID_CELLS), np.int16)
    claims = np.zeros(len(network.turns) + 1, np.int64)
    ticks = math.ceil(step_s / TICK_S - 1e-9)
    at_once = max(1, CAR_TICKS_AT_ONCE // (ticks * vehicles))
    for step in range(0, len(poses), at_once):
        seed = int(rng.integers(2**31))
        drive(cars, paths, grid, claims, seed, ticks, step_s / ticks, poses[step : step + at_once])

    position_m = to_xy(poses[warm_up - 1 :, :, 0])
    return Trace(
        scene,
        step_s,
        position_m[1:-1],
        (position_m[2:] - position_m[:-2]) / (2 * step_s),
        np.degrees(np.angle(poses[warm_up:-1, :, 1])),
        np.tile(DEFAULT_SIZE_M, (steps, vehicles, 1)),
    )
