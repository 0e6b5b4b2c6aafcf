"""What a worker does with a chunk, on this machine or in a cluster."""

import os
import sys
import traceback
import uuid
from collections.abc import Callable

from threadpoolctl import threadpool_limits

from cosim.batch.chunk import Chunk, Failure, Outcome
from cosim.batch.worlds import trace_of
from cosim.live.crew import Crew
from cosim.problems import STORAGE_FAULTS, problem_of
from cosim.results.counting import with_tallies
from cosim.results.recorder import Recorder
from cosim.simulator import Simulator
from cosim_agents.processes.system import ONE_THREAD
from cosim_protocol.errors import CosimError


class Worker:
    """Keeps its agents' processes and connections for as long as the chunks ask for the same."""

    def __init__(self) -> None:
        self._crew: Crew | None = None
        self._crew_is_for: object = None

    def attempt(self, chunk: Chunk, report: Callable[[float], None] = lambda _: None) -> Outcome:
        """`report` is told the share of the steps that are done."""
        is_set_up = False
        try:
            _use_one_thread()
            crew = self._crew_for(chunk)
            simulator = Simulator(chunk.scenario, trace_of(chunk.world, chunk.scratch), chunk.runs)
            fleet = crew.fleet(simulator.seats, chunk.scenario.briefing())
            is_set_up = True
            folder, is_first = chunk.scratch / uuid.uuid4().hex, chunk.runs[0] == 0
            with Recorder(folder, simulator, crew.centralised, crew.groups, is_first) as recorder:
                report(0)
                for step, record in enumerate(simulator.run(fleet), 1):
                    recorder.add(record)
                    report(step / simulator.world.steps)
            part = with_tallies(recorder.part.with_notes(crew.faults))
            if not chunk.scenario.batch.keep_packets:
                part.without("packets")
            if crew.faults:
                self.close()  # the next run begins with all its agents
        except (Exception, SystemExit) as error:
            self.close(error)
            if isinstance(error, OSError) and error.errno in STORAGE_FAULTS:
                return Failure(problem_of(error), of_batch=True)
            is_explained = isinstance(error, CosimError)
            of_case, details = is_explained and not is_set_up, traceback.format_exc()
            return Failure(problem_of(error), details, of_case, is_explained=is_explained)
        return folder

    def close(self, error: BaseException | None = None) -> None:
        crew, self._crew = self._crew, None
        if crew:
            crew.close(error)

    def _crew_for(self, chunk: Chunk) -> Crew:
        scenario = chunk.scenario
        wanted = (scenario.agent.name, scenario.groups, scenario.server)
        if self._crew is None or wanted != self._crew_is_for:
            self.close()
            self._crew = Crew(scenario, "launched" if chunk.over_zeromq else "here")
            self._crew_is_for = wanted
        return self._crew


def _use_one_thread() -> None:
    os.environ.update(ONE_THREAD)  # for the libraries that are not loaded yet
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
