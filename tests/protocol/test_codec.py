import contextlib
from math import inf, nan

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from cosim_protocol import Estimate, Offer
from cosim_protocol.codec import Refusal, decode_from_client, encode
from cosim_protocol.limits import MAX_MESSAGE_BYTES, MAX_PAYLOAD_BYTES

ESTIMATE = {"type": "estimate", "vehicle": 0, "step": 0, "position_m": [1.5, 2.5]}
OFFER = {"type": "offer", "vehicle": 0, "step": 0}
HELLO = {"type": "hello", "protocol": 1, "name": "x"}
TO_ONE = {"receiver": 1, "data": b"a"}


def test_integers_stand_for_floats_and_unknown_fields_are_ignored():
    message = ESTIMATE | {"position_m": [1, -2], "new": {"deep": [1]}}
    assert decode_from_client(encode(message)).position_m == (1.0, -2.0)
    offer = decode_from_client(encode(OFFER | {"addressed": [TO_ONE | {"new": 1}]}))
    assert offer.addressed[0].data == b"a"


def test_single_precision_is_read():
    data = msgpack.packb(ESTIMATE, use_single_float=True)
    assert decode_from_client(data).position_m == (1.5, 2.5)


REFUSED = {
    "empty": (b"", "malformed", "not one msgpack map"),
    "JSON": (b'{"type": "hello"}', "malformed", "not one msgpack map"),
    "cut off": (encode(ESTIMATE)[:-1], "malformed", "not one msgpack map"),
    "two maps": (encode(ESTIMATE) * 2, "malformed", "not one msgpack map"),
    "not UTF-8": (b"\x81\xa1\xff\x00", "malformed", "not one msgpack map"),
    "array": (encode([1]), "malformed", "not a map"),
    "nested": (b"\x91" * 100_000, "malformed", "nested too deeply"),
    "boastful": (b"\xdd\xff\xff\xff\xff", "malformed", "max_array_len"),
    "huge": (bytes(MAX_MESSAGE_BYTES + 1), "too_large", str(MAX_MESSAGE_BYTES)),
    "no type": ({}, "unknown_type", "'type'"),
    "the bridge's": ({"type": "start"}, "unknown_type", "'start'"),
    "version": (HELLO | {"protocol": 2}, "version", "'protocol': 1"),
    "escape": (HELLO | {"name": "\x1b[2J"}, "invalid", "name"),
    "NaN": (ESTIMATE | {"position_m": [nan, 0]}, "invalid", "position_m.0"),
    "infinite": (ESTIMATE | {"velocity_mps": [0, inf]}, "invalid", "velocity_mps.1"),
    "vast": (ESTIMATE | {"position_m": [1e200, 0]}, "invalid", "position_m"),
    "text": (ESTIMATE | {"position_m": ["1", "2"]}, "invalid", "position_m"),
    "three axes": (ESTIMATE | {"position_m": [1, 2, 3]}, "invalid", "position_m"),
    "truth value": (ESTIMATE | {"vehicle": True}, "invalid", "vehicle"),
    "misspelt": (OFFER | {"type": "estimate", "position": [0, 0]}, "invalid", "position_m"),
    "indefinite": (ESTIMATE | {"covariance_m2": [[1, 2], [2, 1]]}, "invalid", "semi-definite"),
    "skew": (ESTIMATE | {"covariance_m2": [[1, 0], [0.5, 1]]}, "invalid", "symmetric"),
    "str payload": (OFFER | {"data": "text"}, "invalid", "data"),
    "long payload": (OFFER | {"data": bytes(MAX_PAYLOAD_BYTES + 1)}, "invalid", "data"),
    "twice": (OFFER | {"addressed": [TO_ONE, TO_ONE]}, "invalid", "one receiver"),
    "both": (OFFER | {"addressed": [TO_ONE], "broadcast": True}, "invalid", "broadcast"),
}


@pytest.mark.parametrize(("message", "code", "words"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_rule(message, code, words):
    with pytest.raises(Refusal) as refusal:
        decode_from_client(message if isinstance(message, bytes) else encode(message))
    assert refusal.value.code == code
    assert words in str(refusal.value)


def test_a_refusal_does_not_repeat_the_secret():
    with pytest.raises(Refusal) as refusal:
        decode_from_client(encode(HELLO | {"secret": b"hunter2"}))
    assert "hunter2" not in str(refusal.value)


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([ESTIMATE, OFFER, HELLO]), st.integers(0, 50), st.binary(max_size=12))
def test_damaged_bytes_raise_nothing_but_refusals(message, place, damage):
    data = encode(message)
    with contextlib.suppress(Refusal):
        assert decode_from_client(data[:place] + damage + data[place + len(damage) :]).type


def test_python_agents_may_give_arrays_but_no_misspelt_field():
    assert Estimate(position_m=np.ones(2), covariance_m2=np.eye(2)).covariance_m2[0] == (1, 0)
    assert Offer(want=np.arange(2)).want == (0, 1)
    with pytest.raises(ValidationError, match="wanted"):
        Offer(wanted=[1])
