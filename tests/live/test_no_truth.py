"""No true state reaches an agent, on the wire or in its process."""

import json
import os
from dataclasses import replace

import jsonschema
import numpy as np
import pytest

from cosim.live.crew import Crew
from cosim_bridge.server.listener import Listener
from cosim_protocol.codec import decode, encode
from cosim_protocol.schema import json_schema
from tests.live.helper import ROUGH, VEHICLES, Outcome, outcome_of, plugin, scenario_with, street

SEED = 7_654_321_987


@pytest.fixture
def wiretap(monkeypatch):
    """Gives everything that the bridge sends in a run on some world."""
    send, sent = Listener.send, []

    def tapped(listener, receiver, message):
        if message["type"] != "ping":
            sent.append(decode(encode(message)))
        return send(listener, receiver, message)

    def messages_of(world):
        scenario = scenario_with(ROUGH, {"seed": SEED}, agent=plugin("Gossip"))
        sent.clear()
        with Crew(scenario, "launched") as crew:
            Outcome(scenario, crew, world=world)
        return list(sent)

    monkeypatch.setattr(Listener, "send", tapped)
    return messages_of


def numbers_in(value):
    if isinstance(value, dict | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from numbers_in(inner)
    elif isinstance(value, int | float):
        yield value


def test_messages_keep_to_the_schema_and_hold_no_true_number(wiretap):
    world = street()
    messages = wiretap(world)
    assert {each["type"] for each in messages} == {"start", "observation", "delivery", "stop"}
    schema = json_schema()
    for message in messages[::7]:
        part = schema["$defs"][message["type"].title()]
        assert set(message) == set(part["properties"])
        as_json = json.loads(json.dumps(message, default=lambda data: data.decode("latin-1")))
        jsonschema.Draft202012Validator(part | {"$defs": schema["$defs"]}).validate(as_json)

    sent = np.array([*numbers_in(tuple(messages))])
    assert SEED not in sent
    own_m = world.position_m[:, :, None]
    relative_m = (own_m - world.position_m[:, None], own_m - world.scene.poles_m)
    truth = (world.position_m, world.velocity_mps, world.yaw_deg, world.scene.poles_m, *relative_m)
    true_numbers = np.concatenate([each.ravel() for each in truth])
    measured = sent[sent != sent.round(3)]  # not ids or settings
    assert len(measured) > 2000
    assert not np.isin(measured.round(10), true_numbers.round(10)).any()


def test_what_no_sensor_measures_changes_no_message(wiretap):
    world = street()
    assert wiretap(replace(world, velocity_mps=world.velocity_mps + 5)) == wiretap(world)


def test_each_agent_has_a_process_that_never_held_the_world(tmp_path):
    options = {"seed": SEED, "agent.options.folder": str(tmp_path)}
    outcome_of(scenario_with(options, agent=plugin("Snoop")), "launched")
    known = [path.read_text().splitlines() for path in tmp_path.iterdir()]
    assert len({lines[-1] for lines in known} - {str(os.getpid())}) == VEHICLES
    for lines in known:
        assert "cosim_protocol" in lines
        assert not {"cosim", "cosim_bridge"} & set(lines)
        assert str(SEED) not in "".join(lines)
