"""A ready `Fleet` for any scenario: one agent or several groups, here or in other processes."""

from pathlib import Path
from typing import Literal, Self

import numpy as np

from cosim.groups import Group, assigned, with_rest
from cosim.live.mixed_fleet import MixedFleet
from cosim.live.plugin_fleet import plugin_fleet
from cosim.live.remote import Remote
from cosim.scenario import Scenario
from cosim_agents.plugins import agent_class, check_name
from cosim_protocol.agent import Agent
from cosim_protocol.arrays import Ints
from cosim_protocol.briefing import Briefing
from cosim_protocol.client import AgentClass, is_centralised
from cosim_protocol.connection import Access
from cosim_protocol.errors import CosimError
from cosim_protocol.fleet import Fleet, Seats
from cosim_protocol.message_fleet import MessageFleet

# Where built-in agents and plug-ins run. Commands and open seats always use the wire.
Placement = Literal["here", "launched", "awaited"]


class Crew:
    """The agents of a scenario. Processes and connections are kept from run to run.

    Make it before the world is loaded, so that both load at once. Its attributes describe
    the latest `fleet`.
    """

    def __init__(self, scenario: Scenario, placement: Placement = "here") -> None:
        self._scenario, self._placement = scenario, placement
        self._groups = [_with_agent(group, scenario) for group in with_rest(scenario.groups)]
        for group in self._groups:
            if group.agent and placement != "awaited":
                check_name(group.agent, group.folder)
        self._wired = [each for each in self._groups if placement != "here" or not each.agent]
        self._remote = (
            Remote(scenario, self._wired, launch=placement != "awaited") if self._wired else None
        )
        self._fleet_size: int | None = None
        self.name = scenario.agent.name
        self.groups: dict[str, list[int]] = {}  # empty unless the scenario has groups
        self.centralised = False
        self.guests: list[str] = []  # who drives a group, where the scenario does not say it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close(error)

    def close(self, error: BaseException | None = None) -> None:
        remote, self._remote = self._remote, None
        if remote:
            # An agent's fault may hold its traceback, which is not for the others to read.
            first_line = str(error).partition("\n")[0] or "the bridge was interrupted"
            remote.close(first_line if error else None)

    @property
    def access(self) -> Access | None:
        """How a client on this machine takes an open seat. None: nothing is on the wire."""
        return self._remote.server.listener.access if self._remote else None

    @property
    def faults(self) -> list[str]:
        """The agents that the latest run went on without."""
        return self._remote.server.faults if self._remote else []

    def fleet(self, seats: Seats, briefing: Briefing | None = None) -> Fleet:
        """Begin runs with all vehicles' `seats`; only one at a time if any agent is on the wire."""
        briefing = briefing or self._scenario.briefing()
        self._seat(len(seats.vehicles))
        parts: list[tuple[Fleet, Ints]] = []
        if (wired := self._wired_vehicles).size:
            assert self._remote
            assert seats.shape[0] == 1, "a connection serves one run at a time"
            own = Seats(wired, seats.seeds.take(wired, axis=1))
            self._remote.server.start(briefing, own)
            fleet: Fleet = MessageFleet(own, self._formats, briefing.rounds, self._remote.server)
            parts.append((fleet, wired))
        for found, vehicles in self._local:
            own = Seats(vehicles, seats.seeds.take(vehicles, axis=1))
            if issubclass(found, Agent):
                parts.append((plugin_fleet(found, briefing, own, self._formats), vehicles))
            else:
                parts.append((found(briefing, own), vehicles))
        return parts[0][0] if len(parts) == 1 else MixedFleet(parts, self._formats)

    def _seat(self, fleet_size: int) -> None:
        if fleet_size == self._fleet_size:
            return
        if self._remote and self._fleet_size is not None:
            self.close()
            self._remote = Remote(self._scenario, self._wired, self._placement != "awaited")
        groups = {
            _with_agent(group, self._scenario): vehicles
            for group, vehicles in assigned(self._scenario.groups, fleet_size).items()
        }
        self._formats: list[str | None] = [None] * fleet_size
        self._local: list[tuple[AgentClass, Ints]] = []
        self.centralised = False
        for group, vehicles in groups.items():
            if group.agent and group not in self._wired:
                found = agent_class(group.agent, group.folder)
                self._local.append((found, np.array(vehicles)))
                self.centralised |= is_centralised(found)
                for vehicle in vehicles:
                    self._formats[vehicle] = found.payload_format
        if self.centralised and len(groups) > 1:
            raise CosimError(
                "A centralised agent must hold all vehicles, so it cannot be part of a mixed fleet"
            )

        wired = {group: vehicles for group, vehicles in groups.items() if group in self._wired}
        hellos = self._remote.seat(wired, fleet_size) if self._remote else {}
        self._wired_vehicles = np.array(sorted(hellos), np.int64)
        for vehicle, hello in hellos.items():
            self._formats[vehicle] = hello.payload_format
            self.centralised |= hello.centralised
        if self._scenario.groups:
            self.groups = {group.name: vehicles for group, vehicles in groups.items()}
        # What ran is what connected, whatever the scenario expected.
        names = {hello.name for hello in hellos.values()}
        names |= {str(group.agent) for group in groups if group not in wired}
        self.name = "mixed" if self.groups else " + ".join(sorted(names))
        self.guests = []
        for group, vehicles in wired.items() if self.groups else ():
            if (own := {hellos[vehicle].name for vehicle in vehicles}) != {group.agent}:
                self.guests.append(f"{group.name} is driven by {' + '.join(sorted(own))}")
        self._fleet_size = fleet_size


def uses_wire(scenario: Scenario) -> bool:
    """Whether even a `Crew` placed "here" has agents in other processes."""
    return any(group.command or group.open for group in scenario.groups)


def _with_agent(group: Group, scenario: Scenario) -> Group:
    if group.agent or group.command or group.open:
        return group
    return group.model_copy(update={"agent": scenario.agent.name, "folder": Path.cwd()})
