"""docs/protocol.md and its schema say what the code does."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from cosim_protocol import codec, limits, messages
from cosim_protocol.schema import json_schema

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/protocol.md").read_text(encoding="utf-8")
SCHEMA = json_schema()
PARTS = {name.removesuffix("Message").lower(): part for name, part in SCHEMA["$defs"].items()}
SETTINGS = {"briefing", "nominalsensors", "agentoptions", "linkoptions"}
NAMES = {"integer": "int", "number": "float", "boolean": "bool", "null": "nil", "object": "map"}


def rows_under(heading):
    section = PAGE.split(f"# {heading}\n")[1].split("\n#")[0]
    rows = [
        line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| `")
    ]
    return {row[0].strip("`"): row[1:] for row in rows}


def type_of(field):
    if "anyOf" in field:
        return " or ".join(map(type_of, field["anyOf"]))
    if "$ref" in field:
        return field["$ref"].split("/")[-1].lower().replace("briefing", "map")
    if "prefixItems" in field:
        items = ", ".join(map(type_of, field["prefixItems"]))
        return "pair" if items == "float, float" else f"[{items}]"
    if field["type"] == "array":
        return f"[{type_of(field['items'])}]"
    return "bin" if field.get("format") == "binary" else NAMES.get(field["type"], "str")


def test_the_stored_schema_is_the_generated_one():
    stored = json.loads((ROOT / "docs/protocol.schema.json").read_text())
    assert stored == SCHEMA, "run: python -m cosim_protocol.schema > docs/protocol.schema.json"


def test_the_page_has_every_message_and_no_other():
    assert set(re.findall(r"### `(\w+)`", PAGE)) == set(PARTS) - SETTINGS
    assert PAGE.startswith(f"# The agent protocol, version {messages.PROTOCOL}\n")


@pytest.mark.parametrize("name", sorted(set(PARTS) - SETTINGS))
def test_every_field_has_its_type_default_and_meaning(name):
    fields = {key: each for key, each in PARTS[name]["properties"].items() if key != "type"}
    has_defaults = any("default" in field for field in fields.values())
    expected = {}
    for key, field in fields.items():
        default = json.dumps(field["default"]) if "default" in field else "required"
        defaults = [default.replace("null", "nil")] * has_defaults
        expected[key] = [type_of(field), *defaults, field["description"]]
    assert rows_under(f"`{name}`") == expected


def test_the_briefing_is_complete():
    expected = {}
    for key, field in PARTS["briefing"]["properties"].items():
        if "$ref" in field:
            inner = PARTS[type_of(field)]["properties"]
            expected |= {f"{key}.{name}": type_of(each) for name, each in inner.items()}
        else:
            expected[key] = type_of(field)
    assert {key: row[0] for key, row in rows_under("The briefing").items()} == expected


def test_errors_and_limits_are_complete():
    assert list(rows_under("Errors")) == list(get_args(messages.ErrorCode))
    section = PAGE.split("## Limits")[1]
    sizes = (limits.MAX_PAYLOAD_BYTES, limits.MAX_MESSAGE_BYTES, codec.MAX_ITEMS)
    for limit in (*sizes, messages.MAX_REASON, f"±{messages.MAX_MAGNITUDE:g}"):
        assert f"| {limit} " in section


def test_the_python_example_imports_nothing_heavy():
    script = "import runpy, sys; runpy.run_path(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, ROOT / "examples/python/agent.py"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "cosim_protocol.client" in loaded
    assert not loaded & {"torch", "carla", "numba", "cosim", "cosim_bridge", "cosim_agents"}
