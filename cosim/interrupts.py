"""Ctrl-C and SIGTERM."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cosim_protocol.errors import CosimError


@contextmanager
def interruptible() -> Iterator[None]:
    """For a whole command. SIGTERM acts as Ctrl-C, and a library can neither lose nor recast one.

    `docker compose down` and job schedulers send SIGTERM.
    """
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def repeat_if_lost(lost: "sys.UnraisableHookArgs") -> None:
        if isinstance(lost.exc_value, KeyboardInterrupt):  # it hit a finaliser or a C callback
            threading.Timer(0.01, signal.raise_signal, [signal.SIGTERM]).start()
        else:
            sys.__unraisablehook__(lost)

    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as in a shell's background job
        signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = repeat_if_lost
    try:
        yield
    except Exception as error:
        if received and not isinstance(error, CosimError | OSError):  # such as a broken import
            raise KeyboardInterrupt from None
        raise


@contextmanager
def undisturbed() -> Iterator[None]:
    """Ctrl-C and SIGTERM wait until the block has ended."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    earlier = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])
