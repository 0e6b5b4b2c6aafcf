"""Worlds and a fleet that exercise the channel, shared with benchmarks/channel.py."""

import numpy as np

from cosim.dotted_keys import changed
from cosim.scenario import Scenario
from cosim.simulator import Simulator
from cosim_bridge.channel.packets import Fate, Packets
from cosim_bridge.worlds.base import DEFAULT_SIZE_M, Scene
from cosim_bridge.worlds.trace import Trace
from cosim_protocol.fleet import EMPTY, Estimates, Fleet, Offers

SIDELINK = {
    "channel.model": "sidelink",
    "channel.reach_m": 200.0,
    "channel.line_of_sight": False,
    "channel.deadline_s": 0.1,
}

# Gonzalez-Martín et al. 2019: 10 Hz, 190 bytes, 20 dBm, four subchannels.
HIGHWAY = SIDELINK | {
    "world.step_s": 0.1,
    "sensors.range_m": 0.0,
    "channel.reach_m": 515.0,
    "channel.sidelink.path_loss": "winner-b1",
    "channel.sidelink.frequency_ghz": 5.91,
    "channel.sidelink.antenna_height_m": 1.5,
    "channel.sidelink.antenna_gain_db": 0.0,
    "channel.sidelink.power_dbm": 20.0,
}
WARM_UP_STEPS = 15  # by then every first reservation has run out
HIGHWAY_DISTANCES_M = (100, 200, 300, 400, 500)
PUBLISHED_DELIVERY = {
    (100, "analytical"): (0.977, 0.954, 0.888, 0.692, 0.294),
    (100, "simulated"): (0.980, 0.968, 0.916, 0.715, 0.331),
    (300, "analytical"): (0.933, 0.844, 0.653, 0.440, 0.172),
}


def trace_of(position_m, step_s=0.2, buildings_m=(), poles_m=()):
    """A world from positions (T, N, 2)."""
    position_m = np.array(position_m, float)
    scene = Scene(
        np.array(poles_m, float).reshape(-1, 2), [np.array(b, float) for b in buildings_m]
    )
    size_m = np.broadcast_to(DEFAULT_SIZE_M, position_m.shape)
    return Trace(scene, step_s, position_m, position_m * 0, position_m[..., 0] * 0, size_m)


def standing(position_m, steps, **scene):
    return trace_of([position_m] * steps, **scene)


class Chatter(Fleet):
    """Every vehicle offers `size_bytes` and wants all its neighbours."""

    def __init__(self, size_bytes, broadcast=False):
        self.size_bytes, self.broadcast = size_bytes, broadcast

    def observe(self, observations, late):
        self.neighbours = observations.neighbours

    def offer(self, round_index):
        shape = self.neighbours.shape[:2]
        payloads = np.zeros((*shape, self.size_bytes), np.uint8)
        sizes = np.full(shape, self.size_bytes)
        return Offers.one_each(payloads, sizes, self.neighbours != EMPTY, self.broadcast)

    def estimate(self):
        nothing = np.full((*self.neighbours.shape[:2], 2, 2), np.nan)
        return Estimates(nothing[..., 0], nothing[..., 0], nothing)


def simulator_of(world, settings, runs=(0,)):
    return Simulator(changed(Scenario(), settings), world, runs)


def ledger(world, fleet, settings, runs=(0,)):
    """Every packet of these runs, and the load (T, R)."""
    simulator = simulator_of(world, settings, runs)
    records = list(simulator.run(fleet))
    packets = Packets.join([*(record.packets for record in records), simulator.close()])
    return packets, np.array([record.load for record in records])


def share(packets, fate=Fate.DELIVERED):
    return np.mean(packets.fate == fate)


def highway_delivery(vehicles_per_km, steps, length_m=3000.0, seed=0, settings=HIGHWAY):
    """Delivery ratio at `HIGHWAY_DISTANCES_M`, from the senders in the middle third of a road.

    Four lanes move at 70 km/h, two each way. Who drives off one end comes back at the other.
    """
    rng = np.random.default_rng(seed)
    count = round(vehicles_per_km * length_m / 1000)
    lane = np.arange(count) % 4
    speed_mps = np.where(lane < 2, 70, -70) / 3.6
    x_m = (rng.uniform(0, length_m, count) + np.arange(steps)[:, None] * 0.1 * speed_mps) % length_m
    world = trace_of(np.stack([x_m, np.broadcast_to(4.0 * lane, x_m.shape)], axis=-1), 0.1)
    delivered, sent = np.zeros((2, len(HIGHWAY_DISTANCES_M)))
    simulator = simulator_of(world, settings | {"seed": seed})
    for record in simulator.run(Chatter(190, broadcast=True)):
        if record.observations.step < WARM_UP_STEPS:
            continue
        packets = record.packets
        central = np.abs(record.frame.position_m[packets.sender, 0] - length_m / 2) < length_m / 6
        in_bin = central & (np.abs(packets.distance_m - np.c_[list(HIGHWAY_DISTANCES_M)]) < 12.5)
        sent += in_bin.sum(axis=1)
        delivered += (in_bin & (packets.fate == Fate.DELIVERED)).sum(axis=1)
    return delivered / sent
