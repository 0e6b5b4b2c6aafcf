"""What differs between operating systems."""

import os
import signal
import sys
from contextlib import suppress

import psutil

# On macOS, system libraries are not safe to use after a fork.
DEFAULT_START_METHOD = "fork" if sys.platform == "linux" else "spawn"
# For processes that fill the cores by themselves. Sums then never depend on the number of cores.
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


def end_family(leader: int, is_alive: bool = True) -> None:
    """Kills a session leader's descendants, also the orphaned ones, and then the leader."""
    if is_alive:
        with suppress(psutil.Error):
            descendants = psutil.Process(leader).children(recursive=True)
            for process in descendants:
                with suppress(psutil.Error):
                    process.kill()
            if leader == os.getpid():  # reap them, since a container may have no init that would
                psutil.wait_procs(psutil.Process().children(), timeout=1)
    with suppress(OSError):
        if sys.platform != "win32":
            os.killpg(leader, signal.SIGKILL)
        elif is_alive:
            os.kill(leader, signal.SIGTERM)


def open_many_files() -> None:
    """Every agent costs its parent and its bridge some descriptors; macOS allows 256 unasked."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wish in (10_240, 65_536, hard):
            if soft < wish:
                with suppress(ValueError, OSError):
                    resource.setrlimit(resource.RLIMIT_NOFILE, (wish, hard))


def exit_cause(status: int) -> str:
    if status < 0:
        return f"its process was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"its process exited with status {status}"
