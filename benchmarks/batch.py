"""`cosim batch` on two workers, with start-up and report. Arguments narrow it to some agents."""

import sys
import tempfile

from measure import run_cosim, show

from cosim_agents.registry import AGENTS

TARGETS_S = {"icp": 8, "icp-mappo": 40}


def batch(agent, *options):
    """Seconds and peak GB."""
    with tempfile.TemporaryDirectory() as out:
        return run_cosim("batch", "--agent", agent, "--workers", 2, "--out", out, *options)


def forty_runs(agent):
    batch(agent, "--runs", 1, "--steps", 5)  # the first use compiles and caches the kernels
    time_s, peak_gb = batch(agent, "--runs", 40)
    show(f"batch: 40 runs of town02, {agent}", time_s, "s", at_most=TARGETS_S.get(agent, 60))
    show(f"batch: 40 runs of town02, {agent}, memory", peak_gb, "GB", at_most=2)


def urban(agent):
    time_s, _ = batch(agent, "urban", "--runs", 40)
    show(f"batch: 40 runs of urban, {agent}", time_s, "s", at_most=120)


def city():
    steps = 500
    time_s, _ = batch(
        "icp-distributed", "urban", "--runs", 1, "--steps", steps, "--set", "world.tiles=10"
    )
    name = "batch: urban, 200 vehicles and 720 poles, icp-distributed, times real time"
    show(name, steps * 0.2 / time_s, "x", at_least=1)


def tenfold(agent, what, small, large, at_most):
    (small_s, small_gb), (large_s, large_gb) = batch(agent, *small), batch(agent, *large)
    show(
        f"batch: {agent}, 10 x {what}: time ({small_s:.1f} s, {large_s:.1f} s)",
        large_s / small_s,
        "x",
        at_most=at_most,
    )
    show(
        f"batch: {agent}, 10 x {what}: memory ({small_gb:.2f} GB, {large_gb:.2f} GB)",
        large_gb / small_gb,
        "x",
    )


def scaling():
    tenfold("icp", "the runs", ["--runs", 20], ["--runs", 200], 11)
    tenfold("icp", "the steps", ["--runs", 20], ["--runs", 20, "--steps", 15_000], 11)
    short = ["--runs", 20, "--steps", 300]
    tenfold("icp-distributed", "the vehicles", short, [*short, "--set", "world.tiles=10"], 15)


if __name__ == "__main__":
    for name in sys.argv[1:] or AGENTS:
        forty_runs(name)
        urban(name)
    if not sys.argv[1:]:
        scaling()
        city()
