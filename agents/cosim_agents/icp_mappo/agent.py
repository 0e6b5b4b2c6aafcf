"""The `icp-mappo` and `icp-mappo-ego` agents."""

import numpy as np

from cosim_agents.icp_mappo.candidates import Singles
from cosim_agents.icp_mappo.hearing import REPORT, Heard, hear, payload_type
from cosim_agents.icp_mappo.inputs import FrontEnd, unit_of_m
from cosim_agents.icp_mappo.network import KIND, Sizes, believe, shapes_of
from cosim_agents.layers import Array, Layers, codes_of
from cosim_agents.learned_agent import LearnedAgent
from cosim_agents.links.chooser import LinkChooser
from cosim_agents.links.learned import LearnedPolicy
from cosim_agents.links.situation import Situation
from cosim_protocol.briefing import Briefing
from cosim_protocol.fleet import Estimates, Estimator, Inbox, Observations, Offers, Seats


class BeliefActor(LearnedPolicy):
    """Eq. 12, once for each link: from the vehicle's belief and what it knows of that link."""

    beliefs: Singles  # (R, N, sent)

    def inputs(self, situation: Situation) -> Singles:
        run, vehicle, slot = situation.available.nonzero()
        parts = self.beliefs[run, vehicle], situation.features[run, vehicle, slot]
        return np.concatenate(parts, axis=1, dtype=np.float32)


class IcpMappoEgo(Estimator, LearnedAgent):
    """Eq. 11 for a vehicle that hears nobody. Training passes `layers` that have gradients."""

    weights_kind = KIND
    trusted_noise_ratios = (1 / 8, 8.0)
    noise_m = staticmethod(unit_of_m)

    def __init__(self, briefing: Briefing, seats: Seats, layers: Layers | None = None) -> None:
        super().__init__(briefing, seats)
        self.layers = layers or Layers.load(KIND, briefing.agent.weights, shapes_of)
        self.sizes = Sizes(**self.layers.config["network"])
        self.front_end = FrontEnd(briefing, seats.seeds.size)
        self._corrects = bool(layers) or self.trusts(self.layers.config, briefing.sensors)
        blank = self.layers.array(np.zeros((seats.seeds.size, self.sizes.hidden), np.float32))
        self.state = [(blank, blank)] * self.sizes.layers
        self._reports = np.empty(0, REPORT)
        self._no_covariance = np.full((*seats.shape, 2, 2), np.nan)

    def observe(self, observations: Observations, late: Inbox) -> None:
        layers = self.layers
        if np.count_nonzero(observations.joined):
            kept = layers.array(1 - observations.joined.reshape(-1, 1).astype(np.float32))
            self.state = [(hidden * kept, cell * kept) for hidden, cell in self.state]
        self.inputs = inputs = self.front_end.step(observations, self._reports)
        values, candidates = layers.array(inputs.values), layers.array(inputs.candidates)
        self.corrections, self.state = believe(layers, self.sizes, values, candidates, self.state)
        corrections = layers.numpy(self.corrections).view(np.complex64).T
        self._estimates = inputs.references
        if self._corrects:
            self._estimates = inputs.references + inputs.axes * corrections

    def estimate(self) -> Estimates:
        points = np.ascontiguousarray(self._estimates).view(float).reshape(2, *self.seats.shape, 2)
        return Estimates(points[0], points[1], self._no_covariance)


class IcpMappo(IcpMappoEgo):
    """Eqs. 11-14. In step t a vehicle offers h_t with its estimate; step t + 1 starts from

        mean(own h_t, the newest h of each neighbour that has arrived by then)

    and takes each such neighbour's estimate, moved on to t + 1, plus its A2A measurement as a fix.
    """

    payload_format = "cosim.icp-mappo/1"

    def __init__(self, briefing: Briefing, seats: Seats, layers: Layers | None = None) -> None:
        super().__init__(briefing, seats, layers)
        self.actor = BeliefActor(briefing.links, seats, self.layers)
        self.links = LinkChooser(briefing, seats, None if briefing.links.policy else self.actor)
        self._payload = payload_type(self.sizes.sent)
        self._sizes_bytes = np.full(seats.shape, self._payload.itemsize)
        self._arrived = self._nothing = Inbox.empty()

    def observe(self, observations: Observations, late: Inbox) -> None:
        self.receive(late)
        inbox, self._arrived, sizes = self._arrived, self._nothing, self.sizes
        heard = hear(inbox, observations, self.briefing.step_s, sizes.sent, sizes.hidden)
        self._reports = heard.reports
        hidden, cell = self.state[0]
        self.state[0] = self.averaged(hidden, heard), cell
        super().observe(observations, late)
        self.links.observe(observations, self._no_covariance[..., 0, 0])

    def averaged(self, hidden: Array, heard: Heard) -> Array:
        return hidden * self.layers.array(heard.own_share) + self.layers.array(heard.others)

    def offer(self, round_index: int) -> Offers | None:
        if round_index:
            return None
        shape = self.seats.shape
        belief = self.layers.numpy(self.state[0][0])[:, : self.sizes.sent]
        payloads = np.empty(len(belief), self._payload)
        payloads["position_m"], payloads["velocity_mps"] = self._estimates[0], self._estimates[1]
        payloads["state"] = codes_of(belief)
        self.actor.beliefs = belief.reshape(*shape, -1)
        return Offers.one_each(
            payloads.view(np.uint8).reshape(*shape, -1),
            self._sizes_bytes,
            self.links.choose(),
            self.briefing.links.broadcast,
        )

    def receive(self, inbox: Inbox) -> None:
        if len(inbox.run):
            self.links.heard(inbox)
            if len(self._arrived.run):
                inbox = Inbox.join([self._arrived, inbox])
                inbox = inbox[np.lexsort((inbox.receiver, inbox.run))]
            self._arrived = inbox
