import pytest

from cosim.scenario_files import load_scenario
from cosim_protocol.errors import CosimError


@pytest.mark.parametrize(
    ("address", "expected"),
    [("carla", ("carla", 2000)), ("127.0.0.1:3000", ("127.0.0.1", 3000))],
)
def test_an_address_is_a_host_and_an_optional_port(address, expected):
    assert load_scenario(carla=address).carla.host_and_port == expected


@pytest.mark.parametrize("address", ["", ":2000", "a:", "a:0", "a:65535", "tcp://a:2000", "a..b"])
def test_anything_else_is_refused(address):
    with pytest.raises(CosimError, match=r"carla\.address: must be HOST or HOST:PORT"):
        load_scenario(carla=address)
