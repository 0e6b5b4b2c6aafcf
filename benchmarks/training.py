"""What `icp-mappo` costs, in training and in a batch, on one thread."""

import time

import torch
from measure import show
from threadpoolctl import threadpool_limits

from cosim.scenario_files import load_scenario
from cosim.simulator import Simulator
from cosim.training.episodes import Episodes
from cosim.training.icp_mappo import IcpMappoTrainer
from cosim.training.loop import Request
from cosim.training.trainer import Job
from cosim_agents.icp_mappo.agent import IcpMappo
from cosim_bridge.worlds.loading import load_trace

# The authors' code, on one AMD EPYC core: 43 ms for a step of 20 vehicles with its belief update.
PAPERS_CODE_US = 43_000 / 20


def training_us(preset, *assignments):
    """CPU time per vehicle and step, with traffic, sensors, channel, actor and critic."""
    settings = Request("icp-mappo", preset, assignments).settings()
    episodes = Episodes(settings.episode, settings.seed)
    trainer = IcpMappoTrainer(settings, Job(episodes, None, "cpu"))
    trainer.train_episode(0)
    start_s, measured = time.process_time(), (1, 2)
    for index in measured:
        trainer.train_episode(index)
    spent_s = time.process_time() - start_s
    return 1e6 * spent_s / sum(episodes[index].trace.yaw_deg.size for index in measured)


def batch_us(runs, *assignments):
    scenario = load_scenario("town10", assignments, steps=300)
    trace = load_trace(scenario.world)
    simulator = Simulator(scenario, trace, range(runs))
    steps = simulator.run(IcpMappo(scenario.briefing(), simulator.seats))
    next(steps)
    start_s = time.process_time()
    count = sum(1 for _ in steps)
    return 1e6 * (time.process_time() - start_s) / (count * runs * trace.vehicles)


torch.set_num_threads(1)
with threadpool_limits(1):
    default_us = training_us("default")
    show("icp-mappo training, per vehicle and step", default_us, "µs")
    show("  times as fast as the authors' code", PAPERS_CODE_US / default_us, at_least=10)
    paper_us = training_us("paper", "episode.steps=100")
    show("icp-mappo training at the paper's sizes, per vehicle and step", paper_us, "µs")
    show("icp-mappo in process, 10 runs of 20 vehicles, per vehicle and step", batch_us(10), "µs")
    large_us = batch_us(1, "world.vehicles=200")
    show("icp-mappo in process, 1 run of 200 vehicles, per vehicle and step", large_us, "µs")
