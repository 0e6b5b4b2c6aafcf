from dataclasses import replace

import numpy as np
import pytest

from cosim import make_scenario, run_batch, run_cases
from cosim_bridge.worlds.base import Scene
from tests.report.helper import HOSTILE
from tests.results.helper import record, scenario_with, small_trace

SMALL = {"runs": 3, "workers": 1}


@pytest.fixture(scope="package")
def urban(tmp_path_factory):
    """Three agents on a radio that loses packets."""
    agents, out = ["icp-distributed", "icp", "kf-gnss"], tmp_path_factory.mktemp("urban")
    return run_batch("urban", agents, set={"world.steps": 40}, out=out, **SMALL)


@pytest.fixture(scope="package")
def sweep(tmp_path_factory):
    swept = {"links.max_neighbours": [2, 0, 1], "channel.model": ["direct", "network"]}
    agents, out = ["icp-distributed", "icp"], tmp_path_factory.mktemp("sweep")
    return run_batch("town02", agents, sweep=swept, set={"world.steps": 8}, out=out, **SMALL)


@pytest.fixture(scope="package")
def hostile(tmp_path_factory):
    changes = {"world.steps": 8, "agent.name": "icp-distributed"}
    cases = {name: make_scenario(set=changes | {"name": name}) for name in HOSTILE}
    return run_cases(cases, out=tmp_path_factory.mktemp("hostile") / "<b> é", **SMALL)


@pytest.fixture(scope="package")
def mixed(tmp_path_factory):
    """One run of two groups with missing estimates and an absence, at map coordinates."""
    trace, shift_m = small_trace(), np.array([691_000.0, 5_334_000.0])
    scene = Scene(
        trace.scene.poles_m + shift_m, [each + shift_m for each in trace.scene.buildings_m]
    )
    trace = replace(trace, scene=scene, position_m=trace.position_m + shift_m)
    groups = {"near": [0, 1, 2], "<script>": [3, 4, 5]}
    folder = tmp_path_factory.mktemp("mixed")
    return record(folder, scenario_with({"channel.loss": 0.2}), [[0]], trace=trace, groups=groups)[
        0
    ]
