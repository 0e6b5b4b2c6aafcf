"""Agents that go wrong, or wait, in the run whose first vehicle has the seed `options.seed`."""

import os
import signal
import time
from pathlib import Path

from cosim_agents.kalman.lone import KfGnss
from cosim_protocol import Agent, Estimate


class Unlucky(KfGnss):
    def observe(self, observations, late):
        options = self.briefing.agent.options
        if observations.step == 3 and options["seed"] in self.seats.seeds:
            getattr(self, options["fate"])(Path(options["signals"]))
        super().observe(observations, late)

    def raises(self, signals):
        if not (signals / "go").exists():
            raise ZeroDivisionError("this run is cursed")

    def dies(self, signals):
        os.kill(os.getpid(), signal.SIGKILL)

    def waits(self, signals):
        (signals / f"waiting-{os.getpid()}").touch()
        deadline_s = time.monotonic() + 300  # so that a test that fails leaves no process
        while not (signals / "go").exists() and time.monotonic() < deadline_s:
            time.sleep(0.02)


class Fix(Agent):
    """One vehicle's agent, which repeats its GNSS fix."""

    def observe(self, observation):
        self.fix_m = observation.gnss_m

    def estimate(self):
        return Estimate(position_m=self.fix_m)
