"""Mean path loss in dB, for distances in metres and frequencies in GHz."""

from math import log10

import numpy as np

from cosim_protocol.arrays import Floats

LIGHT_M_PER_NS = 0.299792458


def urban_clear_db(distance_m: Floats, frequency_ghz: float) -> Floats:
    """TR 37.885, urban, with no building in between."""
    loss_db: Floats = 38.77 + 18.2 * log10(frequency_ghz) + 16.7 * np.log10(distance_m)
    return loss_db


def urban_behind_building_db(distance_m: Floats, frequency_ghz: float) -> Floats:
    """TR 37.885, urban NLOS."""
    loss_db: Floats = 36.85 + 18.9 * log10(frequency_ghz) + 30 * np.log10(distance_m)
    return loss_db


def blockage_db(distance_m: Floats, antenna_m: float, blocker_m: float) -> tuple[Floats, float]:
    """Mean and deviation of the extra loss behind a vehicle (TR 37.885's NLOSv), by height."""
    if antenna_m > blocker_m:
        return np.zeros_like(distance_m), 0.0
    mean_db, deviation_db = (9, 4.5) if antenna_m < blocker_m else (5, 4.0)
    return mean_db + np.maximum(15 * np.log10(distance_m) - 41, 0), deviation_db


def winner_b1_db(distance_m: Floats, frequency_ghz: float, height_m: float) -> Floats:
    """WINNER+ B1 with a line of sight, never below free space."""
    log_d, log_f = np.log10(distance_m), np.log10(frequency_ghz)
    near_db = 22.7 * log_d + 27 + 20 * log_f
    far_db = 40 * log_d + 7.56 - 34.6 * np.log10(height_m) + 2.7 * log_f
    breakpoint_m = 4 * height_m**2 * frequency_ghz / LIGHT_M_PER_NS
    free_db = 20 * np.log10(4 * np.pi * distance_m * frequency_ghz / LIGHT_M_PER_NS)
    loss_db: Floats = np.maximum(np.where(distance_m < breakpoint_m, near_db, far_db), free_db)
    return loss_db
