"""Picks up a batch where it stopped, and refuses to mix another into it."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cosim.results.files import DamagedResult, file_name, read_json
from cosim.results.folder import DEFAULT_PARENT
from cosim.results.manifest import Manifest
from cosim.results.part import Part, part_folders
from cosim.results.result import SUMMARY
from cosim_protocol.errors import CosimError


def unfinished_folder(name: str, wanted: Manifest) -> Path | None:
    """Where this very batch stopped, if it was given no folder."""
    for folder in sorted(DEFAULT_PARENT.glob(f"{file_name(name)}-*"), reverse=True):
        with suppress(CosimError):
            earlier = Manifest.read(folder)
            is_same = earlier.runs == wanted.runs and not any(_changes(earlier, wanted))
            if is_same and (
                not (folder / SUMMARY).exists() or read_json(folder / SUMMARY)["partial"]
            ):
                return folder
    return None


def refuse_changed(folder: Path, wanted: Manifest) -> None:
    """A batch may only be repeated as it was, or with more runs."""
    if changes := list(dict.fromkeys(_changes(Manifest.read(folder), wanted))):
        raise CosimError(
            f"{folder} holds another result, and cosim never overwrites or mixes results: "
            f"{'; '.join(changes[:5])}. Choose another --out, or repeat the earlier command"
        )


def finished_runs(case_folder: Path) -> set[int]:
    """Removes a part that is damaged, so that its runs are made again."""
    runs: set[int] = set()
    for folder in part_folders(case_folder):
        try:
            part = Part.open(folder)
            part.check()
            runs.update(part.runs)
        except DamagedResult:
            shutil.rmtree(folder)
    return runs


def _changes(earlier: Manifest, wanted: Manifest) -> Iterator[str]:
    names = [[case.name for case in manifest.cases] for manifest in (earlier, wanted)]
    if earlier.command != wanted.command:
        yield f"`cosim {earlier.command}` wrote it"
    elif names[0] != names[1]:
        yield f"its cases are {', '.join(names[0])}"
    elif earlier.cosim_version != wanted.cosim_version:
        yield f"cosim {earlier.cosim_version} wrote it"
    elif earlier.runs > wanted.runs:
        yield f"it has {earlier.runs} runs"
    else:
        for old, new in zip(earlier.cases, wanted.cases, strict=True):
            # How long to wait for an agent, and on which port, decides no figure.
            settings = (
                c.scenario | {"server": c.scenario["server"]["on_fault"]} for c in (old, new)
            )
            for key, was, now in _differing(*settings):
                yield f"{key} was {was!r} and is now {now!r}"
            for files in ("weights", "inputs"):
                for role, *_ in _differing(asdict(old)[files], asdict(new)[files]):
                    yield f"one of its {files} has changed ({role})"


def _differing(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    for key in old | new:
        was, now = old.get(key), new.get(key)
        if isinstance(was, dict) and isinstance(now, dict):
            yield from ((f"{key}.{inner}", a, b) for inner, a, b in _differing(was, now))
        elif was != now:
            yield key, was, now
