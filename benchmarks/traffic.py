"""Loading towns, generating traffic, and reading and writing traces."""

import tempfile
from pathlib import Path

from measure import fastest_s, run_cosim, show

from cosim_bridge.traffic.varied import varied_traffic
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.settings import WorldSettings
from cosim_bridge.worlds.trace_files import write_trace
from cosim_bridge.worlds.trace_reader import read_trace

WORLDS = {
    "the shipped trace, 20 vehicles x 1500 steps": WorldSettings(),
    "new traffic, 20 vehicles x 1500 steps": WorldSettings(traffic_seed=11),
    "new traffic, 20 vehicles for an hour": WorldSettings(steps=18_000),
    "new traffic, 200 vehicles x 1500 steps on 10 tiles": WorldSettings(tiles=10),
}


def main():
    varied_traffic(0, steps=1)  # compiles, the first time
    for name, settings in WORLDS.items():
        show(f"town02: {name}", fastest_s(lambda settings=settings: load_trace(settings)), "s")
    varied_s = fastest_s(lambda: [varied_traffic(seed) for seed in range(100, 110)]) / 10
    show("one varied training trace, 20 vehicles x 750 steps", varied_s, "s", at_most=1)
    large = load_trace(WorldSettings(tiles=10, steps=5000))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "large")
        show(
            "write a trace of a million rows", fastest_s(lambda: write_trace(large, folder), 1), "s"
        )
        show("read a trace of a million rows", fastest_s(lambda: read_trace(folder, 0.2), 2), "s")
        for vehicles, steps in ((20, 1500), (100, 3000)):
            out = Path(scratch, str(vehicles))
            wall_s, _ = run_cosim("traffic", "--vehicles", vehicles, "--steps", steps, "--out", out)
            show(f"cosim traffic, {vehicles} vehicles x {steps} steps", wall_s, "s")


if __name__ == "__main__":
    main()
