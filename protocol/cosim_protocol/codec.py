"""Messages as bytes: one msgpack map each. What a client sends is never trusted."""

from typing import Annotated, Any

import msgpack
from pydantic import Field, TypeAdapter, ValidationError

from cosim_protocol.errors import CosimError
from cosim_protocol.limits import MAX_MESSAGE_BYTES, MAX_VEHICLES
from cosim_protocol.messages import PROTOCOL, ErrorCode, FromClient

Message = dict[str, Any]  # as it is on the wire

MAX_ITEMS = 2 * MAX_VEHICLES  # of an array or map; else a few bytes could reserve gigabytes


class Refusal(CosimError):
    """A message breaks a rule of the protocol."""

    def __init__(self, code: ErrorCode, reason: str) -> None:
        super().__init__(reason)
        self.code = code


_from_client: TypeAdapter[FromClient] = TypeAdapter(
    Annotated[FromClient, Field(discriminator="type")]
)


def encode(message: Message) -> bytes:
    data: bytes = msgpack.packb(message)
    return data


def decode(data: bytes) -> Message:
    """A message of the bridge, unchecked. Arrays become tuples."""
    message: Message = msgpack.unpackb(data, use_list=False)
    return message


def decode_from_client(data: bytes) -> FromClient:
    """A message of a client, or a `Refusal`."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise Refusal("too_large", f"a message may have {MAX_MESSAGE_BYTES} bytes, not {len(data)}")
    try:
        message = msgpack.unpackb(
            data, use_list=False, max_array_len=MAX_ITEMS, max_map_len=MAX_ITEMS
        )
    except msgpack.StackError:
        raise Refusal("malformed", "the message is nested too deeply") from None
    except ValueError as error:
        detail = str(error)[:100] or type(error).__name__
        raise Refusal("malformed", f"the message is not one msgpack map ({detail})") from None
    if not isinstance(message, dict):
        raise Refusal("malformed", "the message is msgpack, but not a map")
    kind = message.get("type")
    if not isinstance(kind, str):
        raise Refusal("unknown_type", "the message has no text under 'type'")
    if kind == "hello" and message.get("protocol") != PROTOCOL:
        raise Refusal("version", f"this bridge needs 'protocol': {PROTOCOL} in a hello")
    try:
        return _from_client.validate_python(message, strict=True, extra="ignore")
    except ValidationError as error:
        if error.errors(include_input=False)[0]["type"] == "union_tag_invalid":
            raise Refusal("unknown_type", f"a client cannot send {kind[:40]!r}") from None
        raise Refusal("invalid", explain(error)) from None


def explain(error: ValidationError) -> str:
    """The first fault, without the value: that may be huge, or a secret."""
    first = error.errors(include_input=False)[0]
    place = ".".join(map(str, first["loc"])) or error.title
    return f"{place}: {first['msg'].removeprefix('Value error, ')}"
