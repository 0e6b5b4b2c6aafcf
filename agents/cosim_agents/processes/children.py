"""The two kinds of agent process, as their parent sees them."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

from cosim_agents.plugins import agent_class
from cosim_agents.processes.orders import Program
from cosim_agents.processes.system import exit_cause
from cosim_protocol.client import describe, take_part
from cosim_protocol.connection import Access, BridgeEnded
from cosim_protocol.errors import CosimError


@dataclass(frozen=True)
class Ending:
    cause: str | None  # None: it ended well
    run_is_over: bool = False


class CommandChild:
    def __init__(self, program: Program, access: Access) -> None:
        first, *arguments = program.command
        if first == "python":  # the one that has cosim installed, activated or not
            first = sys.executable
        try:
            self._process = subprocess.Popen(
                [first if os.sep in first else shutil.which(first) or first, *arguments],
                cwd=program.folder,
                env=os.environ | access.as_environment(),
            )
        except OSError as error:
            remedy = f". For a script, give: python {first}" * first.endswith(".py")
            raise CosimError(
                f"Cannot run '{first}' in {program.folder.absolute()}: {error.strerror}{remedy}"
            ) from None

    def ending(self) -> Ending | None:
        status = self._process.poll()
        return None if status is None else Ending(exit_cause(status) if status else None)


class PythonChild:
    def __init__(self, program: Program, access: Access, start_method: str) -> None:
        context = multiprocessing.get_context(start_method)
        self._last_words, pipe = context.Pipe(duplex=False)
        arguments = (program, access, pipe)
        self._process = context.Process(target=_serve, args=arguments)  # type: ignore[attr-defined]
        self._process.start()
        pipe.close()

    def ending(self) -> Ending | None:
        status = self._process.exitcode
        if not status:
            return None if status is None else Ending(None, run_is_over=True)
        with suppress(EOFError, OSError):
            if self._last_words.poll():
                ending: Ending = self._last_words.recv()
                return ending
        return Ending(exit_cause(status))


def _serve(program: Program, access: Access, last_words: Connection) -> None:
    """A fault goes to the parent, so that the user reads it once and not from every vehicle."""
    assert program.agent
    try:
        take_part(agent_class(program.agent, program.folder), access, program.agent)
    except Exception as error:
        last_words.send(Ending(describe(error), isinstance(error, BridgeEnded)))
        sys.exit(1)
