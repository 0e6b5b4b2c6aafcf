"""The PettingZoo environment beside the bare simulator, on a small and a large world."""

import time

import numpy as np
from measure import show

from cosim.api import make_scenario
from cosim.link_env import LinkEnv
from cosim.simulator import Simulator
from cosim_agents.registry import built_in_agent
from cosim_bridge.worlds.loading import load_trace


def cpu_ms(work):
    """The least of two, since the first may load compiled code."""
    times_s = []
    for _ in range(2):
        start_s = time.process_time()
        work()
        times_s.append(time.process_time() - start_s)
    return 1000 * min(times_s)


def compare(name, base, agent, settings):
    scenario = make_scenario(base, settings)
    world, env = load_trace(scenario.world), LinkEnv(scenario, agent)
    actions = dict.fromkeys(env.possible_agents, np.ones(env.slots, np.int8))

    def bare():
        simulator = Simulator(scenario, world)
        for _ in simulator.run(built_in_agent(agent)(scenario.briefing(), simulator.seats)):
            pass

    def episode():
        env.reset(seed=0)
        while env.agents:
            env.step(actions)

    env_ms = cpu_ms(episode)
    show(f"LinkEnv, {name}, {agent}: a step", env_ms / world.steps, "ms")
    show(f"LinkEnv, {name}, {agent}: over the bare simulator", env_ms / cpu_ms(bare), "x")
    show(f"LinkEnv, {name}, {agent}: reset", cpu_ms(env.reset), "ms")


if __name__ == "__main__":
    compare("town02", "town02", "share-position", {"world.steps": 200})
    compare("town02", "town02", "icp-distributed", {"world.steps": 200})
    compare("urban", "urban", "icp-distributed", {"world.steps": 200})
    compare("200 vehicles", "town02", "icp-distributed", {"world.tiles": 10, "world.steps": 50})
