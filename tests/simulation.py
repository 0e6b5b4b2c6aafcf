"""Runs an agent in process, for tests that look at estimates."""

import numpy as np

from cosim.scenario_files import load_scenario
from cosim.simulator import Simulator
from cosim_agents.registry import built_in_agent
from cosim_bridge.worlds.loading import load_trace

CHI_SQUARED_95 = 5.991


def simulate(agent, *assignments, scenario="town02", runs=(0,), trace=None, alter=None):
    """All step records. `trace` replaces the world, and `alter` may change the fleet."""
    settings = load_scenario(scenario, assignments)
    simulator = Simulator(settings, trace or load_trace(settings.world), runs)
    fleet = built_in_agent(agent)(settings.briefing(), simulator.seats)
    if alter:
        alter(fleet)
    return list(simulator.run(fleet))


def positions_m(records):
    return np.array([record.estimates.position_m for record in records])


def errors_m(records):
    return np.array([record.error_m for record in records])


def median_m(records):
    return np.nanmedian(errors_m(records))


def coverage(records):
    """How often the 95% ellipse holds the truth."""
    errors = np.array([r.estimates.position_m - r.frame.position_m for r in records])
    given = np.isfinite(errors[..., 0])
    covariances = np.array([r.estimates.covariance_m2 for r in records])[given]
    whitened = np.linalg.solve(covariances, errors[given][..., None])[..., 0]
    return np.mean((errors[given] * whitened).sum(axis=-1) < CHI_SQUARED_95)
