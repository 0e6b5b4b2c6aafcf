"""A chunk is the runs of one case that a worker simulates side by side."""

import errno
import os
import sys
import traceback
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from cosim.batch.fleets import open_fleet
from cosim.batch.worlds import trace_of
from cosim.results.counting import with_tallies
from cosim.results.finish import problem_of
from cosim.results.recorder import Recorder
from cosim.scenario import Scenario
from cosim.simulator import Simulator
from cosim_bridge.worlds.settings import WorldSettings
from cosim_protocol.errors import CosimError

STORAGE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@dataclass(frozen=True)
class Chunk:
    case: str
    scenario: Scenario
    world: WorldSettings
    runs: range
    over_zeromq: bool
    scratch: Path  # where parts are written until the batch takes them in

    def patience_s(self, share_done: float) -> float:
        return float("inf")


@dataclass(frozen=True)
class Failure:
    reason: str
    details: str = ""
    of_case: bool = False  # its agents could not even be set up, so every run would fail alike
    of_batch: bool = False  # no other chunk can succeed either


Outcome = Path | Failure  # the folder of a finished part, or why there is none
Report = Callable[[float], None]  # is told the share of the steps that are done


def attempt(chunk: Chunk, report: Report = lambda share: None) -> Outcome:
    """What a worker does, on this machine or in a cluster."""
    folder = chunk.scratch / uuid.uuid4().hex
    is_set_up = False
    try:
        _use_one_thread()
        simulator = Simulator(chunk.scenario, trace_of(chunk.world, chunk.scratch), chunk.runs)
        with ExitStack() as stack:
            fleet = stack.enter_context(open_fleet(chunk.scenario, simulator.seats))
            is_set_up = True
            recorder = stack.enter_context(
                Recorder(folder, simulator, fleet.centralised, {}, chunk.runs[0] == 0)
            )
            report(0)
            for step, record in enumerate(simulator.run(fleet), 1):
                recorder.add(record)
                report(step / simulator.world.steps)
        part = with_tallies(recorder.part)
        if not chunk.scenario.batch.keep_packets:
            part.without("packets")
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno in STORAGE_FAULTS:
            return Failure(f"Cannot write the result: {error.strerror}. Make room", of_batch=True)
        is_ours = isinstance(error, CosimError)
        return Failure(problem_of(error), traceback.format_exc(), is_ours and not is_set_up)
    return folder


def _use_one_thread() -> None:
    """The workers fill the cores already, and sums then never depend on the number of cores."""
    for library in ("OMP", "OPENBLAS", "MKL"):  # for those not loaded yet
        os.environ[f"{library}_NUM_THREADS"] = "1"
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
