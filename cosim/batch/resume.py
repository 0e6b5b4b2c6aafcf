"""Picks up a batch where it stopped, and refuses to mix another into it."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cosim.dotted_keys import dotted
from cosim.folders import DEFAULT_PARENT, file_name
from cosim.results.files import DamagedResult, read_json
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
    elif earlier.cosim_source != wanted.cosim_source:
        yield "cosim's own code has changed since"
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


def _differing(*old_and_new: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    old, new = ({key: each for key, each in dotted(tables) if each != {}} for tables in old_and_new)
    return [(key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)]
