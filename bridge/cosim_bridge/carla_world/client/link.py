"""The client's side of the pipes to the bridge."""

import contextlib
import os
import pickle
import threading
import time
from typing import NoReturn

from cosim_bridge.carla_world.messages import GRACE_S, Job, SimulationSettings, TakingOver


class Stopped(Exception):
    """The bridge wants no more, or has died."""


class Link:
    def __init__(self) -> None:
        # The library prints to standard output, so the messages get a descriptor of their own.
        self._pipe = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._stopped = False
        self.original: SimulationSettings | None = None

    def post(self, message: object) -> None:
        """Send, whether or not the bridge still listens."""
        with contextlib.suppress(OSError):
            self._pipe.write(pickle.dumps(message))
            self._pipe.flush()

    def send(self, message: object) -> None:
        if self._stopped:
            raise Stopped
        self.post(message)

    def taking_over(self, original: SimulationSettings) -> None:
        self.original = original
        self.send(TakingOver(original))

    def become(self, job: Job) -> NoReturn:
        """Replace this process, stuck threads and all, by a new client on the same pipes."""
        os.dup2(self._pipe.fileno(), 1)
        # The library's sockets would stay open, and an unread stream stalls the server.
        for descriptor in range(3, 1024):
            with contextlib.suppress(OSError):
                os.set_inheritable(descriptor, False)
        command = job.command()
        os.execv(command[0], command)

    def watch_parent(self, job: Job) -> None:
        """Stop when standard input speaks or closes, even if the main thread is stuck."""

        self.original = job.original

        def watch() -> None:
            os.read(0, 1)
            self._stopped = True
            if self.original is None:
                os._exit(0)
            time.sleep(2 * GRACE_S)  # a living bridge has killed us by now
            self.become(job.rescuing(self.original))

        threading.Thread(target=watch, daemon=True).start()
