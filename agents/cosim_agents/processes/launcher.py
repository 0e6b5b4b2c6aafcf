"""Starts agent processes, tells of their ends, and leaves none behind."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress

from cosim_agents.processes.orders import Exit, Launch, Preload, Program
from cosim_agents.processes.system import ONE_THREAD, end_family, open_many_files
from cosim_protocol.briefing import Briefing
from cosim_protocol.connection import Access
from cosim_protocol.errors import CosimError

GRACE_S = 5.0  # for an agent to save its work after the run


class Launcher:
    """The handle of a parent process for agents, which begins to load `programs` at once.

    That process is a new interpreter, so no agent can inherit the truth or a script's state.
    """

    def __init__(
        self,
        programs: Sequence[Program],
        briefing: Briefing | None = None,
        start_method: str | None = None,
    ) -> None:
        open_many_files()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "cosim_agents.processes.parent"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"NUMBA_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the command, which ends them in good order
        )
        self._reports: queue.SimpleQueue[Exit | CosimError] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read_reports, daemon=True)
        self._reader.start()
        self._order(Preload(list(programs), briefing, start_method, sys.path))

    def launch(self, program: Program, accesses: Sequence[Access]) -> None:
        self._order(Launch(program, list(accesses)))

    def exits(self) -> Iterator[Exit]:
        """The processes that have ended since the last call."""
        has_ended = self._process.poll() is not None
        while not self._reports.empty():
            if isinstance(report := self._reports.get(), CosimError):
                raise report
            yield report
        if has_ended:
            raise CosimError(f"The agents' parent process ended with {self._process.returncode}")

    def close(self, grace_s: float = 0.0) -> None:
        """Ends every process, after giving them some time to end by themselves."""
        assert self._process.stdin
        try:
            self._order(grace_s)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(grace_s + 2)
        finally:
            end_family(self._process.pid, is_alive=self._process.poll() is None)
            self._process.wait()
            with suppress(OSError):
                self._process.stdin.close()

    def _order(self, order: Preload | Launch | float) -> None:
        assert self._process.stdin
        with suppress(OSError):  # it has ended, as `exits` will say
            pickle.dump(order, self._process.stdin)
            self._process.stdin.flush()

    def _read_reports(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._reports.put(pickle.load(pipe))
