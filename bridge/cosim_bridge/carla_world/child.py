"""The CARLA client's process, seen from the bridge."""

import contextlib
import io
import pickle
import queue
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from typing import IO, cast

from cosim_bridge.carla_world.messages import (
    GRACE_S,
    Job,
    SimulationSettings,
    Stage,
    TakingOver,
)

STARTING = Stage("starting its client", 120.0, connected=False)
KNOCK_S = 1.0


class Child:
    """One client process. A byte on its standard input stops it, and so does our own death."""

    def __init__(self, job: Job) -> None:
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            job.command(),
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,  # Ctrl-C is for us; the child must live to clean up
        )
        # Our own simulation waits for us, but one that we only observe does not.
        self._inbox: queue.Queue[object] = queue.Queue(0 if job.carla.attach else 1)
        self._carla = job.carla
        self._ended = False
        self.stage = STARTING
        self.original: SimulationSettings | None = None
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        pipe = io.BufferedReader(cast(io.RawIOBase, self._process.stdout))
        with pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._inbox.put(pickle.load(pipe))
        self._inbox.put(None)

    def messages(self, limit_s: float | None = None) -> Iterator[object]:
        """What the child sends, until it ends, stays silent for too long or has no server."""
        silent_s = 0.0  # counted, not read off a clock, so that Ctrl-Z does not use it up
        while not self._ended:
            try:
                message = self._inbox.get(timeout=KNOCK_S)
            except queue.Empty:
                silent_s += KNOCK_S
                if silent_s >= (limit_s or self.stage.limit_s) or self._server_is_gone():
                    return
                continue
            silent_s = 0.0
            if isinstance(message, Stage):
                self.stage = message
            elif isinstance(message, TakingOver):
                self.original = message.original
            self._ended = message is None
            yield message

    def _server_is_gone(self) -> bool:
        """The library itself would notice only when its timeout ends, minutes later in a load."""
        try:
            if self.stage.connected:
                self._carla.knock(KNOCK_S)
        except OSError as error:
            return isinstance(error, ConnectionRefusedError)
        return False

    def stop(self) -> bool:
        """Ask the child to end, and say whether it cleaned up."""
        with contextlib.suppress(OSError), cast(IO[bytes], self._process.stdin) as pipe:
            pipe.write(b"stop")  # closing is not enough if a fork of ours holds the pipe too
        for _ in self.messages(GRACE_S):  # if we are interrupted here, it finishes alone
            pass
        self.kill()
        return self._process.returncode == 0

    def kill(self) -> str:
        """End the child now, and say what became of it."""
        if self._ended:  # its pipe closes a moment before its exit status is known
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE_S)
        status = self._process.poll()
        self._process.kill()
        self._process.wait()
        cast(IO[bytes], self._process.stdin).close()
        for _ in self.messages(GRACE_S):
            pass
        with self._log as log:
            log.seek(0)
            last_words = log.read().strip().rpartition("\n")[2].strip().rstrip(".")
        if status is None:
            return f"hung for {self.stage.limit_s:g} s"
        if status < 0:
            quote = f" ({last_words})" if status == -signal.SIGABRT else ""
            return f"crashed with {signal.Signals(-status).name}{quote}"
        return f"failed ({last_words})"
