"""GNSS errors, simulated and from a real receiver. Shared with benchmarks/channel.py."""

import numpy as np

from cosim_bridge.sensors import Sensors
from tests.channel.rigs import standing

STEP_S = 0.2
EARTH_RADIUS_M = 6_378_137

# Of the smartLoc recording at Potsdamer Platz: RMS in metres, autocorrelation at 1 s and 10 s.
BERLIN = (5.9, 0.99, 0.74)


def gnss_errors_m(settings, steps, vehicles=20, runs=range(10)):
    """(T, R, N, 2), NaN without a fix."""
    sensors = Sensors(settings, STEP_S, 0, runs, vehicles)
    frames = standing(np.zeros((vehicles, 2)), steps).frames()
    return np.array([sensors.gnss(step, frame)[0] for step, frame in enumerate(frames)])


def berlin_errors_m(reference_data):
    """East and north, (T, 2), at 5 Hz."""
    path = reference_data / "gnss-berlin" / "NAV-POSLLH.csv"
    degrees = np.loadtxt(path, delimiter=";", skiprows=1, usecols=(2, 4, 17, 18))
    truth, fix = np.radians(degrees[:, :2]), np.radians(degrees[:, 2:])
    return (fix - truth) * (np.cos(truth[:, 1].mean()), 1) * EARTH_RADIUS_M


def statistics(errors_m):
    """As `BERLIN`: the usual sample autocorrelation, with the mean left in as part of the drift."""
    variance_m2 = np.nanmean(errors_m**2)
    lags = round(1 / STEP_S), round(10 / STEP_S)
    products_m2 = [
        np.nanmean(errors_m[lag:] * errors_m[:-lag]) * (1 - lag / len(errors_m)) for lag in lags
    ]
    return np.sqrt(2 * variance_m2), *(products_m2 / variance_m2)


def fitted_drift(errors_m):
    """The deviation per axis, and the correlation time that gives the autocorrelation at 10 s."""
    rms_m, _, at_10_s = statistics(errors_m)
    return rms_m / np.sqrt(2), -10 / np.log(at_10_s)
