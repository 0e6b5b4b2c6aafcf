from contextlib import closing

import numpy as np
import pytest

from cosim.live.crew import Crew
from cosim.simulator import seats_for
from cosim_bridge.server.seating import SeatGroup
from cosim_bridge.server.server import Server
from cosim_bridge.server.settings import ServerSettings
from cosim_protocol.errors import CosimError
from tests.live.helper import Outcome, bridge, outcome_of, plugin, puppet, scenario_with
from tests.processes import wait_until

ONE_OPEN = {"groups": [{"name": "open", "vehicles": [1], "open": True}]}
GO_ON = {"server.on_fault": "continue"}
ECHO = plugin("Echo")


def troubled(trouble, *changes):
    return scenario_with({"agent.options.trouble": trouble}, *changes, agent=plugin("Troubled"))


def missing_steps(outcome, vehicle):
    return np.flatnonzero(np.isnan(outcome.position_m[:, 0, vehicle, 0])).tolist()


@pytest.mark.parametrize("placement", ["here", "launched"])
@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("raise", r'ZeroDivisionError: no poles.*agents.py", line \d+, in estimate'),
        ("nan", r"Troubled.estimate\(\) gave an invalid position_m.0: .* finite"),
        ("tuple", "must return an Estimate, not tuple"),
    ],
)
def test_a_plugins_fault_is_named(placement, trouble, words):
    with pytest.raises(CosimError, match=rf"(?s)Step 3: .*Troubled' of vehicle 1 .*{words}"):
        outcome_of(troubled(trouble), placement)


def test_a_process_that_ends_is_named():
    with pytest.raises(CosimError, match=r"Step 3: .* of vehicle 1 .*exited with status 7"):
        outcome_of(troubled("exit"), "launched")


def test_a_silent_agent_is_named():
    with pytest.raises(CosimError, match=r"Step 3: .* vehicle 1 gave no valid answer within 2 s"):
        outcome_of(troubled("hang", {"server.timeout_s": 2}), "launched")


def test_a_run_can_go_on_and_the_others_are_unaffected():
    scenario = troubled("exit", GO_ON)
    with Crew(scenario, "launched") as crew:
        outcome = Outcome(scenario, crew)
        assert len(crew.faults) == 1
        Outcome(scenario, crew, [1])
        assert "vehicle 1" in crew.faults[0]  # the next run lacks it too, and says so
    assert missing_steps(outcome, 1) == list(range(3, 30))
    healthy = outcome_of(troubled("none"))
    np.testing.assert_equal(*(np.delete(each.position_m, 1, 2) for each in (outcome, healthy)))


def test_a_timeout_tells_of_the_refused_answer():
    scenario = scenario_with(ONE_OPEN, {"server.timeout_s": 2}, agent=ECHO)
    with bridge(scenario, "here") as (access, outcome), puppet(access) as client:
        client.answer(client.hello().expect("observation"), position_m=[float("nan"), 0])
        assert client.expect("error")["code"] == "invalid"
        assert "vehicle 1" in client.expect("stop")["failure"]
        with pytest.raises(CosimError, match=r"last message was refused: estimate\.position_m"):
            outcome.result()


def test_a_disconnection_is_noticed_without_a_timeout():
    scenario = scenario_with(ONE_OPEN, {"server.timeout_s": 3600}, agent=ECHO)
    with bridge(scenario, "here") as (access, outcome):
        with puppet(access) as client:
            client.hello().expect("observation")
        with pytest.raises(CosimError, match="'puppet' of vehicle 1 has disconnected"):
            outcome.result()


