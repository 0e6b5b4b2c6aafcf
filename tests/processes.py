"""What tests of real processes share."""

import sys
import time
from pathlib import Path

COSIM = Path(sys.executable).with_name("cosim")


def wait_until(condition, what="a condition", running=None, patience_s=120):
    """The condition's first true value. If a process is `running`, it must not end before."""
    deadline_s = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"waited in vain for {what}"
        assert not running or running.poll() is None, running.communicate()[0]
        time.sleep(0.02)
    return value
