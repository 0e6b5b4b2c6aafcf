"""The cases of a batch: every agent with every combination of the swept values."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json, to_jsonable_python

from cosim.dotted_keys import changed, parse_value
from cosim.scenario import Scenario
from cosim_protocol.errors import CosimError

MAX_CASES = 1_000


@dataclass(frozen=True)
class Job:
    """A case that is to be run."""

    name: str
    agent: str
    scenario: Scenario
    sweep: dict[str, Any] = field(default_factory=dict)


def parse_sweeps(texts: Iterable[str]) -> dict[str, list[Any]]:
    """From texts such as `channel.loss=0,0.1`. A value may be any that `--set` takes."""
    sweeps = {}
    for text in texts:
        key, _, listed = (each.strip() for each in text.partition("="))
        values = parse_value(f"[{listed}]")
        if not isinstance(values, list):
            values = [parse_value(each) for each in listed.split(",")]
        if not values or "" in values:
            raise CosimError(f"'{text}' is not KEY=A,B,C; write for instance channel.loss=0,0.1")
        if key in sweeps:
            raise CosimError(f"{key} is swept twice; give all its values in one --sweep")
        sweeps[key] = values
    return sweeps


def expand(
    scenario: Scenario, agents: Sequence[str], sweep: Mapping[str, Iterable[Any]]
) -> list[Job]:
    """Without `agents`, the scenario's own. Without a sweep, a case has its agent's name."""
    values = {key: _plain(key, each) for key, each in sweep.items()}
    if "agent.name" in values:
        if agents:
            raise CosimError("Name the agents with --agent or in a sweep of agent.name, not both")
        agents = values.pop("agent.name")
    if (count := max(len(agents), 1) * math.prod(map(len, values.values()))) > MAX_CASES:
        raise CosimError(f"This sweep has {count:,} cases; the limit is {MAX_CASES:,}. Split it")
    own = "mixed" if scenario.groups else scenario.agent.name
    jobs: dict[str, Job] = {}
    for *combination, agent in itertools.product(*values.values(), agents or [""]):
        point = dict(zip(values, combination, strict=True))
        name = " ".join([agent or own, *(f"{key}={_shown(each)}" for key, each in point.items())])
        if name in jobs:
            raise CosimError(f"'{name}' comes twice; give each agent and each swept value once")
        changes = point | ({"agent.name": agent} if agent else {})
        jobs[name] = Job(name, agent or own, changed(scenario, changes), point)
    return list(jobs.values())


def _plain(key: str, values: Iterable[Any]) -> list[Any]:
    """As JSON holds them. They may come as paths, a range or a numpy array."""
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    if not is_list or not (values := list(values)):
        raise CosimError(f"The sweep of {key} needs a list of values")
    return list(to_jsonable_python(values, fallback=lambda number: number.tolist()))


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value).decode()
