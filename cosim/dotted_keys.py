"""Changes nested settings by dotted keys, as `--set` does, and says what is wrong with one."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cosim_protocol.errors import CosimError
from cosim_protocol.settings import nearest_name

Model = TypeVar("Model", bound=BaseModel)


def changed(settings: Model, changes: Mapping[str, Any], folder: Path | None = None) -> Model:
    """A validated copy with these dotted keys set. Paths become absolute, from `folder`."""
    tables = settings.model_dump(exclude_unset=True)
    for key, value in dotted(changes):
        *outer, last = key.split(".")
        table = tables
        for name in outer:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise CosimError(f"'{key}' cannot be set, because '{name}' is not a table")
        table[last] = table.get(last, value) if value == {} else value
    model = type(settings)
    try:
        checked = model.model_validate(tables).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise CosimError("\n".join(_explain(each, model) for each in error.errors())) from None
    return model.model_validate(_anchored(checked, folder or Path.cwd()))


def parse_assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise CosimError(f"'{text}' is not KEY=VALUE; write for instance sensors.range_m=50")
    return key.strip(), parse_value(value)


def parse_value(text: str) -> Any:
    """A TOML number, truth value, array or table; anything else is text."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()
    return value if isinstance(value, str | int | float | list | dict) else text.strip()


def keys_of(model: type[BaseModel]) -> Iterator[str]:
    """Every dotted key, those of tables included."""
    for name, field in model.model_fields.items():
        yield name
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from (f"{name}.{key}" for key in keys_of(inner))


def dotted(tables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each value of nested tables, with its dotted key. An empty table counts as a value."""
    for name, value in tables.items():
        if isinstance(value, dict) and value:
            yield from ((f"{name}.{key}", inner) for key, inner in dotted(value))
        else:
            yield name, value


def _anchored(value: Any, folder: Path) -> Any:
    match value:
        case Path():
            return folder / value.expanduser()
        case dict():
            return {key: _anchored(inner, folder) for key, inner in value.items()}
        case tuple():
            return [_anchored(inner, folder) for inner in value]
    return value


def _explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    reason = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        if isinstance(error["input"], dict):
            key = next((name for name, _ in dotted({key: error["input"]})), key)
        keys = list(keys_of(model))
        misplaced = [right for right in keys if right.split(".")[-1] == key.split(".")[-1]]
        return f"'{key}' is not a key; did you mean '{nearest_name(key, misplaced or keys)}'?"
    if error["type"] == "value_error":
        return f"{key}: {reason}" if key else reason
    if error["type"] == "missing":
        return f"{key} is missing"
    if error["type"] == "model_type":
        inner = ", ".join(right for right in keys_of(model) if right.startswith(f"{key}."))
        return f"'{key}' is a table; set one of its keys: {inner}"
    return f"{key} cannot be {error['input']!r}. {reason}"
