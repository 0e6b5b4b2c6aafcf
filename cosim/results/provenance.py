"""What a reader must know to trust a figure: the scenario, and hashes of the files behind it."""

import hashlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cosim.results.manifest import Case
from cosim.scenario import Scenario
from cosim_agents.stored_weights import weights_path

VERSION = version("cosim")
# The kinds of weights that each learned agent and link policy loads.
AGENT_WEIGHTS = {"icp-mappo": "icp-mappo", "icp-mappo-ego": "icp-mappo", "neural-icp": "neural-icp"}
POLICY_WEIGHTS = {"mappo": "mappo", "makf-sr": "makf-sr"}


def describe(
    name: str, scenario: Scenario, agent: str | None = None, sweep: Mapping[str, Any] | None = None
) -> Case:
    return Case(
        name,
        agent or name,
        scenario.model_dump(mode="json"),
        dict(sweep or {}),
        _hashes(_weights(scenario)),
        _hashes(_inputs(scenario)),
        scenario.agent.lanes is not None,
    )


def _weights(scenario: Scenario) -> dict[str, Path]:
    paths = {}
    if kind := AGENT_WEIGHTS.get(scenario.agent.name):
        paths["agent"] = weights_path(kind, scenario.agent.weights)
    if kind := POLICY_WEIGHTS.get(scenario.links.policy or ""):
        paths["links"] = weights_path(kind, scenario.links.weights)
    return paths


def _inputs(scenario: Scenario) -> dict[str, Path]:
    paths = {}
    if trace := scenario.world.trace:
        paths |= {name: trace / name for name in ("vehicles.csv", "poles.csv", "buildings.csv")}
    if lanes := scenario.agent.lanes:
        paths["lanes"] = lanes
    return paths


def _hashes(paths: Mapping[str, Path]) -> dict[str, str]:
    return {role: _sha256(path) for role, path in paths.items() if path.is_file()}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
