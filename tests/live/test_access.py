import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
import zmq

from cosim_bridge.server.listener import Listener
from cosim_bridge.server.settings import ServerSettings
from cosim_protocol.client import take_part, vacancies
from cosim_protocol.connection import Access
from cosim_protocol.errors import CosimError
from tests.live.agents import Echo
from tests.live.helper import bridge, plugin, puppet, scenario_with

ONE_OPEN = {"groups": [{"name": "open", "vehicles": 1, "open": True}]}


def test_the_default_is_a_free_port_on_loopback():
    with closing(Listener(ServerSettings())) as one, closing(Listener(ServerSettings())) as other:
        assert one.address.startswith("tcp://127.0.0.1:")
        assert one.address != other.address
        assert one.access.secret is None


def test_a_port_in_use_is_named():
    with closing(Listener(ServerSettings())) as first:
        port = int(first.address.rpartition(":")[2])
        with pytest.raises(CosimError, match=f"127.0.0.1:{port}: Address already in use"):
            Listener(ServerSettings(port=port))


def test_beyond_loopback_a_secret_is_generated_and_needed(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    with bridge(scenario_with(ONE_OPEN, {"server.host": "0.0.0.0"}), "here") as (access, outcome):
        stored = tmp_path / "cosim.secret"
        assert stored.stat().st_mode & 0o077 == 0
        for guess, words in ((None, "missing"), ("guess", "wrong")):
            with pytest.raises(CosimError, match=f"denied.*secret is {words}"):
                take_part(Echo, replace(access, secret=guess), "echo")
            with pytest.raises(CosimError, match="denied"):
                vacancies(replace(access, secret=guess))
        monkeypatch.setenv("COSIM_SECRET_FILE", str(stored))
        take_part(Echo, Access.from_environment(access.address), "echo")
        outcome.result()
    log = capfd.readouterr().err
    assert str(stored) in log
    assert len(access.secret) >= 40
    assert access.secret not in log + repr(access)


def test_nobody_else_gets_a_launched_agents_seat():
    scenario = scenario_with(ONE_OPEN, agent=plugin("Echo"))
    with bridge(scenario, "launched") as (access, outcome), puppet(access) as client:
        for fields in ({"seat": "1"}, {"seat": "rest"}, {"centralised": True}):
            assert client.hello(**fields).expect("error")["code"] == "no_seat"
        observation = client.hello().expect("observation")
        client.answer(observation, vehicle=1)
        assert client.expect("error")["code"] == "not_yours"
        client.answer(observation)
        assert client.play_to_the_end()["failure"] is None
        outcome.result()


def relayed(server, address):
    """Forwards one connection, and gives every byte that passed."""
    port = int(address.rpartition(":")[2])
    with server.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:

        def pump(source, sink):
            passed = b""
            while data := source.recv(65_536):
                sink.sendall(data)
                passed += data
            return passed

        with ThreadPoolExecutor(1) as pool:
            upstream = pool.submit(pump, near, far)
            return pump(far, near) + upstream.result()


@pytest.mark.parametrize("curve", [False, True])
def test_curve_hides_the_secret_and_the_messages(curve, tmp_path, monkeypatch):
    monkeypatch.setenv("COSIM_SECRET", "open sesame")
    key_file = {"server.curve_key_file": tmp_path / "key"} if curve else {}
    scenario = scenario_with(ONE_OPEN, key_file, agent=plugin("Echo"))
    with (
        bridge(scenario, "launched") as (access, outcome),
        socket.create_server(("127.0.0.1", 0)) as server,
        ThreadPoolExecutor(1) as pool,
    ):
        passed = pool.submit(relayed, server, access.address)
        take_part(Echo, replace(access, address=f"127.0.0.1:{server.getsockname()[1]}"), "echo")
        outcome.result()
        assert [words in passed.result() for words in (b"sesame", b"gnss_m")] == [not curve] * 2


@pytest.mark.parametrize("key", [None, zmq.curve_keypair()[0].decode()], ids=["none", "wrong"])
def test_a_client_without_the_bridges_key_is_told(key, tmp_path):
    with (
        closing(Listener(ServerSettings(curve_key_file=tmp_path / "key"))) as listener,
        pytest.raises(CosimError, match=r"handshake .* COSIM_SERVER_KEY"),
    ):
        vacancies(replace(listener.access, server_key=key, wait_s=60))


def test_the_curve_key_is_kept_and_checked(tmp_path):
    settings = ServerSettings(curve_key_file=tmp_path / "key")
    with closing(Listener(settings)) as one, closing(Listener(settings)) as other:
        assert one.access.server_key == other.access.server_key
    settings.curve_key_file.write_text("not a key")
    with pytest.raises(CosimError, match="does not hold a CURVE key"):
        Listener(settings)


def test_a_client_does_not_wait_for_ever():
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        with pytest.raises(CosimError, match="No bridge answered"):
            vacancies(Access(f"127.0.0.1:{closed_port.getsockname()[1]}", wait_s=0.1))
    with pytest.raises(CosimError, match="tcp://HOST:PORT"):
        vacancies(Access("127.0.0.1"))
