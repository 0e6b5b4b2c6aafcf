"""Link selection as a PettingZoo `ParallelEnv`, over the simulator that every command uses."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim.api import make_scenario
from cosim.scenario import Scenario
from cosim.simulator import Simulator
from cosim_agents.links.chooser import LinkChooser
from cosim_agents.links.policy import LinkPolicy
from cosim_agents.links.situation import FEATURES, Situation
from cosim_agents.plugins import agent_class
from cosim_bridge.worlds.loading import load_trace
from cosim_protocol.arrays import Floats
from cosim_protocol.errors import CosimError, import_extra
from cosim_protocol.fleet import EMPTY, Estimator

if TYPE_CHECKING:
    from gymnasium import spaces

    ParallelEnv = object
else:
    ParallelEnv = import_extra("pettingzoo", "rl").ParallelEnv
    spaces = import_extra("gymnasium.spaces", "rl")

COLUMNS = ("available", "price_m", *FEATURES)

Views = dict[str, NDArray[np.float32]]
Infos = dict[str, dict[str, Any]]


class _Commanded(LinkPolicy):
    wishes: Floats  # (1, N, M)

    def scores(self, situation: Situation) -> Floats:
        return self.wishes


class LinkEnv(ParallelEnv):
    """Each vehicle chooses whom to hear; `agent` does the positioning.

    An observation has a row of `COLUMNS` for each of `slots` neighbours, the nearest first, and an
    action has a 0 or 1 for each row. The reward is -(error + price × links), in metres.
    """

    metadata = {"name": "cosim_links_v0", "render_modes": []}  # noqa: RUF012 - as PettingZoo has it
    render_mode = None

    def __init__(
        self,
        scenario: str | Path | Scenario = "town02",
        agent: str = "icp-distributed",
        *,
        set: Mapping[str, Any] | None = None,
        slots: int | None = None,
    ) -> None:
        self.scenario = make_scenario(scenario, {**(set or {}), "agent.name": agent})
        if self.scenario.carla.address or self.scenario.groups:
            raise CosimError(
                "The environment takes neither `carla.address` nor `groups`. "
                "For CARLA's traffic, set world.trace to a folder from `cosim record`"
            )
        if slots is not None and slots < 1:
            raise CosimError(f"slots is {slots}, but must be at least 1")
        self._traffic = self.scenario.world
        self._world = load_trace(self._traffic)
        self._run = -1
        self._begin_run(0)  # refuses an agent that chooses no links

        self.possible_agents = [f"vehicle_{vehicle}" for vehicle in range(self._world.vehicles)]
        self.agents: list[str] = []
        self.slots = slots or max(self._world.vehicles - 1, 1)
        shape = (self.slots, len(COLUMNS))
        high = np.ones(shape, np.float32)
        high[:, COLUMNS.index("price_m")] = np.inf
        names = self.possible_agents
        self.observation_spaces = {name: spaces.Box(np.float32(0), high) for name in names}
        self.action_spaces = {name: spaces.MultiBinary(self.slots) for name in names}
        self.state_space = spaces.Box(np.float32(0), np.array([high] * len(names)))

    def observation_space(self, agent: str) -> "spaces.Box":
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> "spaces.MultiBinary":
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: object = None) -> tuple[Views, Infos]:
        """With a seed, run 0 of `cosim batch --seed SEED`; without one, the batch's next run."""
        if seed is not None:
            self.scenario, self._run = make_scenario(self.scenario, {"seed": int(seed)}), -1
        self._run += 1
        self._begin_run(self._run)
        self.agents = self.possible_agents.copy()
        self._observe()
        return self._views(), self._infos()

    def step(
        self, actions: Mapping[str, ArrayLike]
    ) -> tuple[Views, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        if not self.agents:
            raise CosimError("No episode is under way. Call reset() first")
        self._policy.wishes = self._wishes(actions)
        record = self._simulator.finish_step(self._fleet)
        error_m, links = record.error_m[0], record.links[0].sum(axis=1)
        rewards = -(np.nan_to_num(error_m) + record.observations.price_m[0] * links)

        names, ended = self.agents, not self._observe()
        infos = self._infos()
        for info, own_m, count in zip(
            infos.values(), error_m.tolist(), links.tolist(), strict=True
        ):
            info["error_m"], info["links"] = own_m if own_m >= 0 else None, count
        if ended:
            self.agents = []
        return (
            self._views(),
            dict(zip(names, rewards.tolist(), strict=True)),
            dict.fromkeys(names, False),
            dict.fromkeys(names, ended),
            infos,
        )

    def state(self) -> NDArray[np.float32]:
        """All observations together, for a centralised critic."""
        return self._table.copy()

    def _begin_run(self, run: int) -> None:
        if (traffic := self.scenario.traffic(run)) != self._traffic:
            self._traffic, self._world = traffic, load_trace(traffic)
        self._simulator = Simulator(self.scenario, self._world, [run])
        self._frames = self._world.frames()
        seats, name = self._simulator.seats, self.scenario.agent.name
        # The scenario's own policy is never asked, so its weights need not be loaded.
        briefing = make_scenario(self.scenario, {"links.policy": "all"}).briefing()
        kind = agent_class(name, Path())
        fleet = kind(briefing, seats) if issubclass(kind, Estimator) else None
        links = getattr(fleet, "links", None)
        if fleet is None or not fleet.payload_format or not isinstance(links, LinkChooser):
            raise CosimError(
                f"The agent '{name}' takes no link policy. "
                "Use icp-distributed, neural-icp, icp-mappo or share-position"
            )
        self._fleet, self._links = fleet, links
        links.policy = self._policy = _Commanded(briefing.links, seats)

    def _observe(self) -> bool:
        """Begin the next step, if there is one; otherwise the last observations stand."""
        if (frame := next(self._frames, None)) is None:
            return False
        self._fleet.observe(*self._simulator.begin_step(frame))
        situation = self._links.situation
        seen, available = situation.observations, situation.available[0]
        # Those that are not sensed follow the sensed ones, and empty slots come last.
        far_m = np.where(available, np.fmin(situation.distance_m[0], 1e300), np.inf)
        self._shown = np.arange(len(far_m))[:, None], far_m.argsort(kind="stable")[:, : self.slots]
        width = self._shown[1].shape[1]
        self._neighbours = np.full((len(far_m), self.slots), EMPTY)
        self._neighbours[:, :width] = seen.neighbours[0][self._shown]
        self._table = np.zeros((len(far_m), self.slots, len(COLUMNS)), np.float32)
        self._table[..., :2] = 1, seen.price_m[0]
        self._table[:, :width, 2:] = situation.features[0][self._shown]
        self._table[self._neighbours == EMPTY] = 0
        return True

    def _wishes(self, actions: Mapping[str, ArrayLike]) -> Floats:
        chosen = np.zeros(self._neighbours.shape)
        for row, name in enumerate(self.agents):
            if np.shape(action := actions.get(name, ())) != (self.slots,):
                raise CosimError(f"{name} needs an action of {self.slots} zeros and ones")
            chosen[row] = action
        if not ((chosen == 0) | (chosen == 1)).all():
            raise CosimError("An action holds something other than 0 and 1. Round it first")
        wishes = np.zeros(self._links.situation.available.shape)
        width = self._shown[1].shape[1]
        # Under `links.max_neighbours`, the nearest of the chosen links are taken.
        wishes[0][self._shown] = chosen[:, :width] / np.arange(1, width + 1)
        return wishes

    def _views(self) -> Views:
        return dict(zip(self.possible_agents, self._table.copy(), strict=True))

    def _infos(self) -> Infos:
        rows = zip(self.possible_agents, self._neighbours, strict=True)
        return {name: {"neighbours": neighbours} for name, neighbours in rows}
