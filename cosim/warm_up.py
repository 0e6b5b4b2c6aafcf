"""`python -m cosim.warm_up` compiles what the built-in agents need, so that no run waits for it."""

from cosim.scenario_files import load_scenario
from cosim.simulator import Simulator
from cosim_agents.registry import AGENTS, built_in_agent
from cosim_bridge.worlds.loading import load_trace


def warm_up() -> None:
    for name in ("town02", "urban"):
        scenario = load_scenario(name, steps=3)
        trace = load_trace(scenario.world)
        for agent in AGENTS:
            simulator = Simulator(scenario, trace)
            list(simulator.run(built_in_agent(agent)(scenario.briefing(), simulator.seats)))


if __name__ == "__main__":
    warm_up()
