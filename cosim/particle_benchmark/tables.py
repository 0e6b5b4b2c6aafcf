"""The counterparts of the paper's Tables 1-3, with intervals over seeds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cosim.particle_benchmark.paper import COLUMNS, TARGETS, reported
from cosim.particle_benchmark.tasks import TASKS
from cosim.particle_benchmark.trials import Trial
from cosim.report.content import Cell, Number, Table
from cosim.results.statistics import mean_interval

Trials = dict[tuple[str, str], Trial]
"""By task and method."""


class Measure(NamedTuple):
    title: str
    note: str
    digits: int
    of_seeds: Callable[[Trial], list[float]]


MEASURES = {
    "loss": Measure(
        "Table 1: loss in training",
        "MAKF-SR's is the squared error of one reward, and the networks' the squared "
        "temporal-difference error of a return. They cannot be compared with each other.",
        2,
        lambda trial: [seed.loss for seed in trial.training if seed.loss is not None],
    ),
    "reward": Measure(
        "Table 2: reward per step",
        "The paper says per episode, but its numbers for tag are too small for that: leaving "
        "the square alone costs 50.",
        3,
        lambda trial: [sum(seed.returns) / sum(seed.steps) for seed in trial.testing],
    ),
    "return": Measure(
        "Return per episode",
        "The mean over all agents, so in tag most of what predators win cancels what prey lose.",
        1,
        lambda trial: [float(np.mean(seed.returns)) for seed in trial.testing],
    ),
    "steps": Measure(
        "Table 3: steps per episode",
        "Tag ends when anyone leaves the square, or after 100 steps. The others last 25 steps.",
        1,
        lambda trial: [float(np.mean(seed.steps)) for seed in trial.testing],
    ),
    "contacts": Measure(
        "Contacts per episode",
        "Steps in which a predator touches a prey, or the cooperating agents each other.",
        2,
        lambda trial: [float(np.mean(seed.contacts)) for seed in trial.testing],
    ),
}


def measure_table(trials: Trials, measure: str) -> Table:
    """A row for each method, and below it the paper's numbers where it gives them."""
    tasks, methods = (list(dict.fromkeys(names)) for names in zip(*trials, strict=True))
    title, note, digits, of_seeds = MEASURES[measure]
    rows: list[list[Cell]] = []
    for method in methods:
        ours = [_mean(of_seeds(trials[task, method]), digits) for task in tasks]
        theirs = [reported(measure, task, method) for task in tasks]
        if any(ours):
            rows.append([method, *ours])
        if any(theirs):
            texts = [None if value is None else f"{value:.7g}" for value in theirs]
            rows.append([f"{COLUMNS[method]}, as published", *texts])
    return Table(measure, title, ["Method", *(TASKS[task].title for task in tasks)], rows, note)


def target_table(trials: Trials) -> Table:
    rows: list[list[Cell]] = []
    for task, method, measure, above in TARGETS:
        if (task, method) in trials:
            values = MEASURES[measure].of_seeds(trials[task, method])
            verdict = "met" if np.mean(values) > above else "NOT MET"
            target = f"{measure} above {above:g}"
            rows.append([TASKS[task].title, method, target, _mean(values, 1), verdict])
    columns = ["Task", "Method", "Target", "Measured", "Verdict"]
    return Table("targets", "Learning targets", columns, rows, "Ours, for the default budget.")


def _mean(values: list[float], digits: int) -> Number | None:
    if not values:
        return None
    mean, low, high = map(float, mean_interval(values))
    return Number(mean, low, high, digits)
