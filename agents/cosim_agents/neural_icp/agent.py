"""The `neural-icp` agent."""

import numpy as np
from numpy.typing import NDArray

from cosim_agents.compiled import kernel
from cosim_agents.layers import LEVELS, Layers, codes_of
from cosim_agents.learned_agent import LearnedAgent
from cosim_agents.neural_icp.features import PARTS
from cosim_agents.neural_icp.front_end import STATE_SIZE, FrontEnd
from cosim_agents.neural_icp.lanes import Lanes
from cosim_agents.neural_icp.network import KIND, Correction, correct, embed, shapes_of
from cosim_agents.neural_icp.opendrive import centre_lines
from cosim_protocol.arrays import Floats, Ints
from cosim_protocol.briefing import Briefing, NominalSensors
from cosim_protocol.errors import CosimError
from cosim_protocol.fleet import Estimates, Inbox, Observations, Seats
from cosim_protocol.settings import unknown_choice

REMOVABLE = ("hearsay", "lines", "trails", "states")


class NeuralIcp(FrontEnd, LearnedAgent):
    """`icp-distributed`, corrected by a network that has learned how vehicles move.

    With the Bayesian estimate p, its deviation σ, the heading frame H (2, 2), the scale s and the
    network's `Correction`:

        position = p + s H correction      covariance = H diag(σ² - s² + (s exp(log_deviation))²) H'

    The correction is never fed back, so the filter stays exact and no error of the network can
    grow. `agent.options.without` names parts to leave out, for ablations: "trails states".
    """

    weights_kind = KIND
    reads_lanes = True
    trusted_noise_ratios = (0.175, 6.0)

    @staticmethod
    def noise_m(sensors: NominalSensors) -> float:
        return min(sensors.gnss_noise_m, sensors.a2t_noise_m)

    def __init__(self, briefing: Briefing, seats: Seats) -> None:
        options = briefing.agent
        lanes = Lanes(centre_lines(options.lanes)) if options.lanes else None
        super().__init__(briefing, seats, lanes)
        self._layers = Layers.load(KIND, options.weights, shapes_of)
        self._without = str(options.options.get("without", "")).split()
        for part in set(self._without).difference(REMOVABLE):
            raise CosimError(f"agent.options.without: {unknown_choice(part, REMOVABLE)}")
        self._corrects = self.trusts(self._layers.config, briefing.sensors)
        self._hidden, self._cell = np.zeros((2, seats.seeds.size, STATE_SIZE), np.float32)

    def observe(self, observations: Observations, late: Inbox) -> None:
        super().observe(observations, late)
        if (joined := observations.joined.ravel()).any():
            self._hidden[joined] = self._cell[joined] = 0

    def estimate(self) -> Estimates:
        bayesian, view, layers = super().estimate(), self.view, self._layers
        if not self._corrects:
            return bayesian
        for part in PARTS.keys() & self._without:
            view.features[:, PARTS[part]] = 0
        heard = np.zeros_like(self._hidden)
        if "states" not in self._without:
            _average(view.states, view.receivers, np.bincount(view.receivers), heard)

        embedded, opinions = embed(layers, view.features.astype(np.float32))
        self._hidden, self._cell = layers.lstm("lstm", embedded, self._hidden, self._cell)
        self.sent_state = codes_of(self._hidden)
        correction = correct(layers, embedded, opinions, self._hidden, heard)

        return self._corrected(bayesian, correction)

    def _corrected(self, bayesian: Estimates, correction: Correction) -> Estimates:
        shape = bayesian.position_m.shape
        frame, scale_m = self.view.frame, self.view.scale_m[:, None]

        def in_world(vectors: Floats) -> Floats:
            return (frame @ vectors[..., None]).reshape(shape)

        # The scale grows without bound in an outage, but the velocity's error does not.
        fading = np.minimum(self.noise_m(self.briefing.sensors) / scale_m, 1) ** 2
        fading *= self.briefing.sensors.gnss_velocity_noise_mps is None  # a measured one is better
        # The rest of the variance is the map's offset, which no motion model can shrink.
        offset_m2 = bayesian.covariance_m2[..., 0, 0].reshape(-1, 1) - scale_m**2
        variances_m2 = offset_m2 + (scale_m * np.exp(correction.log_deviation)) ** 2
        return Estimates(
            bayesian.position_m + in_world(scale_m * correction.position),
            bayesian.velocity_mps + in_world(fading * scale_m * correction.velocity),
            (frame * variances_m2[:, None] @ frame.mT).reshape(*shape, 2),
        )


@kernel
def _average(
    states: NDArray[np.int8], receivers: Ints, counts: Ints, means: NDArray[np.float32]
) -> None:
    for row, f in enumerate(receivers):
        for place in range(states.shape[1]):
            means[f, place] += states[row, place] / (LEVELS * counts[f])
