"""One launched agent, and the server that talks to it."""

import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from cosim_agents.processes.launcher import Launcher
from cosim_agents.processes.orders import Exit, Program
from cosim_bridge.server.listener import TICK_S
from cosim_bridge.server.seating import SeatGroup
from cosim_bridge.server.server import AgentFault, Server
from cosim_bridge.server.settings import ServerSettings
from cosim_protocol.briefing import Briefing
from cosim_protocol.codec import Message
from cosim_protocol.fleet import Seats
from cosim_protocol.messages import Answer

SEED = 2**48 - 12_345
VEHICLE = 3  # not 0, which an agent might send without looking


class Session:
    """A centralised agent holds two vehicles, which are asked the same."""

    def __init__(self, command: Sequence[str], centralised: bool, timeout_s: float) -> None:
        self._program = Program(command=tuple(command))
        self._vehicles = [0, 1] if centralised else [VEHICLE]
        self._fleet_size = len(self._vehicles) if centralised else VEHICLE + 1
        self._timeout_s = timeout_s

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            settings = ServerSettings(
                secret_file=folder / "secret",
                timeout_s=self._timeout_s,
                join_timeout_s=self._timeout_s,
            )
            self._server = Server(settings, self._refuse_exits, strict=True)
            stack.callback(self._server.listener.close)
            self._launcher = Launcher([])
            stack.callback(self._launcher.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def seat(self) -> None:
        """The seat is open to whoever has the secret, so that `cosim agent` can take it too."""
        group = SeatGroup("checked", self._vehicles)
        access = replace(self._server.listener.access, seat=group.name)
        self._launcher.launch(self._program, [access])
        self.hello = self._server.seat([group], self._fleet_size)[self._vehicles[0]]

    def start(self, briefing: Briefing) -> None:
        seeds = np.full((1, len(self._vehicles)), SEED, np.uint64)
        self._server.start(briefing, Seats(np.array(self._vehicles), seeds))

    def ask(self, request: Message) -> Answer:
        self._server.ask({each: request | {"vehicle": each} for each in self._vehicles})
        return self._server.answers()[self._vehicles[0]]

    def tell(self, message: Message) -> None:
        for identity in self._server.seating.clients:
            self._server.listener.send(identity, message)

    def stop(self) -> Exit | None:
        """How the process ended; None if it is still running when the timeout ends."""
        self.tell({"type": "stop", "failure": None})
        return self._ending()

    def vanish(self) -> Exit | None:
        """Like `stop`, for a bridge that was killed."""
        self._server.listener.close()
        return self._ending()

    def _ending(self) -> Exit | None:
        for _ in range(round(5 * self._timeout_s / TICK_S)):
            for ended in self._launcher.exits():
                return ended
            time.sleep(TICK_S / 5)
        return None

    def _refuse_exits(self) -> tuple[()]:
        for ended in self._launcher.exits():
            raise AgentFault(ended.fault)
        return ()
