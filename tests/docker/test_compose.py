"""The real Dockerfile and compose files on a real engine, with the stand-in for CARLA."""

import json
import subprocess
import sys

import pytest

from cosim.results.result import load_result
from tests.carla_world.lab import ROOT, wait_for_rows
from tests.docker.conftest import IMAGE, OWNER
from tests.docker.engine import run
from tests.processes import wait_until

pytestmark = [pytest.mark.docker, pytest.mark.timeout(1800)]
ENDED_WELL = {"carla": 0, "bridge": 0, "agents": 0}


def test_the_image_is_not_root_and_holds_only_what_it_needs(engine, checkout):
    def inside(script):
        return engine.docker("run", "--rm", "--entrypoint=sh", IMAGE, "-c", script)

    assert inside("id -u") == "1000\n"
    assert "nvidia" not in inside("pip list")
    assert not {"private.txt", "tests", "results", ".git"} & set(inside("ls -A /usr/src/*").split())
    batch = "touch now; cosim batch --agent icp --runs 1 --steps 3 >&2"
    assert not inside(f"{batch} && find $NUMBA_CACHE_DIR -name '*.nbc' -newer now")
    assert int(inside("du -sm /opt/cosim").split()[0]) < 2000


def test_plain_up_runs_the_papers_scenario_and_ends(stack):
    output = stack.compose("up")
    assert stack.exit_statuses() == ENDED_WELL, output
    result = load_result(stack.result())
    [figures] = result.agents.values()
    assert not result.partial
    assert (figures["steps"], figures["vehicles"], figures["missing_estimates"]) == (1500, 20, 0)
    assert figures["scenario"]["carla"]["address"] == "carla"
    assert (stack.result() / "report.html").exists()
    assert (stack.result() / "trace/vehicles.csv").exists()
    written = [stack.folder / "results", *stack.folder.glob("results/**/*")]
    assert {path.stat().st_uid for path in written} == {OWNER}


def test_variables_choose_the_run_and_no_gpu_is_needed(stack):
    stack.files.insert(0, "docker-compose.no-gpu.yml")
    stack.variables = {
        "COSIM_TOWN": "town10",
        "COSIM_AGENT": "icp",
        "COSIM_STEPS": "30",
        "COSIM_SEED": "7",
        "COSIM_OPTIONS": "--set world.vehicles=6",
    }
    output = stack.compose("up")
    assert stack.exit_statuses() == ENDED_WELL, output
    stack.compose("up", "--detach")  # again, in the containers that the first run left
    stack.compose("wait", "bridge")
    assert len(list(stack.folder.glob("results/town10-icp-*/summary.json"))) == 2
    assert "loading Town10HD" in output
    figures = load_result(stack.result()).agents["icp"]
    assert (figures["steps"], figures["vehicles"], figures["seed"]) == (30, 6, 7)


@pytest.mark.parametrize("command", ["down", "stop bridge"])
def test_stopping_in_mid_run_leaves_a_partial_result(stack, command):
    stack.variables = {"COSIM_AGENT": "kf-gnss", "COSIM_STEPS": "100000"}
    up = stack.start("up")
    wait_for_rows(wait_until(stack.result) / "trace", 20 * 20)
    running = json.loads(stack.engine.docker("inspect", *stack.compose("ps", "-q").split()))
    ports = [port for each in running for port in each["NetworkSettings"]["Ports"].values()]
    assert [binding["HostIp"] for port in ports for binding in port or ()] == ["127.0.0.1"]
    stack.compose(*command.split())
    output = up.communicate()[0]
    assert (stack.result() / "report.html").exists(), output
    assert json.loads((stack.result() / "summary.json").read_text())["partial"]
    assert load_result(stack.result()).agents["kf-gnss"]["steps"] >= 19


def test_without_carla_an_external_agent_takes_a_seat(stack):
    stack.files = ["docker-compose.no-carla.yml"]
    (stack.folder / "mine.toml").write_text(
        '[[groups]]\nname = "mine"\nvehicles = 1\nopen = true\n\n'
        '[[groups]]\nname = "rest"\nvehicles = 19\nagent = "kf-gnss"\n'
    )
    secret = {"COSIM_SECRET": "a secret of the test's own"}
    stack.variables = secret | {"COSIM_SCENARIO": "mine.toml", "COSIM_PORT": "5555"}
    stack.variables["COSIM_STEPS"] = "30"
    up = stack.start("up")
    run(
        *stack.engine.on_host(sys.executable, ROOT / "examples/python/agent.py"),
        env=secret | {"COSIM_ADDRESS": "tcp://127.0.0.1:5555", "COSIM_SEAT": "mine"},
    )
    output = up.communicate()[0]
    assert stack.exit_statuses() == {"bridge": 0, "agents": 0}, output
    groups = load_result(stack.result()).agents["mixed"]["groups"]
    assert (groups["mine"]["vehicle_steps"], groups["rest"]["vehicle_steps"]) == (30, 19 * 30)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"COSIM_STEPS": "0"}, "world.steps cannot be 0"),
        ({"COSIM_AGENT": "nobody"}, "COSIM_AGENT is 'nobody', but must be one of"),
        ({"STANDIN_OPTIONS": "--fault crash --after 200"}, "while driving"),
        ({"STANDIN_OPTIONS": "--port none"}, "could not use Vulkan"),
    ],
    ids=["bad-steps", "bad-agent", "server-crashes", "server-exits-at-once"],
)
def test_a_failure_is_explained_and_ends_every_container(stack, variables, message):
    stack.variables = {"COSIM_AGENT": "kf-gnss"} | variables
    up = stack.start("up")
    try:
        output = up.communicate(timeout=200)[0]
    except subprocess.TimeoutExpired:
        up.kill()
        pytest.fail(up.communicate()[0])
    assert message in output
    wait_until(lambda: not stack.compose("ps", "--quiet"), patience_s=30)
    assert any(stack.exit_statuses().values())
