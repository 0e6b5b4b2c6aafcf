"""Writes the benchmark's page, its figures and its numbers."""

from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cosim.particle_benchmark.tables import MEASURES, Trials, measure_table, target_table
from cosim.particle_benchmark.tasks import TASKS
from cosim.particle_benchmark.trials import Budget
from cosim.report.content import Axis, Document, Figure, Section, Series
from cosim.report.export import publish
from cosim.results.files import write_json
from cosim.results.statistics import mean_interval

SMOOTHED_EPISODES = 10


def write_report(trials: Trials, budget: Budget, out: Path, kind: str) -> Path:
    by_seed: dict[str, dict[str, dict[str, list[float]]]] = {}
    for (task, method), trial in trials.items():
        measured = {name: measure.of_seeds(trial) for name, measure in MEASURES.items()}
        by_seed.setdefault(task, {})[method] = measured
    versions = {package: version(package) for package in ("cosim", "mpe2")}
    summary = {"versions": versions, "budget": budget.model_dump(), "tasks": by_seed}
    write_json(out / "summary.json", summary)
    return publish(_document(trials, budget), out, kind)


def _document(trials: Trials, budget: Budget) -> Document:
    tables = [*(measure_table(trials, measure) for measure in MEASURES), target_table(trials)]
    tasks = dict.fromkeys(task for task, _ in trials)
    figures = [_returns(trials, task, training) for task in tasks for training in (True, False)]
    return Document(
        "MAKF-SR on the particle environments",
        f"Means over {budget.seeds} seeds, with 95% intervals",
        [
            Section(
                "Tables 1-3",
                [table for table in tables if table.rows],
                f"Methods train for {budget.episodes} episodes, or for {budget.long_steps} steps "
                "where the name ends in -long (three times as many in the competition). They then "
                f"act greedily for {budget.test_episodes} episodes. All meet one reward and the "
                "same starting positions. The method named paper is MAKF-SR with the paper's "
                "settings; tuned and traced are our changes to it.",
            ),
            Section(
                "Fig. 2",
                [figure for figure in figures if figure.series],
                f"Running means over up to {SMOOTHED_EPISODES} episodes.",
            ),
        ],
        [
            "The paper does not define its environments or rewards, so its numbers are context "
            "and not targets."
        ],
    )


def _returns(trials: Trials, task: str, training: bool) -> Figure:
    series = []
    for (its_task, method), trial in trials.items():
        seeds = trial.training if training else trial.testing
        # On a budget of steps, seeds train for different numbers of episodes.
        if its_task == task and seeds and not (training and method.endswith("-long")):
            returns = np.array([seed.returns for seed in seeds])
            window = min(SMOOTHED_EPISODES, returns.shape[1])
            smoothed = sliding_window_view(returns, window, axis=1).mean(axis=-1)
            episodes = np.arange(window, returns.shape[1] + 1)
            series.append(Series(method, episodes, *mean_interval(smoothed)))
    phase = "training" if training else "testing"
    title = f"{TASKS[task].title}, {phase}"
    return Figure(f"fig2-{task}-{phase}", title, Axis("Episode"), Axis("Return"), series)
