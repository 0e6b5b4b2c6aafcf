"""A small world, and an agent that exercises every metric."""

import copy

import numpy as np

from cosim.dotted_keys import changed
from cosim.results.manifest import Manifest
from cosim.results.part import part_name
from cosim.results.provenance import VERSION, describe
from cosim.results.recorder import Recorder
from cosim.results.result import write_summary
from cosim.scenario import Scenario
from cosim.scenario_files import to_toml
from cosim.simulator import Simulator
from cosim_bridge.worlds.base import Scene
from cosim_bridge.worlds.trace import Trace
from cosim_protocol.draws import uniform
from cosim_protocol.fleet import Estimates, Estimator, Offers


def small_trace(steps=30, vehicles=6):
    """Vehicles circle a building. The last one leaves for a while."""
    angle = np.arange(steps)[:, None] * 0.03 + np.arange(vehicles) * 0.9
    point = (25 + 2 * np.arange(vehicles)) * np.exp(1j * angle)
    position_m = np.stack([point.real, point.imag], axis=-1)
    velocity_mps = np.stack([-point.imag, point.real], axis=-1) * 0.15
    position_m[10:14, -1] = np.nan
    poles_m = np.array([[40.0, 0], [0, 40], [-40, 0], [0, -40]])
    scene = Scene(poles_m, [np.array([[-8.0, -8], [8, -8], [8, 8], [-8, 8]])])
    size_m = np.full((steps, vehicles, 2), (4.6, 2.0))
    return Trace(scene, 0.2, position_m, velocity_mps, np.degrees(angle) + 90, size_m)


def scenario_with(changes=None):
    return changed(Scenario(), changes or {})


class Chatty(Estimator):
    """Repeats its fix, skips one step in ten, and wants half of its neighbours' payloads."""

    payload_format = "zeros"
    broadcast = False

    def __init__(self, briefing, seats):
        super().__init__(briefing, seats)
        self.newest = {}  # (run, receiver, sender): the step in which it was sent
        self.ages = []  # (receiver, age in steps)

    def observe(self, observations, late):
        self.seen = observations
        self.newest = {
            link: step for link, step in self.newest.items() if not observations.joined[link[:2]]
        }
        self.receive(late)

    def offer(self, round_index):
        seen, shape = self.seen, self.seats.shape
        wanted = uniform(self.seats.seeds[..., None], seen.step, seen.neighbours) < 0.5
        size_bytes = np.broadcast_to(100 + 400 * self.seats.vehicles % 2500, shape)
        return Offers.one_each(
            np.zeros((*shape, 2600), np.uint8), size_bytes, wanted, self.broadcast
        )

    def receive(self, inbox):
        for *link, step in zip(inbox.run, inbox.receiver, inbox.sender, inbox.sent_step):  # noqa: B905
            self.newest[tuple(link)] = max(step, self.newest.get(tuple(link), 0))

    def estimate(self):
        seen = self.seen
        self.ages += [
            (receiver, seen.step - step)
            for (run, receiver, sender), step in self.newest.items()
            if sender in seen.neighbours[run, receiver]
        ]
        skipped = uniform(self.seats.seeds, seen.step) < 0.1
        position_m = np.where(skipped[..., None], np.nan, seen.gnss_m)
        covariance_m2 = np.broadcast_to([[4.0, 1], [1, 5]], (*self.seats.shape, 2, 2))
        return Estimates(position_m, np.zeros_like(position_m), covariance_m2)


def record(folder, scenario, chunks, agent=Chatty, trace=None, **about):
    """The result of these chunks of runs, and for each what the simulator and agent saw."""
    manifest = Manifest("batch", VERSION, sum(map(len, chunks)), [describe("a", scenario)])
    folder.mkdir(exist_ok=True)
    manifest.write(folder, [to_toml(scenario)])
    witnessed = []
    for runs in chunks:
        simulator = Simulator(scenario, trace or small_trace(), runs)
        fleet, records = agent(scenario.briefing(), simulator.seats), []
        place = manifest.case_folders(folder)["a"] / part_name(runs)
        with Recorder(place, simulator, **about) as recorder:
            for step in simulator.run(fleet):
                recorder.add(step)
                records.append(copy.deepcopy(step))
            rest = copy.deepcopy(simulator).close()
        witnessed.append((records, rest, fleet))
    return write_summary(folder), witnessed
