"""What a reader must know to trust a figure: the scenario, and hashes of the files behind it."""

import hashlib
import pkgutil
import sys
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Any

import cosim
import cosim_agents
import cosim_bridge
import cosim_protocol
from cosim.groups import Group, with_rest
from cosim.results.manifest import Case
from cosim.scenario import Scenario
from cosim_agents.learned_agent import LearnedAgent
from cosim_agents.plugins import ENTRY_POINTS
from cosim_agents.registry import AGENTS, POLICIES, built_in_agent
from cosim_agents.stored_weights import load_weights, weights_path
from cosim_bridge.worlds.tables import refuse_huge
from cosim_bridge.worlds.trace_files import FILES
from cosim_protocol.errors import CosimError

VERSION = version("cosim")
# Any other file on a command line may be one that the agent writes.
SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".jl", ".m", ".R", ".rb", ".lua", ".sh", ".jar")


def agents_of(scenario: Scenario) -> dict[Group, str]:
    """The built-in agent or plug-in of each group that has one."""
    groups = (each for each in with_rest(scenario.groups) if not (each.command or each.open))
    return {group: group.agent or scenario.agent.name for group in groups}


def describe(
    name: str, scenario: Scenario, agent: str | None = None, sweep: Mapping[str, Any] | None = None
) -> Case:
    inputs = plugin_files(scenario)
    for group in scenario.groups:
        for word in [*group.command[:1], *(w for w in group.command if w.endswith(SCRIPTS))]:
            inputs[_role(group, scenario)] = group.folder / word
    if trace := scenario.world.trace:
        for file in FILES:
            refuse_huge(trace / file)
            inputs[file] = trace / file
    if lanes := scenario.agent.lanes:
        inputs["lanes"] = lanes
    return Case(
        name,
        agent or name,
        scenario.model_dump(mode="json"),
        dict(sweep or {}),
        _hashes(weights_files(scenario)),
        _hashes(inputs),
        lanes is not None and may_read_lanes(scenario),
        _uncorrected(scenario),
    )


def learned_agents(scenario: Scenario) -> dict[str, type[LearnedAgent]]:
    return {
        _role(group, scenario): found
        for group, agent in agents_of(scenario).items()
        if agent in AGENTS and issubclass(found := built_in_agent(agent), LearnedAgent)
    }


def weights_files(scenario: Scenario) -> dict[str, Path]:
    paths = {
        role: weights_path(agent.weights_kind, scenario.agent.weights)
        for role, agent in learned_agents(scenario).items()
    }
    if kind := pkgutil.resolve_name(POLICIES[scenario.links.policy or "all"]).weights_kind:
        paths["links"] = weights_path(kind, scenario.links.weights)
    return paths


def _uncorrected(scenario: Scenario) -> list[str]:
    roles = []
    for role, agent in learned_agents(scenario).items():
        with suppress(CosimError):  # the agent refuses them, or reads them on another machine
            weights = load_weights(agent.weights_kind, scenario.agent.weights)
            if not agent.trusts(weights.config, scenario.sensors):
                roles.append(role)
    return roles


def has_outsiders(scenario: Scenario) -> bool:
    """Whether any agent is not built in, and so may read anything in its briefing."""
    on_the_wire = any(group.command or group.open for group in scenario.groups)
    return on_the_wire or any(agent not in AGENTS for agent in agents_of(scenario).values())


def may_read_lanes(scenario: Scenario) -> bool:
    return has_outsiders(scenario) or any(a.reads_lanes for a in learned_agents(scenario).values())


def plugin_files(scenario: Scenario) -> dict[str, Path | None]:
    return {
        _role(group, scenario): _source(agent, group.folder)
        for group, agent in agents_of(scenario).items()
        if agent not in AGENTS
    }


def _role(group: Group, scenario: Scenario) -> str:
    return f"agent:{group.name}" if scenario.groups else "agent"


def _source(plugin: str, folder: Path) -> Path | None:
    """The file that defines a plug-in, found without importing it. None: it is in a notebook."""
    installed = entry_points(group=ENTRY_POINTS, name=plugin)
    module = next((each.module for each in installed), plugin.rpartition(":")[0] or plugin)
    if module.endswith(".py") or plugin.endswith(".py"):
        return folder / Path(plugin if plugin.endswith(".py") else module).expanduser()
    if module in sys.modules:
        file = getattr(sys.modules[module], "__file__", None)
        return Path(file) if file and Path(file).is_file() else None
    package, _, last = module.rpartition(".")
    places = [str(Path(place, *package.split("."))) for place in [*sys.path, str(folder)]]
    spec = PathFinder.find_spec(last, places)
    return Path(spec.origin) if spec and spec.origin else folder


def _hashes(paths: Mapping[str, Path | None]) -> dict[str, str]:
    """Code that has no file may have changed at any time, so it never matches a later hash."""
    return {
        role: sha256(path) if path else f"unsaved code {uuid.uuid4().hex}"
        for role, path in paths.items()
        if path is None or path.is_file()
    }


@cache
def source_sha256() -> str:
    """Of cosim's own code, which changes within a version as users add parts to it."""
    packages = (cosim, cosim_agents, cosim_bridge, cosim_protocol)
    files = [file for each in packages for file in sorted(Path(each.__path__[0]).rglob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def sha256(path: Path) -> str:
    status = path.stat()
    return _sha256(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache
def _sha256(path: Path, version: object) -> str:
    """Remembered, since every case of a sweep names the same trace."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
