"""Who drives: the two kinds of driver, and the ranges that each one's traits are drawn from."""

import numpy as np
from numpy.typing import NDArray

# Trait: its range for CARLA's autopilot, fitted to a recording in Town02, and for a gentle driver.
TRAITS = {
    "set_mps": ((5.65, 5.95), (3, 14)),
    "accel_mps2": ((2.4, 4.6), (1, 3.5)),
    "brake_mps2": ((16, 27), (1.5, 5)),
    "cornering_mps2": ((7, 10), (1.5, 4)),
    "tap_mps": ((0.6, 4.9), (0, 0)),  # the speed that one tap of the brake takes off
    "shift_chance": ((0.45, 0.9), (0, 0)),  # of a gear change after a tap
    "ease_chance": ((0.2, 0.9), (0, 0)),  # of easing off just below the set speed
    "settle_chance": ((-0.15, 0.2), (0, 0)),  # of then holding that speed; many never do
    "fast_chance": ((0.1, 0.5), (0, 0.2)),  # of a doubled or tripled limit on a road
    "pauses_per_s": ((0.01, 0.03), (0, 0.02)),  # for pedestrians and lights
    "pause_s": ((2, 5), (2, 20)),
    "standoff_m": ((5.5, 7.5), (6, 9)),  # between centres, in a queue
    "headway_s": ((0.4, 0.8), (0.8, 1.8)),
    "look_m": ((3.5, 5.5), (3, 6)),  # to the point that it steers for
    "wander_m": ((0.01, 0.05), (0.01, 0.25)),  # off the lane's centre, on straights
    "swerve_m": ((0.15, 0.6), (0, 0.4)),  # the same, after a turn or at speed
}
STATE = (
    "speed_mps",
    "tap_floor_mps",  # a tap lasts until this speed; infinite between taps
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
    for name, (autopilot, gentle) in TRAITS.items():
        low, high = np.where(cars["autopilot"][:, None], autopilot, gentle).T
        cars[name] = rng.uniform(low, high)
    cars["claim"] = -1
    cars["tap_floor_mps"] = np.inf
    return cars
