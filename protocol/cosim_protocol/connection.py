"""A client's socket. It ends with an error, and never hangs, when the bridge has gone."""

import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import zmq
from zmq.utils.monitor import recv_monitor_message

from cosim_protocol.codec import Message, decode, encode
from cosim_protocol.errors import CosimError

_TICK_MS = 500
_HANDSHAKE_FAILED = (
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
)
# A port forwarder also drops connections while the bridge behind it starts, so allow a few.
_MOST_FAILED_HANDSHAKES = 50


class BridgeEnded(CosimError):
    """The bridge has gone, or has cut the run short."""


@dataclass(frozen=True)
class Access:
    """Where the bridge is, and how to be let in."""

    address: str
    seat: str | None = None
    secret: str | None = field(default=None, repr=False)
    server_key: str | None = None  # the bridge's public CURVE key
    wait_s: float = 300.0  # for the bridge to come up

    @classmethod
    def from_environment(cls, address: str | None = None) -> Self:
        address = address or os.environ.get("COSIM_ADDRESS")
        if not address:
            raise CosimError(
                "No bridge is named. Set COSIM_ADDRESS to the address that it printed, "
                "such as tcp://127.0.0.1:5555"
            )
        try:
            wait_s = float(os.environ.get("COSIM_WAIT_S") or cls.wait_s)
        except ValueError:
            raise CosimError("COSIM_WAIT_S must be a number of seconds, such as 600") from None
        secret = os.environ.get("COSIM_SECRET")
        if not secret and (path := os.environ.get("COSIM_SECRET_FILE")):
            secret = _awaited_secret(Path(path), wait_s)
        seat, key = os.environ.get("COSIM_SEAT"), os.environ.get("COSIM_SERVER_KEY")
        return cls(address, seat or None, secret or None, key or None, wait_s)

    def as_environment(self) -> dict[str, str]:
        return {
            "COSIM_ADDRESS": self.address,
            "COSIM_SEAT": self.seat or "",
            "COSIM_SECRET": self.secret or "",
            "COSIM_SECRET_FILE": "",
            "COSIM_SERVER_KEY": self.server_key or "",
        }


def read_secret(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig").strip()


def _awaited_secret(path: Path, wait_s: float) -> str:
    """A bridge that was started at the same time may be about to write the file."""
    deadline_s = time.monotonic() + wait_s
    while not (path.exists() and (secret := read_secret(path))):
        if time.monotonic() > deadline_s:
            raise CosimError(f"COSIM_SECRET_FILE is {path}, but no bridge wrote a secret there")
        time.sleep(0.1)
    return secret


class Connection:
    def __init__(self, access: Access) -> None:
        self._address = access.address if "://" in access.address else f"tcp://{access.address}"
        self._wait_s = access.wait_s
        self._deadline_s = time.monotonic() + access.wait_s
        self._connected = self._gone = False
        self._failed_handshakes = 0
        self._context = zmq.Context()
        self._socket = socket = self._context.socket(zmq.DEALER)
        socket.rcvtimeo = _TICK_MS
        socket.sndhwm = 0  # so that sending never blocks
        # A vanished host is noticed in 30 s. Unlike heartbeats, this spares a suspended bridge.
        socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 10, 5
        socket.tcp_keepalive_cnt, socket.tcp_maxrt = 4, 30_000
        socket.ipv6 = "[" in self._address
        self._monitor = socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | _HANDSHAKE_FAILED
        )
        try:
            if access.server_key:
                socket.curve_publickey, socket.curve_secretkey = zmq.curve_keypair()
                socket.curve_serverkey = access.server_key.encode()
            socket.connect(self._address)
        except zmq.ZMQError as error:
            self.close()
            raise CosimError(
                f"Cannot connect to '{access.address}' ({error.strerror}). An address is "
                "tcp://HOST:PORT, and COSIM_SERVER_KEY, if set, has 40 characters"
            ) from None

    def send(self, message: Message) -> None:
        self._socket.send(encode(message))

    def receive(self) -> Message:
        while True:
            try:
                return decode(self._socket.recv())
            except zmq.Again:
                self._check_bridge()

    def close(self) -> None:
        self._socket.disable_monitor()
        self._context.destroy(linger=0 if self._gone else _TICK_MS)

    def _check_bridge(self) -> None:
        if self._gone:  # a tick after the event, so that its last messages have been read
            raise BridgeEnded(f"The bridge at {self._address} has gone")
        while self._monitor.poll(0):
            event = recv_monitor_message(self._monitor)["event"]
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self._connected = True
            elif self._connected:
                self._gone = True
            elif event == zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL:
                self._failed_handshakes += 1
            elif event != zmq.EVENT_DISCONNECTED:
                self._failed_handshakes = _MOST_FAILED_HANDSHAKES
        if self._connected:
            return
        if self._failed_handshakes >= _MOST_FAILED_HANDSHAKES:
            raise CosimError(
                f"The handshake with {self._address} fails. Is that a cosim bridge? If it uses "
                "CURVE, set COSIM_SERVER_KEY to the key that it printed; otherwise leave it unset"
            )
        if time.monotonic() > self._deadline_s:
            raise CosimError(
                f"No bridge answered at {self._address} within {self._wait_s:g} s. "
                "Start `cosim bridge`, and check the address"
            )
