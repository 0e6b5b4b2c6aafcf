"""Scenarios from TOML files and `--set`, and back to TOML."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import tomli_w
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cosim.scenario import Scenario
from cosim_protocol.errors import CosimError
from cosim_protocol.settings import nearest_name, unknown_choice

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("scenarios").iterdir())}
MAX_FILE_BYTES = 1_000_000

Model = TypeVar("Model", bound=BaseModel)


def load_scenario(
    source: str | Path = "town02",
    assignments: Iterable[str] | None = None,
    *,
    agent: str | None = None,
    trace: Path | None = None,
    carla: str | None = None,
    steps: int | None = None,
    seed: int | None = None,
) -> Scenario:
    """A built-in scenario or a TOML file, changed by `KEY=VALUE` texts and then by the rest."""
    named = {
        "agent.name": agent,
        "world.trace": trace,
        "carla.address": carla,
        "world.steps": steps,
        "seed": seed,
    }
    changes = dict(map(parse_assignment, assignments or ()))
    changes |= {key: value for key, value in named.items() if value is not None}
    return changed(_read(source), changes)


def changed(settings: Model, changes: Mapping[str, Any], folder: Path | None = None) -> Model:
    """A validated copy with these dotted keys set. Paths become absolute, from `folder`."""
    tables = settings.model_dump(exclude_unset=True)
    for key, value in _dotted(changes):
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


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise CosimError(f"{path} is larger than {MAX_FILE_BYTES} bytes, the limit for settings")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise CosimError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise CosimError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, decimals need a "
            "point, and a Windows path needs 'single quotes'"
        ) from None


def to_toml(settings: BaseModel) -> str:
    return tomli_w.dumps(settings.model_dump(mode="json", exclude_none=True))


def keys_of(model: type[BaseModel]) -> Iterator[str]:
    """Every dotted key, those of tables included."""
    for name, field in model.model_fields.items():
        yield name
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from (f"{name}.{key}" for key in keys_of(inner))


def _read(source: str | Path) -> Scenario:
    path = BUILT_IN.get(str(source), Path(source))
    if not path.is_file():
        raise CosimError(f"No such scenario file, and {unknown_choice(str(source), BUILT_IN)}")
    if not (written := read_toml(path)):
        raise CosimError(f"{path} sets no key. If you mean the defaults, name town02 instead")
    tables = {"name": path.stem} | written
    base = tables.pop("base", None)
    if base is not None and str(base) not in BUILT_IN:
        raise CosimError(f"{path}: base {unknown_choice(str(base), BUILT_IN)}")
    try:
        return changed(_read(base) if base else Scenario(), tables, path.absolute().parent)
    except CosimError as error:
        raise CosimError(f"{path}: {error}") from None


def _dotted(tables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in tables.items():
        if isinstance(value, dict) and value:
            yield from ((f"{name}.{key}", inner) for key, inner in _dotted(value))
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
            key = next((name for name, _ in _dotted({key: error["input"]})), key)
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
