"""The agents that run in processes of their own: a server, and the processes that cosim starts."""

import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from cosim.groups import Group
from cosim.scenario import Scenario
from cosim_agents.processes.launcher import GRACE_S, Launcher
from cosim_agents.processes.orders import Program
from cosim_agents.processes.system import open_many_files
from cosim_agents.registry import AGENTS
from cosim_bridge.server.seating import SeatGroup, named
from cosim_bridge.server.server import Server
from cosim_protocol.messages import Hello


class Remote:
    """With `launch`, cosim starts every group that is not open; without, all seats are open."""

    def __init__(self, scenario: Scenario, groups: Sequence[Group], launch: bool) -> None:
        open_many_files()
        self.server = Server(scenario.server, self._exits)
        self._programs = {
            group: Program(group.agent, group.command, group.folder)
            for group in groups
            if launch and not group.open
        }
        self._launcher = None
        if self._programs:
            # Beside other groups, the one for the rest often turns out to be empty.
            programs = [
                program
                for group, program in self._programs.items()
                if group.vehicles or len(groups) == 1
            ]
            self._launcher = Launcher(programs, scenario.briefing(), scenario.server.start_method)

    def seat(self, groups: Mapping[Group, list[int]], fleet_size: int) -> dict[int, Hello]:
        seat_groups = [self._opened(group, vehicles) for group, vehicles in groups.items()]
        if waiting := [group for group in seat_groups if not group.tickets]:
            self._invite(waiting)
        return self.server.seat(seat_groups, fleet_size)

    def close(self, failure: str | None) -> None:
        try:
            self.server.close(failure)
        finally:
            if self._launcher:
                self._launcher.close(0.0 if failure else GRACE_S)

    def _opened(self, group: Group, vehicles: list[int]) -> SeatGroup:
        if group not in self._programs:
            # Only a built-in name is passed on: a bridge must not choose code for other machines.
            return SeatGroup(
                group.name, vehicles, {}, group.agent if group.agent in AGENTS else None
            )
        assert self._launcher
        # A ticket keeps a launched process's seat from anyone else who connects.
        launched = vehicles[:1] if group.centralised else vehicles
        tickets = {secrets.token_hex(16): vehicle for vehicle in launched}
        accesses = [replace(self.server.listener.access, seat=ticket) for ticket in tickets]
        self._launcher.launch(self._programs[group], accesses)
        return SeatGroup(group.name, vehicles, tickets)

    def _exits(self) -> Iterator[tuple[str, str]]:
        for ended in self._launcher.exits() if self._launcher else ():
            yield str(ended.seat), ended.fault

    def _invite(self, groups: Sequence[SeatGroup]) -> None:
        listener = self.server.listener
        lines = [f"Waiting for agents at COSIM_ADDRESS={listener.address}"]
        if listener.secret_file:
            lines.append(f"  with the secret in COSIM_SECRET_FILE={listener.secret_file}")
        elif listener.access.secret:
            lines.append("  with the same COSIM_SECRET as here")
        if listener.access.server_key:
            lines.append(f"  and CURVE: COSIM_SERVER_KEY='{listener.access.server_key}'")
        lines += [f"  for {named(group.vehicles)} (COSIM_SEAT={group.name})" for group in groups]
        print("\n".join(lines), file=sys.stderr, flush=True)
