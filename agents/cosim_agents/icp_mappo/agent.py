"""The `icp-mappo` and `icp-mappo-ego` agents."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from cosim_agents.icp_mappo.inputs import FrontEnd, Reports
from cosim_agents.icp_mappo.network import IcpMappoNetwork
from cosim_agents.links.chooser import LinkChooser
from cosim_agents.links.learned import LearnedPolicy
from cosim_agents.links.situation import Situation
from cosim_agents.networks import as_array, as_tensor, dequantised, load_network, quantised
from cosim_protocol.arrays import Floats
from cosim_protocol.briefing import Briefing
from cosim_protocol.fleet import Estimates, Estimator, Inbox, Observations, Offers, Seats

KIND = "icp-mappo"
MAX_AGE_S = 2.0  # an older payload says nothing of where its sender is now


@cache
def payload_type(hidden: int) -> np.dtype[np.void]:
    return np.dtype([("position_m", "<c16"), ("velocity_mps", "<c8"), ("state", "i1", (hidden,))])


class BeliefActor(LearnedPolicy):
    """Eq. 12, once for each link: from the vehicle's belief and what it knows of that link."""

    beliefs: Floats  # (R, N, hidden)

    def inputs(self, situation: Situation) -> Floats:
        run, vehicle, slot = situation.available.nonzero()
        parts = self.beliefs[run, vehicle], situation.features[run, vehicle, slot]
        return np.concatenate(parts, axis=1)


class IcpMappoEgo(Estimator):
    """Eq. 11 for a vehicle that hears nobody. Training passes its own `network`."""

    def __init__(
        self, briefing: Briefing, seats: Seats, network: IcpMappoNetwork | None = None
    ) -> None:
        super().__init__(briefing, seats)
        if network is None:
            network = load_network(KIND, briefing.agent.weights, IcpMappoNetwork.from_config)
            network.requires_grad_(False)
        self.network = network
        self._device = next(network.parameters()).device
        self.front_end = FrontEnd(briefing, seats.seeds.size)
        blank = torch.zeros(seats.seeds.size, network.sizes.hidden, device=self._device)
        self.state = [(blank, blank) for _ in network.belief.cells]

    def observe(self, observations: Observations, late: Inbox) -> None:
        none = np.empty(0, np.int64)
        self._believe(observations, Reports(none, none, np.empty(0, complex), np.empty(0)))

    def estimate(self) -> Estimates:
        shape = self.seats.shape
        return Estimates(
            self._position_m.view(float).reshape(*shape, 2),
            self._velocity_mps.view(float).reshape(*shape, 2),
            np.full((*shape, 2, 2), np.nan),
        )

    def _believe(self, observations: Observations, reports: Reports) -> None:
        if observations.joined.any():
            kept = as_tensor(~observations.joined.reshape(-1, 1), self._device)
            self.state = [(h * kept, c * kept) for h, c in self.state]
        self.inputs = inputs = self.front_end.step(observations, reports)
        self.corrections, self.state = self.network.belief(
            as_tensor(inputs.values, self._device),
            as_tensor(inputs.candidates, self._device),
            self.state,
        )
        position, velocity_mps = as_array(self.corrections).view(np.complex64).T * inputs.heading
        self._position_m = inputs.position_m + self.front_end.unit_m * position
        self._velocity_mps = inputs.velocity_mps + velocity_mps


class IcpMappo(IcpMappoEgo):
    """Eqs. 11-14. In step t a vehicle offers h_t with its estimate; step t + 1 starts from

        mean(own h_t, the newest h of each neighbour that has arrived by then)

    and takes each such neighbour's estimate, moved on to t + 1, plus its A2A measurement as a fix.
    """

    payload_format = "icp-mappo/1"

    def __init__(
        self, briefing: Briefing, seats: Seats, network: IcpMappoNetwork | None = None
    ) -> None:
        super().__init__(briefing, seats, network)
        self.actor = BeliefActor(briefing.links, seats, self.network.actor)
        self.links = LinkChooser(briefing, seats, None if briefing.links.policy else self.actor)
        self._payload = payload_type(self.network.sizes.hidden)
        self._sizes_bytes = np.full(seats.shape, self._payload.itemsize)
        self._no_variance = np.full(seats.shape, np.nan)
        self._arrived: list[Inbox] = []

    def observe(self, observations: Observations, late: Inbox) -> None:
        self.receive(late)
        if inbox := self._newest(observations):
            self._believe(observations, self._take_in(inbox, observations.step))
        else:
            super().observe(observations, late)
        self.links.observe(observations, self._no_variance)

    def offer(self, round_index: int) -> Offers | None:
        if round_index:
            return None
        shape, belief = self.seats.shape, self.state[0][0]
        payloads = np.empty(len(belief), self._payload)
        payloads["position_m"], payloads["velocity_mps"] = self._position_m, self._velocity_mps
        payloads["state"] = quantised(belief)
        self.actor.beliefs = as_array(belief).reshape(*shape, -1)
        return Offers.one_each(
            payloads.view(np.uint8).reshape(*shape, -1),
            self._sizes_bytes,
            self.links.choose(),
            self.briefing.links.broadcast,
        )

    def receive(self, inbox: Inbox) -> None:
        if len(inbox):
            self.links.heard(inbox)
            self._arrived.append(inbox)

    def _newest(self, observations: Observations) -> Inbox | None:
        """Of what has arrived and can be read, each listener's newest from each sender."""
        arrived, self._arrived = self._arrived, []
        if not arrived:
            return None
        inbox = Inbox.join(arrived)
        oldest = observations.step - max(MAX_AGE_S / self.briefing.step_s, 1)
        usable = (inbox.size_bytes == self._payload.itemsize) & (inbox.sent_step >= oldest)
        usable &= ~observations.joined[inbox.run, inbox.receiver]
        link = (inbox.run << 48) + (inbox.receiver << 32) + inbox.sender
        order = np.lexsort((inbox.sent_step, link))
        order = order[usable[order]]
        link = link[order]
        is_last = np.ones(len(order), np.bool_)
        is_last[:-1] = link[:-1] != link[1:]
        return inbox[order[is_last]]

    def _take_in(self, inbox: Inbox, step: int) -> Reports:
        """Eq. 14, and where the senders should be by now."""
        payloads = inbox.payloads[:, : self._payload.itemsize].ravel().view(self._payload)
        row = inbox.run * self.seats.shape[1] + inbox.receiver
        heard = dequantised(payloads["state"], self._device, self._as_sent(inbox, step))
        own, cell = self.state[0]
        share = as_tensor(1 / (1 + np.bincount(row, minlength=len(own)))[:, None], self._device)
        total = own.index_add(0, torch.from_numpy(row).to(self._device), heard)
        self.state[0] = total * share, cell

        age_s = (step - inbox.sent_step) * self.briefing.step_s
        with np.errstate(all="ignore"):  # The front end skips a position that is no number.
            position_m = payloads["position_m"] + age_s * payloads["velocity_mps"]
        return Reports(row, inbox.sender, position_m, age_s)

    def _as_sent(self, inbox: Inbox, step: int) -> Tensor | None:
        """In training, where all vehicles are held: the senders' states, to pass gradients to."""
        belief = self.state[0][0]
        if not belief.requires_grad:
            return None
        rows = torch.from_numpy(inbox.run * self.seats.shape[1] + inbox.sender).to(self._device)
        on_time = as_tensor((inbox.sent_step == step - 1)[:, None], self._device)
        return belief.index_select(0, rows) * on_time
