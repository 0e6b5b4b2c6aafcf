"""Who drives: the kinds of driver, and the ranges that each one's traits are drawn from."""

import numpy as np
from numpy.typing import NDArray

HEAVY_SHARE = 0.22

# Each trait's range for CARLA's autopilot in a car, for the same in a heavy vehicle (both fitted
# to a recording in Town02), and for a gentle driver.
TRAITS = {
    "set_mps": ((5.75, 6.05), (5.85, 6.15), (3, 14)),
    "accel_mps2": ((2.4, 5.3), (2.1, 3.0), (1, 3.5)),
    "brake_mps2": ((19, 29), (10, 20), (1.5, 5)),
    "cornering_mps2": ((8, 14), (8, 12), (1.5, 4)),
    "tap_mps": ((2.9, 5.2), (1.0, 1.8), (0, 0)),  # the speed that one tap of the brake takes off
    "shift_chance": ((0.4, 0.9), (0.3, 0.7), (0, 0)),  # of a gear change after a tap
    "ease_chance": ((0.05, 0.8), (0, 0.3), (0, 0)),  # of easing off just below the set speed
    "settle_chance": ((-0.7, 0.7), (-1, 1), (0, 0)),  # of then holding it; half never do
    "fast_chance": ((0.3, 0.9), (0.2, 0.7), (0, 0.2)),  # of a doubled or tripled limit on a road
    "pauses_per_s": ((0.012, 0.045), (0.005, 0.035), (0, 0.02)),  # for pedestrians and lights
    "pause_s": ((1, 5.5), (1, 5.5), (2, 20)),
    "standoff_m": ((5.3, 7), (6, 7.5), (6, 9)),  # between centres, in a queue
    "headway_s": ((0.3, 0.7), (0.4, 0.8), (0.8, 1.8)),
    "look_m": ((2.5, 4.5), (3, 5), (3, 6)),  # to the point that it steers for
    "steer_gain": ((1.1, 2.1), (1, 1.8), (1, 1)),  # above 1, it cuts corners
    "wander_m": ((0.01, 0.06), (0.01, 0.06), (0.01, 0.25)),  # off the lane's centre, on straights
    "swerve_m": ((0.3, 1.15), (0.3, 1.15), (0, 0.7)),  # the same, in a turn or at speed
}
STATE = (
    "speed_mps",
    "tap_floor_mps",  # a tap lasts until this speed; infinite between taps
    "tap_mps2",
    "shift_at_mps",
    "ease_at_mps",
    "coast_s",
    "pause_left_s",
    "pause_mps",
    "fast_factor",
    "fast_from_m",  # the fast stretch, in distance to the end of the road
    "fast_until_m",
    "mood",  # a slow change of a gentle driver's speed, with unit variance
    "offset_m",
    "stuck_s",
)
CAR = np.dtype(
    [("at", "c16"), ("heading", "c16"), ("place", "i8"), ("end", "i8"), ("claim", "i8")]
    + [(name, "f8") for name in (*TRAITS, *STATE)]
    + [("autopilot", "?")],
    align=True,
)


def draw_cars(vehicles: int, autopilot_share: float, rng: np.random.Generator) -> NDArray[np.void]:
    """Standing cars with their drivers, not yet placed."""
    cars = np.zeros(vehicles, CAR)
    cars["autopilot"] = rng.random(vehicles) < autopilot_share
    kind = np.where(cars["autopilot"], rng.random(vehicles) < HEAVY_SHARE, 2)
    for name, ranges in TRAITS.items():
        cars[name] = rng.uniform(*np.array(ranges)[kind].T)
    cars["claim"] = -1
    cars["tap_floor_mps"] = np.inf
    return cars
