"""The `neural-icp` agent."""

import numpy as np
import torch

from cosim_agents.networks import as_array, as_tensor, dequantised, load_network, quantised
from cosim_agents.neural_icp.features import PARTS
from cosim_agents.neural_icp.front_end import STATE_SIZE, FrontEnd
from cosim_agents.neural_icp.lanes import Lanes
from cosim_agents.neural_icp.network import Network, mean_heard
from cosim_agents.neural_icp.opendrive import centre_lines
from cosim_protocol.briefing import Briefing
from cosim_protocol.errors import CosimError
from cosim_protocol.fleet import Estimates, Inbox, Observations, Seats
from cosim_protocol.settings import unknown_choice

CPU = torch.device("cpu")
REMOVABLE = ("hearsay", "lines", "trails", "states")


class NeuralIcp(FrontEnd):
    """`icp-distributed`, corrected by a network that has learned how vehicles move.

    With the Bayesian estimate p, its deviation σ, the heading frame H (2, 2), the scale s and the
    network's `Correction`:

        position = p + s H correction      covariance = H diag(σ exp(log_deviation))² H'

    The correction is never fed back, so the filter stays exact and no error of the network can
    grow. `agent.options.without` names parts to leave out, for ablations: "trails states".
    """

    def __init__(self, briefing: Briefing, seats: Seats) -> None:
        options = briefing.agent
        lanes = Lanes(centre_lines(options.lanes)) if options.lanes else None
        super().__init__(briefing, seats, lanes)
        self._network = load_network("neural-icp", options.weights, lambda c: Network(c["width"]))
        self._without = str(options.options.get("without", "")).split()
        for part in set(self._without).difference(REMOVABLE):
            raise CosimError(f"agent.options.without: {unknown_choice(part, REMOVABLE)}")
        self._state = (torch.zeros(seats.seeds.size, STATE_SIZE),) * 2

    def observe(self, observations: Observations, late: Inbox) -> None:
        super().observe(observations, late)
        if observations.joined.any():
            kept = as_tensor(~observations.joined.reshape(-1, 1), CPU)
            self._state = self._state[0] * kept, self._state[1] * kept

    @torch.inference_mode()
    def estimate(self) -> Estimates:
        bayesian = super().estimate()
        view, count = self.view, self.seats.seeds.size
        for part in PARTS.keys() & self._without:
            view.features[:, PARTS[part]] = 0
        features = as_tensor(view.features[None], CPU)
        embedded, hidden, self._state = self._network.remember(features, self._state)
        self.sent_state = quantised(hidden[0])
        states = dequantised(view.states * ("states" not in self._without), CPU, None)
        heard = mean_heard(states, torch.from_numpy(view.receivers), count)
        correction = self._network.correct(features, embedded, hidden, heard[None])
        position, velocity, log_deviation = (as_array(part)[0, :, :, None] for part in correction)

        frame, shape = view.frame, bayesian.position_m.shape
        scaled = frame * view.scale_m[:, None, None]
        root = frame * np.exp(log_deviation.mT)
        return Estimates(
            bayesian.position_m + (scaled @ position).reshape(shape),
            bayesian.velocity_mps + (scaled @ velocity).reshape(shape),
            bayesian.covariance_m2[..., :1, :1] * (root @ root.mT).reshape(*shape, 2),
        )
