"""The driver layer: each car looks ahead, works its pedals, and steers by pure pursuit.

Everything compiled is in this one file, since numba's cache sees no change in any other.
"""

from typing import Any

import numpy as np
from numba import njit

from cosim_bridge.traffic.curves import Curve
from cosim_bridge.traffic.paths import Paths

GRID_CELLS = 512  # of a metre each way; the grid wraps around
BODY_M = 1.9  # a car this close to a path blocks it
STOP_LINE_M = 2.5
PATIENCE_S = 25  # then a car pushes through, so that no gridlock lasts
GEAR_CHANGE_S = 0.55
DRAG_MPS2 = 0.15

compiled = njit(cache=True, error_model="numpy")


@compiled
def drive(
    cars: Any,
    paths: Paths,
    grid: Any,
    claims: Any,
    seed: int,
    ticks: int,
    tick_s: float,
    poses: Curve,
) -> None:
    """Fill poses (steps, N, 2) with position and heading, moving `ticks` times before each."""
    np.random.seed(seed)
    for step in range(len(poses)):
        for _ in range(ticks):
            for index in range(len(cars)):
                car = cars[index]
                room_m, bend_mps = _look_ahead(car, cars, paths, grid, claims)
                limit_mps = min(bend_mps, _wish(car, paths.points[paths.order[car.place]], tick_s))
                if car.autopilot:
                    _autopilot_pedals(car, limit_mps, room_m, tick_s)
                else:
                    _gentle_pedals(car, limit_mps, room_m, tick_s)
                _steer(car, paths, tick_s)
                for x in range(-1, 2):
                    for y in range(-1, 2):
                        grid[_cell(car.at.real + x), _cell(car.at.imag + y)] = index
                poses[step, index, 0], poses[step, index, 1] = car.at, car.heading


@compiled
def _cell(coordinate_m: float) -> int:
    return int(np.floor(coordinate_m)) % GRID_CELLS


@compiled
def _draw(low: float, high: float) -> float:
    return low + (high - low) * np.random.random()


@compiled
def _look_ahead(car: Any, cars: Any, paths: Paths, grid: Any, claims: Any) -> tuple[float, float]:
    """How far the car may go, and how fast the bends ahead allow it to be now.

    The grid names the last car near each cell; where that car is now decides whether it blocks.
    A car claims its next turn when no rival turn is claimed, and otherwise waits at the line.
    """
    stuck = car.speed_mps < 0.1 and car.pause_left_s <= 0
    pushing = car.stuck_s > PATIENCE_S
    slowing_mps2 = min(car.brake_mps2, 8.0)
    stopping_m = car.speed_mps * (car.headway_s + car.speed_mps / (2 * slowing_mps2))
    here = paths.points[paths.order[car.place]]
    room_m, bend_mps, next_turn = car.end - car.place - 1.0, np.inf, -1
    for ahead in range(min(int(stopping_m + car.standoff_m) + 4, car.end - car.place)):
        point = paths.points[paths.order[car.place + ahead]]
        squared = car.cornering_mps2 / (point.curvature + 1e-6) + slowing_mps2 * ahead
        bend_mps = min(bend_mps, np.sqrt(squared))
        other = cars[grid[_cell(point.at.real), _cell(point.at.imag)]]
        if not pushing and abs(other.at - point.at) < BODY_M:
            apart = (other.at - car.at) * car.heading.conjugate()
            if apart.real > 1 and (other.heading * car.heading.conjugate()).real > -0.2:
                room_m = min(room_m, abs(apart) - car.standoff_m)
                break
        if next_turn < 0 and point.turn >= 0:
            next_turn = point.turn
            if next_turn != car.claim and here.turn < 0 and not pushing:
                for rival in paths.rivals[next_turn]:
                    if rival >= 0 and claims[rival] > 0:
                        room_m, next_turn = min(room_m, abs(point.at - car.at) - STOP_LINE_M), -1
                        break
                if next_turn < 0:
                    break
    # Close to its turn, a moving car keeps its claim, even while another car hides the turn.
    if next_turn != car.claim and (next_turn >= 0 or here.left_m > 12 or stuck):
        claims[car.claim] -= 1  # the last entry counts the cars without a claim
        claims[next_turn] += 1
        car.claim = next_turn
    return room_m, bend_mps


@compiled
def _wish(car: Any, here: Any, tick_s: float) -> float:
    """The speed that the driver wants: the set speed, a fast stretch's, or a pause's."""
    car.pause_left_s -= tick_s
    if car.pause_left_s > 0:
        return float(car.pause_mps)
    if here.turn >= 0:
        fast = np.random.random() < car.fast_chance
        car.fast_factor = (3.0 if np.random.random() < 0.25 else 2.0) if fast else 1.0
        car.fast_until_m = _draw(3, 25)
        car.fast_from_m = car.fast_until_m + _draw(20, 45) * car.fast_factor
        return float(car.set_mps)
    if np.random.random() < car.pauses_per_s * tick_s:
        creeping = car.autopilot and np.random.random() < 0.65
        car.pause_mps = _draw(1.5, 3.6) if creeping else 0.0
        car.pause_left_s = car.pause_s * (_draw(0.5, 2.5) if creeping else -np.log(_draw(0.01, 1)))
    if car.fast_until_m < here.left_m < car.fast_from_m:
        return float(min(car.set_mps * car.fast_factor, 17.5))
    return float(car.set_mps)


