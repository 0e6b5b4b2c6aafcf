"""The bridge's socket, and the secrets that guard it."""

import hmac
import ipaddress
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import zmq

from cosim_bridge.server.settings import ServerSettings
from cosim_protocol.codec import Message, Refusal, encode
from cosim_protocol.connection import Access, read_secret
from cosim_protocol.errors import CosimError
from cosim_protocol.limits import MAX_MESSAGE_BYTES, MAX_VEHICLES

TICK_S = 0.1
DEFAULT_SECRET_FILE = Path("cosim.secret")

# As plain integers: arithmetic on pyzmq's enumerations costs more than a send.
_MORE_WITHOUT_WAITING = int(zmq.SNDMORE | zmq.DONTWAIT)


class Listener:
    def __init__(self, settings: ServerSettings) -> None:
        host = _resolved(settings.host)
        self.secret_file: Path | None = None
        secret = os.environ.get("COSIM_SECRET") or None
        path = settings.secret_file or os.environ.get("COSIM_SECRET_FILE")
        if not secret and (path or not host.is_loopback):
            self.secret_file = Path(path or DEFAULT_SECRET_FILE).absolute()
            secret = _kept_in(self.secret_file, secrets.token_urlsafe)
        public_key, private_key = _curve_keys(settings.curve_key_file)

        self._context = zmq.Context()
        self._socket = router = self._context.socket(zmq.ROUTER)
        router.router_mandatory = True
        router.rcvtimeo = round(1000 * TICK_S)
        router.maxmsgsize = 4 * MAX_MESSAGE_BYTES  # those a little too large still get a reply
        router.rcvhwm = 64  # of each client, so that a flood waits on its own side
        router.sndhwm = 4 * MAX_VEHICLES
        router.backlog = MAX_VEHICLES
        router.ipv6 = host.version == 6
        if private_key:
            router.curve_server, router.curve_secretkey = True, private_key
        interface = f"[{host}]" if host.version == 6 else host
        try:
            router.bind(f"tcp://{interface}:{settings.port or '*'}")
        except zmq.ZMQError as error:
            self.close()
            raise CosimError(
                f"Cannot listen on {interface}:{settings.port}: {os.strerror(error.errno or 0)}. "
                "Choose another host or port (port 0 takes any free one)"
            ) from None
        self.address: str = router.get_string(zmq.LAST_ENDPOINT)
        local = self.address.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
        self.access = Access(local, secret=secret, server_key=public_key)

    def check_secret(self, offered: str | None) -> None:
        secret = self.access.secret
        if secret and not hmac.compare_digest(secret.encode(), (offered or "").encode()):
            raise Refusal(
                "denied",
                f"the secret is {'wrong' if offered else 'missing'}; set COSIM_SECRET to the "
                "bridge's, or COSIM_SECRET_FILE to the file that holds it",
            )

    def has_mail(self) -> bool:
        return bool(self._socket.poll(0))

    def receive(self) -> tuple[bytes, bytes | None] | None:
        """The next sender and its frame (None if it sent several), or None after a tick."""
        try:
            sender = self._socket.recv()
        except zmq.Again:
            return None
        frame = last = self._socket.recv(copy=False)
        while last.more:
            last = self._socket.recv(copy=False)
        return sender, frame.bytes if last is frame else None

    def send(self, receiver: bytes, message: Message) -> bool:
        """Never blocks. False if the receiver has disconnected, or has long stopped reading."""
        data = encode(message)
        try:
            self._socket.send(receiver, _MORE_WITHOUT_WAITING)
        except zmq.ZMQError:
            return False
        self._socket.send(data)
        return True

    def close(self) -> None:
        self._context.destroy(linger=1000)


def _resolved(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]"))
    try:
        return ipaddress.ip_address(socket.gethostbyname(host))
    except (OSError, UnicodeError):
        raise CosimError(
            f"Cannot listen on '{host}', which is no address of this machine. "
            "Use 127.0.0.1 for this machine alone, or 0.0.0.0 for every network"
        ) from None


def _kept_in(path: Path, generate: Callable[[], str]) -> str:
    """The text of a file that only its owner may read, which is made if it is missing."""
    with suppress(FileExistsError):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(f"{generate()}\n")
    if not (text := read_secret(path)):
        raise CosimError(f"{path} is empty. Remove it, and a new one is generated")
    return text


def _curve_keys(path: Path | None) -> tuple[str | None, bytes | None]:
    """The public and the private key."""
    if path is None:
        return None, None
    private_key = _kept_in(path, lambda: zmq.curve_keypair()[1].decode()).encode()
    try:
        return zmq.curve_public(private_key).decode(), private_key
    except (ValueError, zmq.ZMQError):
        raise CosimError(
            f"{path} does not hold a CURVE key of 40 characters. Name a file that does not "
            "exist yet, and a key is generated"
        ) from None
