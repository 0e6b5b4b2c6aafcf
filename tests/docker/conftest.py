import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.carla_world.lab import ROOT
from tests.docker.engine import Engine, run

OWNER = 4321  # neither root nor the image's user
IMAGE = "cosim-test-standin"


@pytest.fixture(scope="session")
def engine():
    # A short path, since it holds a Unix socket.
    with tempfile.TemporaryDirectory() as folder, closing(Engine(Path(folder))) as engine:
        engine.provide_base_image()
        yield engine


@pytest.fixture(scope="session")
def checkout(engine, tmp_path_factory):
    """A user's private copy of the project, from which the image has been built."""
    folder = tmp_path_factory.mktemp("docker") / "my café"
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), names.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    (folder / "private.txt").write_text("not for the image")
    run("chown", "-R", f"{OWNER}:{OWNER}", folder)
    folder.chmod(0o700)
    engine.docker("build", "--tag", IMAGE, "--file", "docker/Dockerfile", ".", cwd=folder)
    return folder


class Stack:
    def __init__(self, engine, folder):
        self.engine, self.folder = engine, folder
        self.files, self.variables = ["tests/docker/standin.yml"], {}

    def start(self, *arguments):
        files = [f"--file={name}" for name in ["docker-compose.yml", *self.files]]
        return subprocess.Popen(
            ["docker-compose", "--project-name=cosim", *files, *arguments],
            cwd=self.folder,
            env=self.engine.environment | self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def compose(self, *arguments, check=True):
        process = self.start(*arguments)
        output = process.communicate()[0]
        assert process.returncode == 0 or not check, output
        return output

    def exit_statuses(self):
        rows = self.compose("ps", "--all", "--format={{.Service}} {{.State}} {{.ExitCode}}")
        states = [row.split() for row in rows.splitlines()]
        assert "running" not in {state for _, state, _ in states}
        return {service: int(status) for service, state, status in states if state == "exited"}

    def result(self):
        return next(self.folder.glob("results/*"), None)


@pytest.fixture(scope="session")
def built(engine, checkout):
    Stack(engine, checkout).compose("build")
    yield
    engine.docker("image", "prune", "--force")  # those of earlier runs


@pytest.fixture
def stack(engine, checkout, built):
    stack = Stack(engine, checkout)
    yield stack
    stack.compose("down", "--volumes", "--remove-orphans", "--timeout=1")
    shutil.rmtree(checkout / "results", ignore_errors=True)
