import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("COSIM_REFERENCE_DATA")
    assert folder, "tests marked `reference` need COSIM_REFERENCE_DATA to name the data folder"
    return Path(folder).absolute()
