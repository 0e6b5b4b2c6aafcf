"""How soon `cosim train neural-icp` nears the shipped accuracy. It takes a few minutes."""

import tempfile
from pathlib import Path

from measure import run_cosim, show

import cosim

EPISODES = 60

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        weights = Path(folder, "weights")
        time_s, _ = run_cosim(
            "train", "neural-icp", "--set", f"episodes={EPISODES}", "--out", weights
        )
        shipped = cosim.make_scenario("town02", {"agent.name": "neural-icp", "world.steps": 750})
        cases = {
            "shipped": shipped,
            "new": cosim.make_scenario(shipped, {"agent.weights": weights}),
        }
        agents = cosim.run_cases(cases, runs=4, out=Path(folder, "test"), report=False).agents
    show(f"train neural-icp: {EPISODES} episodes from nothing", time_s / 60, "min", at_most=60)
    ratio = agents["new"]["median_error_m"] / agents["shipped"]["median_error_m"]
    show(
        "  its median error on unseen traffic, against the shipped one's", ratio, "x", at_most=1.05
    )
