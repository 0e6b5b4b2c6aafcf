"""What tests of real processes share."""

import sys
import time
from pathlib import Path

COSIM = Path(sys.executable).with_name("cosim")


def on_small_disk(size):
    """Before a command, makes the folder `disk` this small. Its files are copied to `kept`."""
    mount = f"mkdir disk && mount -t tmpfs -o size={size} tmpfs disk"
    script = f'{mount} && "$@"; status=$?; cp -r disk kept; exit $status'
    return "unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"


def wait_until(condition, what="a condition", running=None, patience_s=120):
    """The condition's first true value. If a process is `running`, it must not end before."""
    deadline_s = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"waited in vain for {what}"
        assert not running or running.poll() is None, running.communicate()[0]
        time.sleep(0.02)
    return value