@pytest.mark.parametrize("how", ["speaks again", "connects anew"])
def test_a_silent_agent_can_rejoin(how):
    groups = {"groups": [{"name": "open", "vehicles": 2, "open": True}]}
    scenario = scenario_with(groups, GO_ON, {"server.timeout_s": 2}, agent=ECHO)
    with (
        bridge(scenario, "here") as (access, outcome),
        puppet(access) as steady,
        puppet(access) as slow,
        puppet(access) as successor,
    ):
        steady.hello(seat="0")
        unanswered = slow.hello(seat="1").expect("observation")
        for _ in range(3):
            steady.answer(steady.expect("observation"))
        held_back = steady.expect("observation")  # step 3 lasts until this is answered
        if how == "speaks again":
            slow.answer(unanswered)
            assert slow.expect("error")["code"] == "out_of_turn"
            back = slow
        else:
            assert "like the one before" in successor.hello(name="other").expect("error")["reason"]
            back = successor.hello()
            assert back.hello().expect("error")["code"] == "out_of_turn"
            slow.answer(unanswered)
            assert slow.expect("error")["code"] == "not_yours"
        steady.answer(held_back)
        assert back.expect("start")["vehicles"] == (1,)
        for step in range(4, 30):
            steady.answer(steady.expect("observation"))
            back.answer(observation := back.expect("observation"))
            assert observation["joined"] == (step == 4)
        assert missing_steps(outcome.result(), 1) == [0, 1, 2, 3]
        assert "Step 0: The agent 'puppet' of vehicle 1" in outcome.result().faults[0]


def test_a_seat_that_is_given_up_before_the_run_is_free_again():
    groups = {"groups": [{"name": "open", "vehicles": 2, "open": True}]}
    with (
        bridge(scenario_with(groups, agent=ECHO), "here") as (access, outcome),
        puppet(access) as first,
        puppet(access) as second,
    ):
        first.hello(name="a first try").send({"type": "leave"})
        first.send({"type": "inquiry"})
        assert first.expect("vacancies")["groups"][0]["vehicles"] == (0, 1)
        first.hello()
        second.hello().expect("observation")
        second.send({"type": "leave", "reason": "bored\x1b[2J"})
        with pytest.raises(CosimError, match=r"left: bored\?\[2J"):
            outcome.result()


def test_a_centralised_client_can_rejoin_though_nobody_is_left_to_wait_for():
    settings = ServerSettings(on_fault="continue", timeout_s=0.5)
    with closing(Server(settings)) as server, puppet(server.listener.access) as client:
        client.hello(centralised=True)
        server.seat([SeatGroup("all", [0, 1])], 2)
        server.start(scenario_with().briefing(), seats_for(0, [0], 2))

        def ask(step):
            request = {"type": "observation", "step": step, "reply": "estimate", "joined": False}
            server.ask({v: request | {"vehicle": v, "neighbours": ()} for v in (0, 1)})

        ask(0)
        assert server.answers() == {}
        late = [client.expect("observation") for _ in range(2)]
        client.answer(late[0] | {"gnss_m": None})
        wait_until(server.listener.has_mail, "the late answer")
        ask(1)
        assert client.expect("error")["code"] == "out_of_turn"
        again = [client.expect("observation") for _ in range(2)]
        assert [(each["joined"], each["remaining"]) for each in again] == [(True, 1), (True, 0)]


def test_an_empty_seat_is_named():
    with pytest.raises(CosimError, match=r"No agent took the seat of vehicle 1 within 0\.3 s"):
        outcome_of(scenario_with(ONE_OPEN, {"server.join_timeout_s": 0.3}))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["no-such-program"], "Cannot run 'no-such-program'"),
        (["python", "-c", "exit(3)"], "vehicle 0 could not start: .*status 3"),
        (["python", "-c", ""], "exited before it was told to stop"),
    ],
)
def test_a_command_that_does_not_start_is_named(command, words):
    groups = {"groups": [{"name": "own", "vehicles": 1, "command": command}]}
    with pytest.raises(CosimError, match=words):
        outcome_of(scenario_with(groups))


def test_cut_off_weights_are_named(tmp_path):
    (weights := tmp_path / "cut.safetensors").write_bytes(b"\x40\x00")
    with pytest.raises(CosimError, match=r"cut\.safetensors") as error:
        outcome_of(scenario_with({"agent.weights": weights}, agent="icp-mappo"), "launched")
    assert "Traceback" not in str(error.value)
