"""The JSON files of a result, and a plain message for any file that is damaged."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cosim_protocol.errors import CosimError
from cosim_protocol.files import write_text

FORMAT = 1


class DamagedResult(CosimError):
    """A file of a result is missing or cut off."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    from zipfile import BadZipFile

    try:
        yield
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise DamagedResult(
            f"{path} is missing, cut off or damaged ({error}). Copy the result again; or, for a "
            "batch, delete this file and repeat the command, which makes only what is lacking"
        ) from None


def write_json(path: Path, content: dict[str, Any]) -> None:
    versioned = {"format": FORMAT} | content
    write_text(path, json.dumps(versioned, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        content: dict[str, Any] = json.loads(path.read_bytes())
        if not isinstance(content, dict) or "format" not in content:
            raise ValueError("it names no format")
    if content["format"] > FORMAT:
        raise CosimError(f"{path} was written by a later cosim; upgrade to read it")
    return content
