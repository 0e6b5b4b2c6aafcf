import os
import signal
from pathlib import Path

import pytest

# Tests run side by side, where spinning threads make torch ten times slower.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("COSIM_REFERENCE_DATA")
    assert folder, "tests marked `reference` need COSIM_REFERENCE_DATA to name the data folder"
    return Path(folder).absolute()
