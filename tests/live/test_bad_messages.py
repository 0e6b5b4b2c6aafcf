"""Ten thousand bad messages, from a seated client and from a stranger, disturb nobody."""

import random
from collections import Counter
from math import inf, nan
from typing import get_args

from cosim_protocol.agent import header_for
from cosim_protocol.codec import encode
from cosim_protocol.limits import MAX_MESSAGE_BYTES, MAX_PAYLOAD_BYTES
from cosim_protocol.messages import ErrorCode
from tests.live.helper import ROUGH, STEPS, VEHICLES, bridge, puppet, scenario_with

BAD_MESSAGES = 10_000
SECRET = "open sesame"
HELLO = {"type": "hello", "protocol": 1, "name": "puppet", "secret": SECRET}
WRONG_VALUES = [nan, -inf, -1, 1e300, "3", b"3", [], [nan, 1], [[[[1]]]], {"x": 1}, True, 2**63]


def good_answer(request):
    if request["reply"] == "offer":
        return header_for(request) | {"data": b"hi", "want": request.get("neighbours", ())}
    return header_for(request) | {"position_m": [request["step"], 0]}


def bad_frames(draws, request, previous):
    """A message that is wrong whoever sends it, while `request` waits for its answer."""
    good = good_answer(request)
    data = encode(good)
    if draws.random() < 0.001:
        return [encode(good | {"padding": bytes(MAX_MESSAGE_BYTES)})]
    other_type = {"type": "estimate" if good["type"] == "offer" else "offer", "position_m": None}
    kinds = [
        lambda: [draws.randbytes(draws.randrange(60))],
        lambda: [data[: draws.randrange(len(data))]],
        lambda: [data + draws.randbytes(1)],
        lambda: [b"", data],
        lambda: [data] * 3,
        lambda: [draws.choice([b"\x91", b"\x81\xa1x"]) * draws.randrange(1025, 3000) + b"\x00"],
        lambda: [b"\xdd\xff\xff\xff\xff" * 50],
        lambda: good | {"type": draws.choice([*WRONG_VALUES, "start", "stop"])},
        lambda: good | {draws.choice(["vehicle", "step"]): draws.choice(WRONG_VALUES)},
        lambda: good | {"type": "estimate", "position_m": draws.choice(WRONG_VALUES)},
        lambda: good | {"type": "offer", "data": bytes(MAX_PAYLOAD_BYTES + 1)},
        lambda: good | {"type": "offer", "want": [draws.choice([0, VEHICLES, 2**40])]},
        lambda: good | {"vehicle": draws.randrange(1, VEHICLES + 3)},
        lambda: good | {"step": good["step"] + draws.choice([-1, 1, 99])},
        lambda: good | other_type,
        lambda: previous,
        lambda: HELLO | {"seat": draws.choice([None, "0", "1", "rest", "open"])},
        lambda: HELLO | {"centralised": True},
        lambda: HELLO | {"protocol": draws.choice([0, 2, "1", None])},
        lambda: HELLO | {"secret": draws.choice([None, "", "guess", "é"])},
        lambda: {"type": "inquiry"},
    ]
    message = draws.choice(kinds)()
    return message if isinstance(message, list) else [encode(message)]


def run_with(bad_messages):
    groups = {"groups": [{"name": "open", "vehicles": 1, "open": True}]}
    scenario = scenario_with(ROUGH, groups, agent="icp-distributed")
    draws, codes, previous = random.Random(0), Counter(), {}
    each_turn = -(-bad_messages // (3 * STEPS))
    with (
        bridge(scenario, "launched") as (access, outcome),
        puppet(access) as seated,
        puppet(access) as stranger,
    ):
        seated.send(HELLO | {"payload_format": "puppet/1"})
        while (request := seated.expect("observation", "delivery", "stop"))["type"] != "stop":
            count = min(each_turn, bad_messages - codes.total())
            senders = draws.choices([seated, stranger], k=count)
            for sender in senders:
                sender._socket.send_multipart(bad_frames(draws, request, previous))
            codes.update(sender.expect("error")["code"] for sender in senders)
            seated.send(previous := good_answer(request))
        return outcome.result(), codes


def test_every_bad_message_gets_an_error_and_the_result_stays_the_same(monkeypatch, capfd):
    monkeypatch.setenv("COSIM_SECRET", SECRET)
    clean, _ = run_with(0)
    disturbed, codes = run_with(BAD_MESSAGES)
    assert codes.total() == BAD_MESSAGES
    assert set(codes) == set(get_args(ErrorCode))
    assert len(clean.ledger) > 300
    disturbed.assert_equals(clean)
    log = capfd.readouterr().err
    assert log.count("Refused") == 10
    assert SECRET not in log
