"""Live runs: the cost of a step against bare ZeroMQ, start-up, memory, and a large fleet.

`python benchmarks/live.py hour` follows the memory of one simulated hour instead, which takes
a few minutes.
"""

import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import psutil
import zmq
from measure import COSIM, memory_gb, show

EXAMPLE = str(Path(__file__).parents[1] / "examples/python/agent.py")
MORE = int(zmq.SNDMORE)


def echo(address):
    socket = zmq.Context().socket(zmq.DEALER)
    socket.connect(address)
    message = b"here"
    while message:
        socket.send(message)
        message = socket.recv()


@contextmanager
def bare_lockstep(processes):
    """Gives a function that makes round trips to processes which do nothing."""
    with zmq.Context() as context, context.socket(zmq.ROUTER) as socket:
        address = f"tcp://127.0.0.1:{socket.bind_to_random_port('tcp://127.0.0.1')}"
        for _ in range(processes):
            multiprocessing.Process(target=echo, args=(address,), daemon=True).start()
        peers = [socket.recv_multipart()[0] for _ in range(processes)]

        def send_all(message):
            for peer in peers:
                socket.send(peer, MORE)
                socket.send(message)

        def round_trips(count, message=bytes(300)):
            for _ in range(count):
                send_all(message)
                for _ in range(2 * processes):
                    socket.recv()

        yield round_trips
        send_all(b"")


@contextmanager
def live_run(agent, *assignments):
    """Gives a function that makes steps just as `cosim run` does, recording included."""
    from cosim.live.crew import Crew
    from cosim.results.recorder import Recorder
    from cosim.scenario_files import load_scenario
    from cosim.simulator import Simulator
    from cosim_bridge.worlds.loading import load_trace

    scenario = load_scenario("town02", assignments, agent=agent)
    with Crew(scenario, "launched") as crew, tempfile.TemporaryDirectory() as folder:
        simulator = Simulator(scenario, load_trace(scenario.world))
        records = simulator.run(crew.fleet(simulator.seats))
        with Recorder(Path(folder, "part"), simulator, crew.centralised) as recorder:

            def steps(count):
                for record in islice(records, count):
                    recorder.add(record)

            steps(1)
            yield steps


def each_ms(work, count):
    start_s = time.perf_counter()
    work(count)
    return 1000 * (time.perf_counter() - start_s) / count


def cpu_s():
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(each.cpu_times()[:2]) for each in family)


def against_bare_zeromq():
    with bare_lockstep(20) as round_trips, live_run("kf-gnss") as steps:
        # In turns, so that both meet the same load.
        turns = [(each_ms(round_trips, 200), each_ms(steps, 100)) for _ in range(14)]
    trip_ms, step_ms = map(statistics.mean, zip(*turns, strict=True))
    show("bare pyzmq lockstep, 20 processes, two round trips", 2 * trip_ms, "ms")
    show("kf-gnss step, 20 processes", step_ms, "ms")
    show("  against the bare lockstep of two round trips", step_ms / trip_ms / 2, "x", at_most=2.5)
    show("  against one round trip, which is all that kf-gnss makes", step_ms / trip_ms, "x")


def real_time(name, agent, count, *assignments, at_least=None, at_most_gb=None):
    with live_run(agent, *assignments) as steps:
        before_s = cpu_s()
        show(f"{name}: faster than real time", 200 / each_ms(steps, count), "x", at_least=at_least)
        show(f"{name}: CPU time of all in a step", 1000 * (cpu_s() - before_s) / count, "ms")
        show(f"{name}: all processes (PSS)", memory_gb(psutil.Process()), "GB", at_most=at_most_gb)


@contextmanager
def command(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        line = [COSIM, "run", "--out", folder, *arguments]
        with psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            yield process
            errors = process.communicate()[1].decode()
    if process.returncode:
        sys.exit(errors)


def first_step(agent):
    start_s = time.perf_counter()
    with command("--agent", agent, "--steps", "1") as process:
        any(b"1/1 steps" in line for line in process.stderr)
        took_s = time.perf_counter() - start_s
    show(f"cosim run --agent {agent}: the first step is done after", took_s, "s", at_most=6)


def hour():
    samples_gb = []
    with command("--agent", "icp-mappo", "--steps", "18000") as process:
        for line in process.stderr:  # one every ten seconds
            if b" left" in line:
                samples_gb.append(memory_gb(process))
    quarter = len(samples_gb) // 4
    early_gb, late_gb = max(samples_gb[: quarter + 1]), max(samples_gb[-quarter - 1 :])
    show("icp-mappo for a simulated hour: peak PSS in the first quarter", early_gb, "GB")
    show("  in the last quarter", late_gb, "GB", at_most=round(1.05 * early_gb, 3))


if __name__ == "__main__":
    if sys.argv[1:] == ["hour"]:
        hour()
        sys.exit()
    against_bare_zeromq()
    real_time("icp-mappo, 20 processes", "icp-mappo", 1000, at_least=15, at_most_gb=1.5)
    real_time("neural-icp, 20 processes", "neural-icp", 500, at_least=10, at_most_gb=1.5)
    real_time("icp-distributed, 20 processes", "icp-distributed", 500)
    real_time("kf-gnss, 200 processes", "kf-gnss", 100, "world.tiles=10", at_least=1)
    real_time("the Python example, 200 processes", EXAMPLE, 100, "world.tiles=10", at_least=1)
    first_step("icp-mappo")
    first_step("kf-gnss")
