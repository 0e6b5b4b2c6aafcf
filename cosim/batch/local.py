"""Worker processes on this machine. One that dies or hangs costs only the chunk that it held."""

import gc
import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from multiprocessing.connection import Connection, wait

from cosim.batch.backlog import Backlog
from cosim.batch.chunk import Chunk, Failure, Outcome
from cosim.batch.worker import Worker
from cosim.interrupts import undisturbed
from cosim.results.provenance import agents_of
from cosim_agents.processes.rehearsal import rehearse
from cosim_agents.processes.system import exit_cause
from cosim_agents.registry import AGENTS, built_in_agent
from cosim_protocol.errors import CosimError

REPORT_EVERY_S = 0.2
GRACE_S = 10.0  # for a worker to dismiss its agents


def available_cores() -> int:
    """Those that a job scheduler or `taskset` allows, where the system can tell."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(backlog: Backlog, count: int) -> None:
    _load_agents(backlog.waiting)
    workers: list[_Process] = []
    try:
        while backlog.waiting or any(worker.chunk for worker in workers):
            while backlog.waiting:
                if idle := [worker for worker in workers if not worker.chunk]:
                    idle[0].take(backlog.waiting.popleft())
                elif len(workers) < count:
                    with undisturbed():
                        workers.append(_Process())
                else:
                    break
            wait([worker.pipe for worker in workers if worker.chunk], timeout=1)
            for worker in workers:
                worker.report_to(backlog)
            workers = [worker for worker in workers if not worker.pipe.closed]
    finally:
        with undisturbed():
            for worker in workers:
                worker.stop()
            for worker in workers:
                worker.close()


def _load_agents(chunks: Iterable[Chunk]) -> None:
    """Here, once: otherwise every worker would compile them on a first run."""
    scenarios = {
        name: chunk.scenario for chunk in chunks for name in agents_of(chunk.scenario).values()
    }
    for name in scenarios.keys() & AGENTS:
        with suppress(CosimError):  # a worker meets it too, and fails that case alone
            rehearse(built_in_agent(name), scenarios[name].briefing())


class _Process:
    def __init__(self) -> None:
        self.chunk: Chunk | None = None
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.Process(target=_work, args=(theirs,))
        self.process.start()
        theirs.close()

    def take(self, chunk: Chunk) -> None:
        self.chunk, self._runs_done, self._deadline_s = chunk, 0.0, math.inf
        with suppress(OSError):  # it has died, which `report_to` finds out
            self.pipe.send(chunk)

    def report_to(self, backlog: Backlog) -> None:
        if not (chunk := self.chunk):
            return
        runs_before = self._runs_done
        if outcome := self._listen(chunk):
            self.chunk = None
            backlog.progress.done -= runs_before  # the backlog counts whole runs
            backlog.settle(chunk, outcome)
        else:
            backlog.progress.advance(self._runs_done - runs_before)

    def stop(self) -> None:
        if self.chunk:
            self.process.terminate()
        else:
            with suppress(OSError):
                self.pipe.send(None)

    def close(self) -> None:
        self.process.join(GRACE_S)
        self.process.kill()
        self.process.join()
        self.pipe.close()

    def _listen(self, chunk: Chunk) -> Outcome | None:
        is_alive = self.process.is_alive()  # its own children may hold the pipe open
        try:
            while self.pipe.poll():
                if not isinstance(message := self.pipe.recv(), float):
                    outcome: Outcome = message
                    return outcome
                self._runs_done = message * len(chunk.runs)
                self._deadline_s = time.monotonic() + chunk.patience_s(message)
        except (EOFError, OSError):
            is_alive = False
        if not is_alive:
            self.close()
            return Failure(_cause_of_death(self.process.exitcode or 0))
        if time.monotonic() > self._deadline_s:
            self.process.kill()
            self.close()
            return Failure("The agent hung in a step. If it is only slow, raise server.timeout_s")
        return None


def _cause_of_death(status: int) -> str:
    remedy = ". If memory ran out, lower --workers or batch.runs_per_chunk" * (status == -9)
    return f"The worker ended: {exit_cause(status)}{remedy}"


def _work(pipe: Connection) -> None:
    # Ctrl-C reaches the whole process group; the parent then ends the workers with SIGTERM.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # A plug-in's step makes thousands of short-lived lists, which would set off collection after
    # collection of everything that has been imported.
    gc.freeze()
    gc.set_threshold(100_000)
    last_share, last_s = 0.0, 0.0

    def report(share: float) -> None:
        nonlocal last_share, last_s
        if not last_share or share in (0, 1) or time.monotonic() - last_s > REPORT_EVERY_S:
            last_share, last_s = share, time.monotonic()
            pipe.send(float(share))

    with suppress(EOFError, ConnectionError), closing(Worker()) as worker:
        while chunk := pipe.recv():
            pipe.send(worker.attempt(chunk, report))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
