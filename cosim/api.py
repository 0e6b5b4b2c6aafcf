"""Batches from Python, for scripts and notebooks."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cosim.batch.runner import Execution, run_jobs
from cosim.batch.sweep import Job, expand
from cosim.dotted_keys import changed
from cosim.results.result import Result
from cosim.scenario import Scenario
from cosim.scenario_files import load_scenario

Agent = str | Path | type  # a name, a file or a class


def make_scenario(
    source: str | Path | Scenario = "town02", set: Mapping[str, Any] | None = None
) -> Scenario:
    """A built-in scenario, a TOML file or another scenario, with these dotted keys changed."""
    base = source if isinstance(source, Scenario) else load_scenario(source)
    return changed(base, set or {})


def run_batch(
    scenario: str | Path | Scenario = "town02",
    agents: Agent | Iterable[Agent] = (),
    *,
    runs: int = 40,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    set: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    cluster: Any = None,
    zeromq: bool = False,
    report: bool = True,
) -> Result:
    """`cosim batch`: each agent with each combination of the swept values, on the same noise.

    `cluster` is a Dask scheduler's address, a scheduler file or a Dask cluster object. The same
    call resumes a batch that stopped. Failed runs give a warning and a result that is `partial`.
    """
    names = list(map(_name_of, [agents] if isinstance(agents, Agent) else agents))
    jobs = expand(make_scenario(scenario, set), names, sweep or {})
    return _run(jobs, runs, out, Execution(workers, cluster, zeromq, report))


def run_cases(
    cases: Mapping[str, Scenario],
    *,
    runs: int = 40,
    out: str | Path | None = None,
    workers: int | None = None,
    cluster: Any = None,
    zeromq: bool = False,
    report: bool = True,
) -> Result:
    """Like `run_batch`, for any scenarios. Their names are the keys of the result's `agents`."""
    jobs = [Job(name, name, scenario) for name, scenario in cases.items()]
    return _run(jobs, runs, out, Execution(workers, cluster, zeromq, report))


def _run(jobs: Sequence[Job], runs: int, out: str | Path | None, how: Execution) -> Result:
    result = run_jobs(jobs, runs, None if out is None else Path(out), how)
    if result.partial:
        warnings.warn("\n".join(result.summary["problems"]), stacklevel=3)
    return result


def _name_of(agent: Agent) -> str:
    return f"{agent.__module__}:{agent.__qualname__}" if isinstance(agent, type) else str(agent)