@compiled
def _autopilot_pedals(car: Any, limit_mps: float, room_m: float, tick_s: float) -> None:
    """CARLA's limit cycle: throttle until too fast, tap the brake, change gear, throttle again."""
    speed_mps = car.speed_mps
    allowed_mps = min(limit_mps, _safe_speed(room_m, car.headway_s, 10.0))
    if car.tap_floor_mps > speed_mps > allowed_mps:
        _begin_tap(car, allowed_mps)
    if car.tap_floor_mps <= speed_mps:
        speed_mps -= car.tap_mps2 * tick_s
        if speed_mps <= car.tap_floor_mps:
            speed_mps, car.tap_floor_mps = car.tap_floor_mps, np.inf
            car.coast_s = _draw(-0.2, 0.5) if speed_mps == 0 else 0.0
    elif car.coast_s > 0:
        car.coast_s -= tick_s
        speed_mps -= (DRAG_MPS2 if car.coast_s < 1 else 0.0) * tick_s
    elif speed_mps >= car.shift_at_mps:
        car.coast_s, car.shift_at_mps = GEAR_CHANGE_S, max(6.5, speed_mps + _draw(1.5, 6))
    elif speed_mps >= 0.95 * limit_mps > 1.1 * car.set_mps:
        car.coast_s = 1.2  # a raised limit is held without hunting
    elif speed_mps >= car.ease_at_mps:
        settles = np.random.random() < car.settle_chance and speed_mps > 0.91 * car.set_mps
        car.coast_s = _draw(1, 12) if settles and limit_mps == car.set_mps else _draw(0.1, 0.8)
        car.ease_at_mps = np.inf
    elif allowed_mps > 0.3:
        fade = min(1.0, max(0.58, 1 - 0.4 * (speed_mps - 4.4)))
        speed_mps += car.accel_mps2 * fade * _draw(0.4, 1.6) * tick_s
    car.speed_mps = max(0.0, speed_mps)


@compiled
def _begin_tap(car: Any, allowed_mps: float) -> None:
    """Choose how deep this tap goes, and where the climb back will falter."""
    tap_mps = car.tap_mps * _draw(0.65, 1.35)
    if allowed_mps < 0.95 * car.set_mps:  # a hazard gets the full brake
        tap_mps = max(tap_mps, _draw(1.5, 5))
    elif np.random.random() < 0.1:
        tap_mps = _draw(0.3, 2)
    car.tap_floor_mps = max(0.0, min(car.speed_mps - tap_mps, allowed_mps - tap_mps * _draw(0, 1)))
    car.tap_mps2 = min(car.brake_mps2, 7 * (car.speed_mps - car.tap_floor_mps) + 0.5)
    shifts = np.random.random() < car.shift_chance
    car.shift_at_mps = car.tap_floor_mps + _draw(-0.3, 2.2) if shifts else _draw(6.5, 9)
    eases = np.random.random() < car.ease_chance
    car.ease_at_mps = _draw(0.85, 0.95) * car.set_mps if eases else np.inf


@compiled
def _gentle_pedals(car: Any, limit_mps: float, room_m: float, tick_s: float) -> None:
    car.mood += -car.mood * tick_s / 8 + np.sqrt(tick_s / 4) * np.random.standard_normal()
    wanted_mps2 = (limit_mps * (1 + 0.06 * car.mood) - car.speed_mps) / 0.6
    accel_mps2 = min(car.accel_mps2, max(-car.brake_mps2, wanted_mps2))
    safe_mps = _safe_speed(room_m, car.headway_s, car.brake_mps2)
    accel_mps2 = min(accel_mps2, max(-10.0, (safe_mps - car.speed_mps) / 0.3))
    car.speed_mps = max(0.0, car.speed_mps + accel_mps2 * tick_s)


@compiled
def _safe_speed(room_m: float, headway_s: float, brake_mps2: float) -> float:
    """Solves room = v·headway + v² / (2·brake) for v."""
    lag_mps = brake_mps2 * headway_s
    return float(np.sqrt(lag_mps**2 + 2 * brake_mps2 * max(room_m, 0.0)) - lag_mps)


@compiled
def _steer(car: Any, paths: Paths, tick_s: float) -> None:
    """Pure pursuit of a point beside the lane, whose offset is an Ornstein-Uhlenbeck process."""
    waiting = car.speed_mps < 0.1 and car.pause_left_s <= 0
    if waiting or PATIENCE_S < car.stuck_s < PATIENCE_S + 3:
        car.stuck_s += tick_s
    else:
        car.stuck_s = 0.0
    move_m = car.speed_mps * tick_s
    here = paths.points[paths.order[car.place]]
    unsettled = min(1.0, 12 * here.curvature + max(0.0, car.speed_mps - 6.5) / 5)
    spread_m = car.wander_m + unsettled * car.swerve_m
    memory = move_m / 12.5
    car.offset_m += np.sqrt(2 * memory) * spread_m * np.random.standard_normal()
    car.offset_m = min(1.5, max(-1.5, car.offset_m * (1 - memory)))

    target = min(car.place + int(car.look_m + 0.25 * car.speed_mps), car.end - 1)
    aim = paths.points[paths.order[target]].at
    to_aim = (aim - car.at) * car.heading.conjugate() + 1j * car.offset_m
    sideways_m = to_aim.imag if to_aim.real > 0 else np.copysign(abs(to_aim), to_aim.imag)
    half_turn = np.exp(1j * car.steer_gain * sideways_m / max(abs(to_aim) ** 2, 1.0) * move_m)
    car.at += move_m * car.heading * half_turn
    car.heading *= half_turn * half_turn
    nearest_m = abs(here.at - car.at)
    for place in range(car.place + 1, target + 1):
        distance_m = abs(paths.points[paths.order[place]].at - car.at)
        if distance_m <= nearest_m:
            car.place, nearest_m = place, distance_m
