"""Files that are either whole or absent, and a plain message for those that are neither."""

import json
import os
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cosim_protocol.errors import CosimError

FORMAT = 1


class DamagedResult(CosimError):
    """A file of a result is missing or cut off."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` in one move if all goes well."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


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


def write_text(path: Path, text: str) -> None:
    with replacing(path) as unfinished:
        unfinished.write_text(text, encoding="utf-8")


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


def file_name(text: str) -> str:
    """Something like `text` that is safe on every file system."""
    return re.sub(r"[^\w.=]+", "-", text)[:50].strip("-.") or "result"


@contextmanager
def undisturbed() -> Iterator[None]:
    """Ctrl-C and SIGTERM wait until the block has ended."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    earlier = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])
