import os
import subprocess
from pathlib import Path

import psutil

from cosim.simulator import seats_for
from tests.processes import COSIM

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
SMALL = {"world.steps": 20, "world.vehicles": 8, "batch.runs_per_chunk": 2}
UNLUCKY = "tests.batch.plugins:Unlucky"


def unlucky(fate, run, signals):
    """Settings under which `Unlucky` meets its fate in this run."""
    seed = int(seats_for(0, [run], 1).seeds[0, 0])
    return SMALL | {"agent.options": {"fate": fate, "seed": seed, "signals": str(signals)}}


def start(*arguments, settings=SMALL, cwd):
    """A `cosim` command in a process group of its own."""
    flat = {key: value for key, value in settings.items() if not isinstance(value, dict)}
    flat |= {f"agent.options.{k}": v for k, v in settings.get("agent.options", {}).items()}
    assignments = [f"--set={key}={value}" for key, value in flat.items()]
    return psutil.Popen(
        [COSIM, *map(str, arguments), *assignments],
        cwd=cwd,
        env=ENVIRONMENT,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )


def complete(*arguments, **how):
    process = start(*arguments, **how)
    output = process.communicate()[0]
    return process.returncode, output


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def rows(table):
    """As text, in which NaN equals NaN."""
    return repr(table.to_pydict())


def assert_same(result, other):
    assert result.summary == other.summary
    for name in ("estimates", "packets"):
        assert rows(result.table(name)) == rows(other.table(name))
    for name in ("runs", "over_time", "error_cdf"):
        assert rows(getattr(result, name)) == rows(getattr(other, name))
