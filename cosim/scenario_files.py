"""Scenarios from TOML files and options, and back to TOML."""

import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomli_w

from cosim.dotted_keys import changed, parse_assignment
from cosim.scenario import Scenario
from cosim_agents.plugins import anchored
from cosim_protocol.errors import CosimError
from cosim_protocol.settings import unknown_choice

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("scenarios").iterdir())}
MAX_FILE_BYTES = 1_000_000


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


def to_toml(scenario: Scenario) -> str:
    tables = scenario.model_dump(mode="json", exclude_none=True)
    tables["agent"]["name"] = anchored(scenario.agent.name, Path())
    return tomli_w.dumps(tables)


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
        scenario = changed(_read(base) if base else Scenario(), tables, path.absolute().parent)
    except CosimError as error:
        raise CosimError(f"{path}: {error}") from None
    # An agent's name is its key in results, so keep it short where it can be.
    agent = anchored(scenario.agent.name, path.parent).removeprefix(f"{Path.cwd()}{os.sep}")
    return scenario if agent == scenario.agent.name else changed(scenario, {"agent.name": agent})
