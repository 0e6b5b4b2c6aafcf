"""Gives a cooperating agent its link policy, and remembers for it whom each vehicle heard."""

import pkgutil

import numpy as np

from cosim_agents.links.policy import LinkPolicy
from cosim_agents.links.situation import Situation
from cosim_agents.registry import POLICIES
from cosim_protocol.arrays import Bools, Floats
from cosim_protocol.briefing import Briefing
from cosim_protocol.fleet import Inbox, Observations, Seats

_NEVER_HEARD = (-np.inf, 0.0)


class LinkChooser:
    """Cooperating agents hold one as `links`. Training and the RL environment swap `policy`."""

    def __init__(self, briefing: Briefing, seats: Seats, policy: LinkPolicy | None = None) -> None:
        self._briefing = briefing
        named = POLICIES[briefing.links.policy or "all"]
        self.policy: LinkPolicy = policy or pkgutil.resolve_name(named)(briefing.links, seats)
        self._joined_step = np.zeros(seats.shape, np.int64)
        self._rows = np.indices(seats.shape)[..., None]
        self._last_heard = np.full((*seats.shape, 1, 2), _NEVER_HEARD)  # by sender: step, size

    def observe(self, observations: Observations, variance_m2: Floats) -> None:
        """Call in every step, with the per-axis variance (R, N) of each vehicle's own position."""
        step, neighbours = observations.step, observations.neighbours
        if observations.joined.any():
            self._joined_step[observations.joined] = step
            self._last_heard[observations.joined] = _NEVER_HEARD
        self._make_room(neighbours.max(initial=0))
        last = self._last_heard[*self._rows, neighbours]
        self.situation = Situation(
            self._briefing,
            observations,
            variance_m2,
            step - self._joined_step,
            step - last[..., 0],
            last[..., 1],
        )

    def heard(self, inbox: Inbox) -> None:
        """Call with everything that is delivered."""
        if len(inbox):
            self._make_room(inbox.sender.max())
            self._last_heard[inbox.run, inbox.receiver, inbox.sender, 0] = inbox.sent_step
            self._last_heard[inbox.run, inbox.receiver, inbox.sender, 1] = inbox.size_bytes

    def choose(self) -> Bools:
        """Which neighbours each vehicle wants to hear, (R, N, M)."""
        scores = np.where(self.situation.available, self.policy.scores(self.situation), 0)
        wanted = scores > 0
        if self.policy.max_neighbours is not None:
            rank = np.argsort(np.argsort(-scores, kind="stable"))
            wanted &= rank < self.policy.max_neighbours
        return wanted

    def _make_room(self, vehicle: int) -> None:
        runs, vehicles, known, _ = self._last_heard.shape
        if vehicle >= known:
            more = np.full((runs, vehicles, vehicle + 1 - known, 2), _NEVER_HEARD)
            self._last_heard = np.concatenate([self._last_heard, more], axis=2)
