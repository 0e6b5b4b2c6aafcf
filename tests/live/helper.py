import os
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from cosim.dotted_keys import changed
from cosim.live.crew import Crew
from cosim.scenario import Scenario
from cosim.simulator import Simulator
from cosim_bridge.channel.packets import Packets
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.settings import WorldSettings
from cosim_protocol.connection import Connection
from tests.processes import COSIM, wait_until

AGENTS = Path(__file__).with_name("agents.py")
VEHICLES, STEPS = 6, 30
# Every vehicle hears every other, in time, late or not at all; sensors have gaps.
ROUGH = {
    "channel": {"line_of_sight": False, "reach_m": 1000, "loss": 0.1, "rounds": 2},
    "channel.packet_bytes": 64,
    "sensors": {"range_m": 150, "missed_share": 0.1, "gnss_outage_share": 0.1},
}


def plugin(name):
    return f"{AGENTS}:{name}"


def scenario_with(*changes, agent="kf-gnss"):
    scenario = changed(Scenario(), {"agent.name": agent})
    for change in changes:
        scenario = changed(scenario, change)
    return scenario


@cache
def street():
    """A small world in which vehicle 4 comes late, and 5 leaves and comes back."""
    trace = load_trace(WorldSettings(vehicles=VEHICLES, steps=STEPS))
    position_m = trace.position_m.copy()
    position_m[:5, 4] = position_m[10:15, 5] = np.nan
    return replace(trace, position_m=position_m)


class Outcome:
    """The estimates (T, R, N, ...) and the ledger of some runs."""

    def __init__(self, scenario, crew, runs=(0,), world=None):
        simulator = Simulator(scenario, world or street(), runs)
        self.records = list(simulator.run(crew.fleet(simulator.seats)))
        self.ledger = Packets.join([*(each.packets for each in self.records), simulator.close()])
        for name in ("position_m", "velocity_mps", "covariance_m2"):
            setattr(self, name, np.array([getattr(each.estimates, name) for each in self.records]))

    def assert_equals(self, other, within=0.0):
        assert np.isfinite(self.position_m).mean() > 0.7
        for name in ("position_m", "velocity_mps", "covariance_m2"):
            np.testing.assert_allclose(getattr(self, name), getattr(other, name), 0, within)
        np.testing.assert_equal(vars(self.ledger), vars(other.ledger))


def outcome_of(scenario, placement="here", runs=(0,)):
    with Crew(scenario, placement) as crew:
        return Outcome(scenario, crew, runs)


@contextmanager
def bridge(scenario, placement="awaited", world=None):
    """Runs in a thread. Gives how to connect, and the future of the outcome."""
    crew = Crew(changed(scenario, {"server.join_timeout_s": 60}), placement)

    def run():
        with crew:
            outcome = Outcome(scenario, crew, world=world)
            outcome.faults = crew.faults
            return outcome

    with ThreadPoolExecutor(1) as pool:
        yield crew.access, pool.submit(run)


class Puppet(Connection):
    """A client whose every message the test writes."""

    def hello(self, **fields):
        self.send({"type": "hello", "protocol": 1, "name": "puppet", **fields})
        return self

    def expect(self, *types):
        while (message := self.receive())["type"] in {"ping", "start"} - set(types):
            pass
        assert message["type"] in types, message
        return message

    def answer(self, observation, **fields):
        header = {name: observation[name] for name in ("vehicle", "step")}
        self.send({"type": "estimate", **header, "position_m": observation["gnss_m"], **fields})

    def play_to_the_end(self):
        while (message := self.expect("observation", "stop"))["type"] != "stop":
            self.answer(message)
        return message


def puppet(access):
    return closing(Puppet(access))


class Command(subprocess.Popen):
    """A cosim command, whose descendants can be found by a mark even once they are orphans."""

    def __init__(self, folder, *arguments, **variables):
        self._mark = uuid.uuid4().hex
        super().__init__(
            [COSIM, *map(str, arguments)],
            cwd=folder,
            env=os.environ | variables | {"TEST_MARK": self._mark},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def __exit__(self, *details):
        for process in self.family():
            with suppress(psutil.Error):
                process.kill()
        super().__exit__(*details)

    def family(self):
        everyone = psutil.process_iter(["environ"])
        return [p for p in everyone if (p.info["environ"] or {}).get("TEST_MARK") == self._mark]

    def line_with(self, words):
        return next(line for line in self.stdout if words in line)

    def finish(self):
        """The rest of the output, once nothing of the command is left."""
        output = self.stdout.read()
        self.wait()
        wait_until(lambda: not self.family(), "the command's processes to end")
        assert "Traceback" not in output.partition("error: ")[0], output
        return output
