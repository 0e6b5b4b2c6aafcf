"""A chunk is the runs of one case that a worker simulates side by side."""

import math
from dataclasses import dataclass
from pathlib import Path

from cosim.results.provenance import agents_of
from cosim.scenario import Scenario
from cosim_agents.registry import AGENTS
from cosim_bridge.worlds.settings import WorldSettings

FIRST_STEP_S = 120  # it may compile or load something


@dataclass(frozen=True)
class Chunk:
    case: str
    scenario: Scenario
    world: WorldSettings
    runs: range
    over_zeromq: bool
    scratch: Path  # where parts are written until the batch takes them in

    @property
    def has_plugins(self) -> bool:
        return any(agent not in AGENTS for agent in agents_of(self.scenario).values())

    def patience_s(self, share_done: float) -> float:
        """How long the next step may take. Agents on the wire are timed by their server."""
        if self.over_zeromq or not self.has_plugins or share_done == 1:
            return math.inf
        # Twice, since a step may also wait for a group on the wire, or write a block.
        return 2 * self.scenario.server.timeout_s + FIRST_STEP_S * (share_done == 0)


@dataclass(frozen=True)
class Failure:
    reason: str
    details: str = ""
    of_case: bool = False  # its agents could not even be set up, so every run would fail alike
    of_batch: bool = False  # no other chunk can succeed either
    is_explained: bool = False  # the reason says enough without the details


Outcome = Path | Failure  # the folder of a finished part, or why there is none
