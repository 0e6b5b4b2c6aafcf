"""Fills the free seats of a bridge that someone else has started."""

import math
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from cosim_agents.plugins import check_name
from cosim_agents.processes.launcher import GRACE_S, Launcher
from cosim_agents.processes.orders import Program
from cosim_agents.registry import AGENTS
from cosim_protocol.client import vacancies
from cosim_protocol.connection import Access
from cosim_protocol.errors import CosimError
from cosim_protocol.messages import Vacancy


def fill_seats(access: Access, agent: str | None, count: int | None) -> None:
    """Returns when the bridge has stopped every agent, and raises the first agent's fault."""
    if agent:
        check_name(agent, Path.cwd())
    print(f"Connecting to {access.address}", file=sys.stderr, flush=True)
    seats = _chosen(vacancies(access).groups, access.seat, agent)[:count]
    programs = {name: Program(name, folder=Path.cwd()) for name, _ in seats}
    with closing(Launcher(list(programs.values()))) as launcher:
        for name, program in programs.items():
            own = [replace(access, seat=seat) for wanted, seat in seats if wanted == name]
            print(f"Taking {len(own)} seat{'s' * (len(own) > 1)} with {name}", file=sys.stderr)
            launcher.launch(program, own)
        if causes := _causes_of_exits(launcher):
            raise CosimError(causes[0])


def _causes_of_exits(launcher: Launcher) -> list[str]:
    """The bridge may go on without one agent, so the others stay until the run is over."""
    causes, deadline_s = [], math.inf
    while time.monotonic() < deadline_s:
        for ended in launcher.exits():
            causes += [ended.cause] if ended.cause else []
            if not ended.running:
                return causes
            if ended.run_is_over:  # whatever is still running after a while is stuck
                deadline_s = min(deadline_s, time.monotonic() + GRACE_S)
        time.sleep(0.05)
    return causes


def _chosen(
    groups: Sequence[Vacancy], seat: str | None, agent: str | None
) -> list[tuple[str, str]]:
    """For each seat to take: the agent, and what it asks for in its hello."""
    free = [
        (group.agent if group.agent in AGENTS else None, seat or group.group)
        for group in groups
        for vehicle in group.vehicles
        if seat in (None, group.group, str(vehicle))
    ]
    if not free and seat and agent:
        return [(agent, seat)]  # a ticket, if a bridge has launched this very command
    if not free:
        others = ", ".join(group.group for group in groups) or "none"
        asked = f" '{seat}'" if seat else ""
        raise CosimError(f"The bridge has no free seat{asked}. Groups with free seats: {others}")
    if agent is None:
        if named := [(name, place) for name, place in free if name]:
            return named
        raise CosimError("The scenario gives the free seats no built-in agent; add --agent NAME")
    # Those meant for this agent; else those meant for nobody; else all.
    meant, unmeant = ([place for name, place in free if name == each] for each in (agent, None))
    return [(agent, place) for place in meant or unmeant or [place for _, place in free]]
