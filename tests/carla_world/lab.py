"""A place to run CARLA clients. Traffic Manager binds every interface, so here there is one."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import psutil

from tests.processes import COSIM, wait_until

ROOT = Path(__file__).parents[2]
PATIENCE_S = 240


def assignments(**tables):
    """`carla={"timeout_s": 1}` as command-line arguments."""
    return [
        f"--set={table}.{key}={json.dumps(value)}"
        for table, keys in tables.items()
        for key, value in keys.items()
    ]


def pump(source, sink):
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
    source.close()


def relay(listener, host):
    """Carry connections from inside the namespace to the same port of a real server."""
    with listener, contextlib.suppress(OSError):
        while True:
            inside, _ = listener.accept()
            outside = socket.create_connection((host, listener.getsockname()[1]))
            for ends in ((inside, outside), (outside, inside)):
                threading.Thread(target=pump, args=ends, daemon=True).start()


class Lab:
    def __init__(self, folder, real_host=None, port=2000):
        self.folder, self.port, self.address = folder, port, f"127.0.0.1:{port}"
        self.calls = folder / "calls.log"
        self._started = []
        self._lifeline, theirs = socket.socketpair()
        ports = [str(port), str(port + 1)] if real_host else []
        unshare = ["unshare", "--user", "--map-root-user", "--net"]
        holder = [sys.executable, "-S", Path(__file__).with_name("namespace.py"), *ports]
        with theirs:
            self._holder = subprocess.Popen([*unshare, *holder], stdin=theirs)
        greeting, listeners, *_ = socket.recv_fds(self._lifeline, 2, len(ports))
        assert greeting, "these tests need unshare and nsenter, and user namespaces to be allowed"
        self._network = self._network_of(self._holder.pid)
        for descriptor in listeners:
            listener = socket.socket(fileno=descriptor)
            threading.Thread(target=relay, args=(listener, real_host), daemon=True).start()

    def start(self, *command, **environment):
        enter = ["nsenter", f"--target={self._holder.pid}", "--user", "--net"]
        process = subprocess.Popen(
            [*enter, "--preserve-credentials", *map(str, command)],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._started.append(process)
        return process

    def start_module(self, name, *arguments):
        return self.start(sys.executable, "-m", f"tests.carla_world.{name}", *arguments)

    def standin(self, *faults, **options):
        arguments = [f"--fault={fault}" for fault in faults]
        arguments += [f"--{name}={value}" for name, value in options.items()]
        server = self.start_module("standin", f"--log={self.calls}", *arguments)
        assert server.stdout.readline() == "listening\n", server.stderr.read()
        return server

    def start_cosim(self, command, *arguments, **environment):
        return self.start(COSIM, command, "--carla", self.address, *arguments, **environment)

    def cosim(self, *arguments, **environment):
        return finish(self.start_cosim(*arguments, **environment))

    def server_state(self):
        """The settings and the vehicle count, as a client of its own finds them."""
        probe = finish(self.start_module("other_clients", "probe", self.port))
        assert probe.returncode == 0, probe.stderr
        return json.loads(probe.stdout)

    def strays(self):
        """Processes here that the test did not start itself."""
        ours = {self._holder.pid, *(process.pid for process in self._started)}
        return [pid for pid in set(psutil.pids()) - ours if self._network_of(pid) == self._network]

    def _network_of(self, pid):
        with contextlib.suppress(OSError):
            return Path(f"/proc/{pid}/ns/net").readlink()

    def close(self):
        for process in self._started:
            process.kill()
        for pid in self.strays():
            with contextlib.suppress(psutil.NoSuchProcess):
                psutil.Process(pid).kill()
        for process in self._started:
            process.communicate()
        self._lifeline.close()
        self._holder.wait()


def finish(process):
    stdout, stderr = process.communicate(timeout=PATIENCE_S)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def succeeded(done):
    assert done.returncode == 0, done.stderr
    return done


def only_error(done):
    """The message of a command that failed with exactly one, and no traceback."""
    errors = [line for line in done.stderr.splitlines() if line.startswith("error:")]
    assert done.returncode != 0
    assert len(errors) == 1, done.stderr
    assert "Traceback" not in done.stderr
    return errors[0]


def wait_for_rows(folder, rows):
    """Until a trace that is being written has this many rows."""
    path = folder / "vehicles.csv"
    wait_until(lambda: path.exists() and path.read_bytes().count(b"\n") > rows)
