"""A Docker engine of the tests' own, in a network namespace from which nothing can be reached.

It cannot pull, so the base image is a Debian tree that holds the wheels of the dependencies.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.carla_world.lab import ROOT
from tests.processes import wait_until

CACHE = Path(os.environ.get("COSIM_DOCKER_CACHE", Path.home() / ".cache/cosim-docker-tests"))
BASE_IMAGE = "python:3.11-slim-bookworm"  # the Dockerfile's default, within this engine only
TOOLS = "dockerd", "docker", "docker-compose", "debootstrap", "iptables", "ip"


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    return [*project["project"]["dependencies"], *project["build-system"]["requires"]]


def base_tree():
    """Debian with Python 3.11, built once."""
    tree = CACHE / "debian"
    if not tree.exists():
        draft = CACHE / "debian.partial"
        shutil.rmtree(draft, ignore_errors=True)
        # In a mount namespace, so that an interrupted run leaves nothing mounted.
        packages = "--include=python3,python3-venv"
        run("unshare", "--mount", "debootstrap", "--variant=minbase", packages, "bookworm", draft)
        draft.rename(tree)
    return tree


class Engine:
    def __init__(self, folder):
        missing = [tool for tool in TOOLS if not shutil.which(tool)]
        assert not missing, f"tests marked `docker` need {', '.join(missing)}: see docs/docker.md"
        assert os.geteuid() == 0, "tests marked `docker` start an engine, which needs root"
        CACHE.mkdir(parents=True, exist_ok=True)
        socket = f"unix://{folder}/docker.sock"
        ours = {name: value for name, value in os.environ.items() if not name.startswith("COSIM_")}
        self.environment = ours | {
            "DOCKER_HOST": socket,
            "DOCKER_CONFIG": str(folder / "config"),
            "DOCKER_BUILDKIT": "0",
        }
        (folder / "daemon.json").write_text("{}")
        daemon = ["dockerd", f"--host={socket}", f"--data-root={CACHE / 'engine'}"]
        daemon += [f"--config-file={folder}/daemon.json", "--exec-root=/run/docker"]
        script = f"mount -t tmpfs tmpfs /run && ip link set lo up && exec {shlex.join(daemon)}"
        log = folder / "dockerd.log"
        with log.open("w") as output:
            self._daemon = subprocess.Popen(
                ["setpriv", "--pdeathsig=TERM", "unshare", "--net", "--mount", "sh", "-c", script],
                stdout=output,
                stderr=output,
            )
        wait_until(lambda: self._daemon.poll() is not None or "API listen on" in log.read_text())
        assert self._daemon.poll() is None, log.read_text()

    def docker(self, *arguments, **options):
        return run("docker", *arguments, env=self.environment, **options)

    def on_host(self, *command):
        """A command that runs on what the containers see as their host."""
        return ["nsenter", f"--target={self._daemon.pid}", "--net", *map(str, command)]

    def provide_base_image(self):
        wanted = requirements()
        image = f"cosim-test-base:{hashlib.sha256(repr(wanted).encode()).hexdigest()[:12]}"
        if not self.docker("images", "--quiet", image):
            tree = base_tree()
            shutil.rmtree(tree / "wheels", ignore_errors=True)
            download = [sys.executable, "-m", "pip", "download", "--only-binary=:all:"]
            run(*download, "--python-version=3.11", "--dest", tree / "wheels", *wanted)
            offline = "--change=ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels"
            path = "--change=ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin"
            with subprocess.Popen(["tar", "-cC", tree, "."], stdout=subprocess.PIPE) as tar:
                self.docker("import", offline, path, "-", image, stdin=tar.stdout)
        self.docker("tag", image, BASE_IMAGE)

    def close(self):
        self._daemon.terminate()
        self._daemon.wait()
