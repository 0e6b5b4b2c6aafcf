import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from cosim.conformance.check import BrokenRule, check_agent
from tests.external.conftest import EXAMPLES
from tests.processes import COSIM

FAULTY = [sys.executable, str(Path(__file__).with_name("faulty_agent.py"))]
CRASHED = "exited with status 1|has disconnected"  # whichever is noticed first


def run_check(*words, folder=None):
    command = [COSIM, "check-agent", "--timeout", "120", "--", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def assert_passes(done):
    assert done.returncode == 0, done.stdout + done.stderr
    assert "other estimates" not in done.stdout
    assert done.stdout.endswith("The agent keeps to the protocol.\n")


def test_the_python_example_passes():
    assert_passes(run_check("python", EXAMPLES / "python" / "agent.py"))


def test_the_javascript_example_passes(javascript):
    assert_passes(run_check("node", "agent.mjs", folder=javascript))


def test_share_position_passes():
    assert_passes(run_check(COSIM, "agent", "--agent", "share-position"))


@pytest.mark.parametrize(
    ("fault", "situation", "rule", "words"),
    [
        ("version", "connecting", "version", "protocol"),
        ("no secret", "connecting", "denied", "secret is missing"),
        ("centralised", "connecting", "no_seat", "check it with --centralised"),
        ("vehicle 0", "a start without GNSS", "not_yours", "does not hold vehicle 0"),
        ("answers twice", "a start without GNSS", "out_of_turn", "what is due"),
        ("NaN", "a start without GNSS", "invalid", "position_m"),
        ("never estimates", "ordinary driving", "estimates", "no position after 10 fixes"),
        ("big-endian", "ordinary driving", "public_format", "little-endian"),
        ("stale neighbours", "no neighbours", "not_a_neighbour", "vehicle 7 is no neighbour"),
        ("needs poles", "no poles", "answers", CRASHED),
        ("needs GNSS", "a GNSS gap", "answers", CRASHED),
        ("expects no delay", "late and repeated payloads", "answers", CRASHED),
        ("trusts every format", "payloads in a foreign format", "answers", CRASHED),
        ("trusts its own", "malformed payloads in the public format", "answers", CRASHED),
        ("knows all types", "unknown fields and message types", "answers", CRASHED),
        ("never forgets", "leaving, and coming back elsewhere", "public_format", "from the truth"),
        ("one round", "a new run, with two rounds and GNSS velocity", "out_of_turn", "'round'"),
        ("fails on stop", "being told to stop", "stops", "3"),
    ],
)
def test_a_broken_agent_fails_for_the_right_reason(fault, situation, rule, words):
    assert_fails(fault, situation, rule, words, timeout_s=120)


@pytest.mark.parametrize(
    ("fault", "situation", "rule", "words"),
    [
        ("says nothing", "connecting", "connects", "must send `hello`; or raise --timeout"),
        ("hangs alone", "no neighbours", "answers", "no valid answer within 5 s (--timeout)"),
        ("ignores stop", "being told to stop", "stops", "still running"),
        ("outlives the bridge", "a bridge that dies", "follows_the_bridge", "still running"),
    ],
)
def test_an_agent_that_hangs_is_named_and_ended(fault, situation, rule, words):
    assert_fails(fault, situation, rule, words, timeout_s=5)


def assert_fails(fault, situation, rule, words, timeout_s):
    before, lines = psutil.Process().children(recursive=True), []
    with pytest.raises(BrokenRule) as broken:
        check_agent([*FAULTY, fault], timeout_s=timeout_s, say=lines.append)
    assert (lines[-1], broken.value.rule) == (f"FAIL  {situation}", rule)
    assert any(each in str(broken.value) for each in words.split("|"))
    assert set(psutil.Process().children(recursive=True)) <= set(before)


@pytest.mark.parametrize("fault", ["none", "centralised", "random"])
def test_without_a_fault_it_passes_and_unseeded_draws_get_a_note(fault):
    lines = []
    check_agent([*FAULTY, fault], fault == "centralised", timeout_s=120, say=lines.append)
    assert any("other estimates" in line for line in lines) == (fault == "random")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["no-such-program"], "Cannot run 'no-such-program'"),
        ([*FAULTY, "no secret"], "error: The agent broke the rule 'denied'"),
    ],
)
def test_the_command_fails_with_the_reason(words, message):
    done = run_check(*words)
    assert done.returncode == 1
    assert message in done.stderr
