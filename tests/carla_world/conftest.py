import os
from contextlib import closing

import pytest

from cosim_bridge.carla_world.settings import CarlaSettings
from tests.carla_world.lab import Lab


@pytest.fixture
def lab(tmp_path):
    """A namespace with no server in it yet."""
    with closing(Lab(tmp_path)) as lab:
        yield lab
        assert not lab.strays()


@pytest.fixture(
    params=[
        pytest.param("standin", marks=pytest.mark.carla),
        pytest.param("real", marks=pytest.mark.real_carla),
    ]
)
def served(request, tmp_path):
    """A namespace with a healthy server: the stand-in, or the one that COSIM_CARLA names."""
    if request.param == "standin":
        lab = request.getfixturevalue("lab")
        lab.standin()
        yield lab
        return
    address = os.environ.get("COSIM_CARLA")
    assert address, "tests marked `real_carla` need COSIM_CARLA to name a server as HOST[:PORT]"
    with closing(Lab(tmp_path, *CarlaSettings(address=address).host_and_port)) as lab:
        yield lab
