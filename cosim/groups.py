"""The `[[groups]]` tables of a mixed fleet, and which vehicles each one gets."""

import shlex
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from cosim_protocol.errors import CosimError
from cosim_protocol.settings import Settings

REST = "rest"


class Group(Settings):
    name: str = Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,100}$")
    """Shown in results."""
    vehicles: int | tuple[int, ...] | None = None
    """How many, or their ids. Unset: all that no other group has."""
    agent: str | None = None
    """A built-in agent or a plug-in. Without `agent`, `command` and `open`: the scenario's."""
    command: tuple[str, ...] = ()
    """A program and its arguments, which cosim starts once for each vehicle."""
    centralised: bool = False
    """The command is started only once, and holds all vehicles."""
    open: bool = False
    """The seats are left to clients that connect by themselves."""
    folder: Path = Path()
    """Where the command runs and a plug-in lies. Unset: the scenario file's folder."""

    @model_validator(mode="before")
    @classmethod
    def _has_a_folder(cls, table: Any) -> Any:
        """Only a path that is set is anchored to the scenario file."""
        if isinstance(table, dict) and (table.get("agent") or table.get("command")):
            return {"folder": "."} | table
        return table

    @field_validator("command", mode="before")
    @classmethod
    def _in_words(cls, command: Any) -> Any:
        return shlex.split(command) if isinstance(command, str) else command

    @field_validator("vehicles", mode="before")
    @classmethod
    def _are_some(cls, vehicles: Any) -> Any:
        if isinstance(vehicles, list | tuple):
            is_valid = bool(vehicles) and all(type(each) is int and each >= 0 for each in vehicles)
        else:
            is_valid = vehicles is None or (type(vehicles) is int and vehicles >= 1)
        if not is_valid:
            raise ValueError(f"{vehicles!r} is neither a count nor a list of ids, such as [0, 3]")
        return vehicles

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.agent) + bool(self.command) + self.open > 1:
            raise ValueError(f"'{self.name}' may have only one of agent, command and open")
        if self.centralised and not self.command:
            raise ValueError(f"'{self.name}' needs no `centralised`, which is for commands")
        if self.name.isdigit():
            raise ValueError(f"'{self.name}' would be taken for a vehicle's id; use a letter too")
        return self


def with_rest(groups: Sequence[Group]) -> list[Group]:
    """The groups, of which exactly one takes the vehicles that are left over."""
    if len(names := [group.name for group in groups]) > len(set(names)):
        raise CosimError(f"groups: two have the same name ({', '.join(names)})")
    unsized = [group.name for group in groups if group.vehicles is None]
    if len(unsized) > 1:
        raise CosimError(f"groups: only one of {', '.join(unsized)} may leave `vehicles` unset")
    if unsized or not groups:
        return list(groups) or [Group(name="all")]
    return [*groups, Group(name=REST if REST not in names else f"{REST} of {max(names, key=len)}")]


def assigned(groups: Sequence[Group], fleet_size: int) -> dict[Group, list[int]]:
    """Each group's vehicles, ascending. Counts take the lowest free ids; none is left empty."""
    asked, groups = groups, with_rest(groups)
    ids = {each: sorted(each.vehicles) for each in groups if isinstance(each.vehicles, tuple)}
    listed = [vehicle for vehicles in ids.values() for vehicle in vehicles]
    counts = {each: each.vehicles for each in groups if isinstance(each.vehicles, int)}
    if len(taken := set(listed)) < len(listed):
        raise CosimError("groups: a vehicle is listed twice")
    if (needed := max(max(listed, default=0) + 1, len(listed) + sum(counts.values()))) > fleet_size:
        raise CosimError(
            f"The groups need {needed} vehicles, but the world has {fleet_size}. "
            "Make the groups smaller, or raise world.vehicles"
        )
    free = (vehicle for vehicle in range(fleet_size) if vehicle not in taken)
    ids |= {group: list(islice(free, count)) for group, count in counts.items()}
    rest = list(free)
    for group in asked:
        if group.vehicles is None and not rest:
            raise CosimError(f"The group '{group.name}' is left no vehicle. Raise world.vehicles")
    return {group: vehicles for group in groups if (vehicles := ids.get(group, rest))}


def check_groups(groups: Sequence[Group], fleet_size: int, agent: str | None) -> None:
    """They must fit the fleet, and leave a vehicle to the `agent` that a command names."""
    all_taken = all(
        each.agent or each.command or each.open for each in assigned(groups, fleet_size)
    )
    if agent and all_taken:
        raise CosimError(
            f"Every vehicle is in a group with an agent of its own, so none is left for "
            f"'{agent}'. Leave out --agent, or leave a group without an agent"
        )
