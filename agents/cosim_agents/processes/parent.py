"""The process that loads the agents once and starts one child per seat. See `Launcher`.

Orders come on standard input, and reports leave on standard output. When the input ends, as it does
even after kill -9 of the command, this process and all that it started end too.
"""

import gc
import os
import pickle
import queue
import sys
import threading
import time
from contextlib import suppress
from typing import BinaryIO

from cosim_agents.plugins import agent_class
from cosim_agents.processes.children import CommandChild, PythonChild
from cosim_agents.processes.orders import Exit, Launch, Preload, Program
from cosim_agents.processes.system import DEFAULT_START_METHOD, end_family
from cosim_agents.registry import AGENTS, built_in_agent
from cosim_protocol.client import AgentClass, describe, is_centralised
from cosim_protocol.errors import CosimError

TICK_S = 0.05


class Parent:
    def __init__(self, orders: BinaryIO, reports: BinaryIO) -> None:
        self._orders: queue.SimpleQueue[Preload | Launch] = queue.SimpleQueue()
        self._reports = reports
        self._loaded: dict[Program, AgentClass] = {}
        self._children: dict[CommandChild | PythonChild, str | None] = {}  # and their seats
        threading.Thread(target=self._read, args=(orders,), daemon=True).start()

    def serve(self) -> None:
        while True:
            try:
                order = self._orders.get(timeout=TICK_S)
                self._preload(order) if isinstance(order, Preload) else self._launch(order)
            except queue.Empty:
                self._report_exits()
            except Exception as error:
                self._report(CosimError(describe(error)))

    def _preload(self, order: Preload) -> None:
        sys.path[:] = order.python_path
        self._start_method = order.start_method or DEFAULT_START_METHOD
        self._briefing = order.briefing
        for program in order.programs:
            self._load(program)

    def _load(self, program: Program) -> None:
        if program.agent is None or program in self._loaded:
            return
        if program.agent in AGENTS:
            from cosim_agents.processes.rehearsal import rehearse  # a plug-in need not load numba

            rehearse(built_in_agent(program.agent), self._briefing)
        self._loaded[program] = agent_class(program.agent, program.folder)
        gc.freeze()  # else the collector writes to, and so copies, every shared page

    def _launch(self, order: Launch) -> None:
        program, accesses = order.program, order.accesses
        if program.agent is None:
            for access in accesses:
                self._children[CommandChild(program, access)] = access.seat
            return
        self._load(program)
        for access in accesses[:1] if is_centralised(self._loaded[program]) else accesses:
            self._children[PythonChild(program, access, self._start_method)] = access.seat

    def _report_exits(self) -> None:
        for child in list(self._children):
            if ending := child.ending():
                seat = self._children.pop(child)
                self._report(Exit(seat, ending.cause, ending.run_is_over, len(self._children)))

    def _report(self, report: Exit | CosimError) -> None:
        with suppress(BrokenPipeError):  # the command has gone, as `_read` sees too
            pickle.dump(report, self._reports)
            self._reports.flush()

    def _read(self, orders: BinaryIO) -> None:
        """In a thread, so that a slow import cannot keep the process alive."""
        try:
            while isinstance(order := pickle.load(orders), Preload | Launch):
                self._orders.put(order)
            deadline_s = time.monotonic() + order
            while self._children and time.monotonic() < deadline_s:
                time.sleep(0.01)
        finally:
            end_family(os.getpid())


def main() -> None:
    orders, reports = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Agents read nothing, and what they print goes to standard error.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    Parent(orders, reports).serve()


if __name__ == "__main__":
    main()
