"""A complete agent: an alpha-beta filter on GNSS.

As a plug-in:             cosim run --agent examples/python/agent.py
As a process of its own:  COSIM_ADDRESS=tcp://127.0.0.1:5555 python examples/python/agent.py
"""

import numpy as np

from cosim_protocol import Agent, Estimate, Observation, serve


class AlphaBeta(Agent):
    position_m = None  # until the first fix

    def observe(self, observation: Observation) -> None:
        step_s = self.briefing.step_s
        if self.position_m is not None:
            self.position_m += step_s * self.velocity_mps
        if observation.gnss_m is None:
            return
        if self.position_m is None:
            self.position_m, self.velocity_mps = np.array(observation.gnss_m), np.zeros(2)
        surprise_m = observation.gnss_m - self.position_m
        self.position_m += 0.3 * surprise_m
        self.velocity_mps += 0.05 * surprise_m / step_s

    def estimate(self) -> Estimate:
        if self.position_m is None:
            return Estimate(position_m=None)
        return Estimate(position_m=self.position_m, velocity_mps=self.velocity_mps)


if __name__ == "__main__":
    serve(AlphaBeta)
