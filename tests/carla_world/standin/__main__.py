"""A stand-in CARLA 0.9.16 server that the unmodified client library can drive.

    python -m tests.carla_world.standin [--fault NAME]...

It speaks the real wire protocol, with simple kinematics and no collisions or traffic lights.
"""

import argparse
import contextlib
import selectors
import signal
import socket
import sys
import time
from pathlib import Path

import msgpack

from tests.carla_world.standin.simulator import FAULTS, Simulator
from tests.carla_world.standin.towns import towns

FREE_RUNNING_STEP_S = 0.02


class Server:
    def __init__(self, options):
        self.log = options.log
        self.selector = selectors.DefaultSelector()
        self.subscribers = set()
        self.callers = 0
        self.simulator = Simulator(towns(options.data), options, self.publish)
        for offset, welcome in ((1, self.welcome_subscriber), (0, self.welcome_caller)):
            listener = socket.create_server((options.host, options.port + offset))
            self.watch(listener, lambda s=listener, welcome=welcome: self.accept(s, welcome))

    def watch(self, connection, callback):
        self.selector.register(connection, selectors.EVENT_READ, callback)

    def accept(self, listener, welcome):
        connection, _ = listener.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        handle = welcome(connection)
        self.watch(connection, lambda: self.read(connection, handle))

    def read(self, connection, handle):
        with contextlib.suppress(ConnectionError):
            if data := connection.recv(1 << 16):
                handle(data)
                return
        self.selector.unregister(connection)
        self.subscribers.discard(connection)
        connection.close()

    def welcome_subscriber(self, connection):
        # A subscriber that stops reading soon stalls the server.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 14)
        return lambda _stream_id: self.subscribers.add(connection)

    def welcome_caller(self, connection):
        self.callers += 1
        caller, requests, logged = self.callers, msgpack.Unpacker(), set()

        def handle(data):
            requests.feed(data)
            for _, request_id, method, (_, *arguments) in requests:
                if self.log and method not in logged:
                    logged.add(method)
                    print(caller, method, file=self.log, flush=True)
                if self.simulator.answers(method):
                    connection.sendall(msgpack.packb(self.reply(request_id, method, arguments)))

        return handle

    def reply(self, request_id, method, arguments):
        try:
            return [1, request_id, None, self.simulator.call(method, arguments)]
        except AttributeError as error:
            print("unknown call:", error, file=sys.stderr)
            return [1, request_id, f"could not find function '{method}'", None]

    def publish(self, state):
        for subscriber in self.subscribers:
            with contextlib.suppress(ConnectionError):
                subscriber.sendall(state)

    def serve(self):
        ticked = time.monotonic()
        while True:
            for key, _ in self.selector.select(FREE_RUNNING_STEP_S / 2):
                key.data()
            now = time.monotonic()
            if self.simulator.synchronous:
                ticked = now
            elif now - ticked >= FREE_RUNNING_STEP_S:
                self.simulator.tick(min(now - ticked, 0.1))
                ticked = now


def main():
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="faults:\n" + "\n".join(f"  {name:18}{what}" for name, what in FAULTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=2000)
    parser.add_argument("--version", default="0.9.16")
    parser.add_argument("--data", type=Path, help="reference data with the real towns")
    parser.add_argument("--fault", choices=FAULTS, action="append", default=[], metavar="NAME")
    parser.add_argument("--after", type=int, default=100, help="frames until a fault strikes")
    parser.add_argument("--log", type=argparse.FileType("w"), help="lists each client's calls")
    server = Server(parser.parse_args())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # a container's first process needs it
    print("listening", flush=True)
    server.serve()


if __name__ == "__main__":
    main()
