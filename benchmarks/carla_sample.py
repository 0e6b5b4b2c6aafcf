"""The bridge's own CPU time per sample of CARLA, with the real client and the stand-in server.

It leaves out the server, Traffic Manager, the pause before each tick, and the agents.
With COSIM_REFERENCE_DATA the town is Town10HD among its real boxes; otherwise a small ring road.
"""

import os
import pickle
import sys
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import carla
from measure import show

from cosim.scenario_files import load_scenario
from cosim.simulator import Simulator
from cosim_bridge.carla_world.client.fleet import Fleet
from cosim_bridge.carla_world.world import open_carla
from cosim_bridge.worlds.trace_files import TraceWriter

STEPS = 200
DATA = os.environ.get("COSIM_REFERENCE_DATA")


def measure(vehicles):
    scenario = load_scenario("town10", [f"world.vehicles={vehicles}"], carla="127.0.0.1")
    with open_carla(scenario.carla, scenario.world) as world:
        client = carla.Client("127.0.0.1", 2000, 1)
        observed = client.get_world()
        snapshots, fleet = [], Fleet(observed, vehicles)
        callback = observed.on_tick(snapshots.append)
        frames = list(islice(world.frames(), STEPS))
        observed.remove_on_tick(callback)
        for vehicle in observed.get_actors().filter("vehicle.*"):
            fleet.enrol(vehicle.id)
    snapshots = snapshots[::4]
    simulator = Simulator(scenario, world)
    with tempfile.TemporaryDirectory() as folder, TraceWriter(Path(folder), world.scene, 0.2) as w:
        parts = {
            "snapshot to frame": (fleet.frame, snapshots),
            "frame between processes": (lambda frame: pickle.loads(pickle.dumps(frame)), frames),
            "sight, sensors and radio reach": (simulator.begin_step, frames),
            "saving the trace": (w.add, frames),
        }
        times_ms = {name: cpu_ms(*part) for name, part in parts.items()}
    town = "Town10HD" if DATA else "ring road"
    label = f"CARLA sample, {town}, {vehicles} vehicles"
    target = {"at_most": 1} if DATA and vehicles == 20 else {}
    show(
        f"{label}, {len(world.scene.buildings_m)} occluders", sum(times_ms.values()), "ms", **target
    )
    for name, time_ms in times_ms.items():
        show(f"  {name}", time_ms, "ms")


def cpu_ms(work, samples):
    def one_pass():
        start_s = time.process_time()
        for sample in samples:
            work(sample)
        return 1e3 * (time.process_time() - start_s) / len(samples)

    return min(one_pass() for _ in range(3))


def main():
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from tests.carla_world.lab import Lab, finish, only_error, succeeded

    with tempfile.TemporaryDirectory() as folder, closing(Lab(Path(folder))) as lab:
        start_s = time.perf_counter()
        only_error(lab.cosim("run", "--set", "carla.connect_timeout_s=3"))
        waited_s = time.perf_counter() - start_s
        show("cosim run with no CARLA listening, 3 s timeout", waited_s, "s", at_most=15)
        lab.standin(**({"data": Path(DATA).resolve()} if DATA else {}))
        for vehicles in (20, 100) if DATA else (20,):
            inside = lab.start(sys.executable, Path(__file__).resolve(), vehicles)
            print(succeeded(finish(inside)).stdout, end="")


if __name__ == "__main__":
    measure(int(sys.argv[1])) if sys.argv[1:] else main()
