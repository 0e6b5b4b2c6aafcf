"""The JSON Schema of all messages. `python -m cosim_protocol.schema` prints it."""

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from cosim_protocol.messages import PROTOCOL, FromBridge, FromClient


class _Tolerant(GenerateJsonSchema):
    """Allows unknown fields, as both ends of the wire do."""

    def model_schema(self, schema: Any) -> dict[str, Any]:
        generated = super().model_schema(schema)
        generated.pop("additionalProperties", None)
        return generated

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    messages: TypeAdapter[Any] = TypeAdapter(FromClient | FromBridge)
    return {
        "$schema": _Tolerant.schema_dialect,
        "title": f"cosim protocol {PROTOCOL}",
        "description": "A string of the format 'binary' stands for msgpack's bin.",
        **messages.json_schema(schema_generator=_Tolerant),
    }


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
