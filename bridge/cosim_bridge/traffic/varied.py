"""Traffic for training: each seed is another town, with other poles and other drivers."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cosim_bridge.traffic.curves import Curve
from cosim_bridge.traffic.generate import generate
from cosim_bridge.traffic.network import Network
from cosim_bridge.traffic.plan import Plan, street
from cosim_bridge.traffic.roadside import Roadside
from cosim_bridge.traffic.towns import town02
from cosim_bridge.worlds.base import Scene
from cosim_bridge.worlds.trace import Trace
from cosim_protocol.arrays import Floats

VEHICLES_PER_TILE = 50
STREAM = 1  # keeps these seeds apart from those of the built-in towns' traffic


def varied_traffic(
    seed: int,
    vehicles: int = 20,
    steps: int = 750,
    step_s: float = 0.2,
    autopilot_share: float | None = None,
) -> tuple[Trace, list[Floats]]:
    """A trace, and its lanes' centre lines: (points, 2) each, in the driving direction.

    Unless it is given, the share of CARLA-like drivers varies too, around 70%.
    """
    rng = np.random.default_rng([seed, STREAM, STREAM])
    plan = _like_town02(rng) if rng.random() < 0.4 else _grid(rng)
    plan = plan.tiled(-(-vehicles // VEHICLES_PER_TILE))
    if rng.random() < 0.2:
        plan = _bent(plan, rng)
    rotation = np.exp(2j * np.pi * rng.random())
    network = plan.mapped(lambda points: points * rotation).network()
    scene = _scene(network, rng)
    drawn_share = rng.beta(0.7, 0.3)
    share = drawn_share if autopilot_share is None else autopilot_share
    trace = generate(network, scene, network.wander, rng, vehicles, steps, step_s, share)
    return trace, network.centre_lines()


def _like_town02(rng: np.random.Generator) -> Plan:
    """Town02's plan, stretched a little and mirrored or not, so that no length can be memorised."""
    x_scale, y_scale = rng.uniform(0.85, 1.15, 2) * (1, rng.choice([-1, 1]))
    plan = town02().plan.mapped(lambda points: x_scale * points.real + 1j * y_scale * points.imag)
    return replace(plan, lane_width_m=rng.choice([4, rng.uniform(3.2, 4.2)]))


def _grid(rng: np.random.Generator) -> Plan:
    """Two or three blocks each way, with some inner streets left out."""
    xs, ys = (np.cumsum([0, *rng.uniform(48, 125, rng.integers(2, 4))]) for _ in range(2))
    avenue_chance = rng.choice([0, 0, 0.5])
    rows = [[complex(x, y) for x in xs] for y in ys]
    columns = [[complex(x, y) for y in ys] for x in xs]
    outer, inner = [], []
    for lines in (rows, columns):
        for place, junctions in enumerate(lines):
            lanes = int(rng.choice([2, 2, 3])) if rng.random() < avenue_chance else 1
            median_m = rng.choice([0, rng.uniform(0, 4)]) if lanes > 1 else 0
            streets = [street(a, b, lanes=lanes, median_m=median_m) for a, b in pairwise(junctions)]
            if 0 < place < len(lines) - 1:
                inner += streets
            else:
                outer += streets
    arms = Counter(end for s in (*outer, *inner) for end in s.ends)
    kept = []
    for s in inner:
        if rng.random() < 0.3 and all(arms[end] > 2 for end in s.ends):
            arms.subtract(s.ends)
        else:
            kept.append(s)
    return Plan([*outer, *kept], rng.uniform(3, 4.2), kerb_radius_m=rng.uniform(2, 7))


def _bent(plan: Plan, rng: np.random.Generator) -> Plan:
    """Two waves across the town, each gentle enough that no streets come to cross."""
    wavenumbers = 2 * np.pi / rng.uniform(110, 320, 2)
    amplitudes_m = rng.uniform(0.1, 0.4, 2) / wavenumbers
    phases = rng.uniform(0, 2 * np.pi, 2)

    def move(points: Curve) -> Curve:
        across_m = np.column_stack([points.imag, points.real])
        shift_m = amplitudes_m * np.sin(across_m * wavenumbers + phases)
        return np.asarray(points + shift_m[:, 0] + 1j * shift_m[:, 1])

    return plan.mapped(move)


def _scene(network: Network, rng: np.random.Generator) -> Scene:
    """Most towns have Town02's density of poles; others a quarter to 3 times that, or none."""
    roadside = Roadside(network, pole_offset_m=rng.uniform(2.2, 4))
    usual, unusual = rng.uniform(0.8, 1.25), np.exp(rng.uniform(np.log(0.25), np.log(3)))
    density = rng.choice([usual, unusual, 0], p=[0.6, 0.34, 0.06])
    count = round(density * roadside.usual_pole_count())
    poles_m = roadside.poles(count, phase=0.5 + rng.random() * rng.uniform(-0.5, 0.5, count))
    setback_m = rng.choice([7, rng.uniform(5, 14)])
    return Scene(poles_m[rng.permutation(count)], roadside.buildings(setback_m))
