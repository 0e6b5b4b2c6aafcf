"""One method on one task: trained, tested, and stored so that it never has to run twice."""

import time
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from cosim.particle_benchmark.deep import Ddpg, Dqn, Maddpg
from cosim.particle_benchmark.play import Episodes, Team, play
from cosim.particle_benchmark.tasks import TASKS, Task
from cosim.particle_benchmark.teams import Motionless, Random, SuccessorTeam
from cosim_agents.makf_sr.presets import PRESETS
from cosim_protocol.errors import CosimError
from cosim_protocol.files import write_text
from cosim_protocol.settings import Settings

DEEP_TEAMS: dict[str, type[Dqn | Ddpg]] = {"dqn": Dqn, "ddpg": Ddpg, "maddpg": Maddpg}
UNTRAINED_TEAMS = {"random": Random, "motionless": Motionless}
METHODS = (*PRESETS, *DEEP_TEAMS, *(f"{name}-long" for name in DEEP_TEAMS), *UNTRAINED_TEAMS)


class Budget(Settings):
    seeds: int = Field(8, ge=2, le=256)
    episodes: int = Field(100, ge=1)
    """Training episodes of every method but the `-long` ones."""
    long_steps: int = Field(15_000, ge=1)
    """Training steps of the `-long` methods; three times as many in the competition."""
    test_episodes: int = Field(100, ge=1)


class Trial(BaseModel):
    format: Literal[1] = 1
    budget: Budget
    training: list[Episodes]
    """One for each seed; empty for a method that does not learn."""
    testing: list[Episodes]
    cpu_s: float


def run_trial(task_name: str, method: str, budget: Budget) -> Trial:
    started = time.process_time()
    task, seeds = TASKS[task_name], budget.seeds
    team = _team(task, method, seeds)
    if method in UNTRAINED_TEAMS:
        training = []
    elif method.endswith("-long"):
        steps = budget.long_steps * task.long_factor
        training = play(task, team, seeds, training=True, steps=steps)
    else:
        training = play(task, team, seeds, training=True, episodes=budget.episodes)
    testing = play(task, team, seeds, training=False, episodes=budget.test_episodes)
    cpu_s = time.process_time() - started
    return Trial(budget=budget, training=training, testing=testing, cpu_s=cpu_s)


def stored_trial(folder: Path, task: str, method: str, budget: Budget) -> Trial:
    """The trial that `folder` holds, which is run first if it is not there yet."""
    path = folder / f"{task}.{method}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_text(path, run_trial(task, method, budget).model_dump_json())
    return _read(path)


def refuse_other_budgets(folder: Path, budget: Budget) -> None:
    for path in sorted(folder.glob("*.json")):
        if (stored := _read(path).budget) != budget:
            raise CosimError(
                f"{path} was run with {stored}, not {budget}. "
                "Use those settings again, or choose another --out folder."
            )


def _read(path: Path) -> Trial:
    try:
        return Trial.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise CosimError(
            f"{path} is damaged or from another version. Delete it to run that trial again."
        ) from error


def _team(task: Task, method: str, seeds: int) -> Team:
    if method in PRESETS:
        return SuccessorTeam(task, seeds, method)
    if method in UNTRAINED_TEAMS:
        return UNTRAINED_TEAMS[method]()
    name, _, long = method.partition("-")
    return DEEP_TEAMS[name](task, seeds, steps_per_update=8 if long else 2)
