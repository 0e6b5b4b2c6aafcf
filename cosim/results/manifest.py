"""`manifest.json`: what a result folder is meant to hold. It is written before the first step."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from cosim.folders import file_name
from cosim.interrupts import undisturbed
from cosim.results.files import read_json, reading, write_json
from cosim_protocol.errors import CosimError
from cosim_protocol.files import write_text

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Case:
    """One agent in one scenario, as plain values that a later release can still read."""

    name: str  # its key in the summary
    agent: str
    scenario: dict[str, Any]
    sweep: dict[str, Any] = field(default_factory=dict)
    weights: dict[str, str] = field(default_factory=dict)  # SHA-256, by role
    inputs: dict[str, str] = field(default_factory=dict)  # SHA-256 of other files that it reads
    lane_prior: bool = False
    uncorrected: list[str] = field(default_factory=list)  # the roles whose network is left out


@dataclass(frozen=True)
class Manifest:
    command: str  # "run" or "batch"
    cosim_version: str
    runs: int  # of each case
    cases: Sequence[Case]
    cosim_source: str | None = None  # SHA-256
    labels: Sequence[str] = ()  # of every case

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / MANIFEST).exists():
            raise CosimError(
                f"{folder} is not a result: it holds no {MANIFEST}. Give the folder that "
                "`cosim run` or `cosim batch` wrote"
            )
        stored = read_json(folder / MANIFEST)
        with reading(folder / MANIFEST):
            if "cosim_version" not in stored:
                raise ValueError("cosim did not write it")
        stored["cases"] = [Case(**case) for case in stored["cases"]]
        del stored["format"]
        return cls(**stored)

    def write(self, folder: Path, scenarios_toml: Sequence[str]) -> None:
        with undisturbed():
            write_json(folder / MANIFEST, asdict(self))
            write_text(folder / "scenario.toml", scenarios_toml[0])
            for place, text in zip(self.case_folders(folder).values(), scenarios_toml, strict=True):
                place.mkdir(parents=True, exist_ok=True)
                write_text(place / "scenario.toml", text)

    def case_folders(self, folder: Path) -> Mapping[str, Path]:
        return {
            case.name: folder / "cases" / f"{number}-{file_name(case.name)}"
            for number, case in enumerate(self.cases)
        }
