"""Runs the cases of one experiment, and works out figures from them run by run."""

import io
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cosim.batch.runner import Execution, run_jobs
from cosim.batch.sweep import Job
from cosim.dotted_keys import changed
from cosim.report.cases import Case
from cosim.report.content import Number
from cosim.results.statistics import mean_interval
from cosim.scenario import Scenario
from cosim_protocol.arrays import Floats
from cosim_protocol.errors import CosimError

Changes = Mapping[str, Any]


@dataclass(frozen=True)
class Bench:
    scenario: Scenario
    runs: int
    folder: Path
    how: Execution
    weights: Path | None  # of icp-mappo

    def run(self, name: str, cases: Mapping[str, Changes]) -> dict[str, Case]:
        """A batch in a folder of its own, which resumes by itself."""
        jobs = [Job(key, key, self._scenario(changes)) for key, changes in cases.items()]
        print(f"{self.folder / name}: {len(jobs)} cases", flush=True)
        with redirect_stdout(io.StringIO()):  # its table of all pairs would bury ours
            result = run_jobs(jobs, self.runs, self.folder / name, self.how)
        if result.partial:
            problems = ["Some runs failed; the same command tries them again."]
            raise CosimError("\n".join(problems + result.summary["problems"]))
        return {key: Case(result, key) for key in cases}

    def _scenario(self, changes: Changes) -> Scenario:
        weights = self.weights if changes["agent.name"].startswith("icp-mappo") else None
        return changed(self.scenario, {**changes, "agent.weights": weights})


def of_runs(case: Case, metric: str) -> Floats:
    return case.columns("runs")[metric]


def rmse_of_runs_m(case: Case, steps: range) -> Floats:
    """Each run's RMSE in these steps."""
    rows = case.result.table("estimates", case.key)
    run, step, error_m = (rows[name].to_numpy() for name in ("run", "step", "error_m"))
    kept = (step >= steps.start) & (step < steps.stop) & np.isfinite(error_m)
    run, runs = run[kept], case.entry["runs"]
    with np.errstate(invalid="ignore"):
        return np.sqrt(np.bincount(run, error_m[kept] ** 2, runs) / np.bincount(run, None, runs))


def mean(per_run: Floats, digits: int = 3) -> Number:
    value, low, high = map(float, mean_interval(per_run))
    return Number(value, low, high, digits)


def percent_below(lower: Floats, reference: Floats | float) -> Number:
    return mean(100 * (1 - lower / reference), digits=1)
