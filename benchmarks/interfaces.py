"""Each command and the Python API, start-up included, on a small input and on a large one.

The large ones are ten times the usual size. All use traffic and sizes that no other benchmark has.
"""

import sys
import tempfile
from contextlib import closing, redirect_stdout
from pathlib import Path

from measure import fastest_s, run_cosim, show

import cosim

ROOT = Path(__file__).resolve().parents[1]
TOWN = ["town10", "--set=world.traffic_seed=41"]
SMALL = [*TOWN, "--set=world.vehicles=7", "--steps=130"]
LONG = [*TOWN, "--steps=15000"]
WIDE = [*TOWN, "--set=world.tiles=10"]


def command(scratch, name, *words):
    out = Path(tempfile.mkdtemp(dir=scratch))
    show(name, run_cosim(*words, "--out", out)[0], "s")
    return out


def runs_and_reports(scratch):
    for size, world in ("7 x 130", SMALL), ("20 x 15,000", LONG), ("200 x 1,500", WIDE):
        out = command(scratch, f"cosim run, icp-mappo, {size}", "run", *world, "--agent=icp-mappo")
        command(scratch, f"cosim report, {size}", "report", out)
    for size, world, runs in ("3 runs of 7 x 130", SMALL, 3), ("400 runs of 20 x 1,500", TOWN, 400):
        out = command(
            scratch, f"cosim batch, icp, {size}", "batch", *world, "--agent=icp", f"--runs={runs}"
        )
        command(scratch, f"cosim report, {size}", "report", out)
        reading(size, out, "icp")


def reading(size, folder, agent):
    result = cosim.load_result(folder)
    for name, work in {
        "load_result": lambda: cosim.load_result(folder),
        "Result.table, one run": lambda: result.table("estimates", agent, runs=[1]),
        "Result.table, all": lambda: result.table("estimates"),
        "Result.replay": lambda: result.replay(agent),
    }.items():
        show(f"{name}, {size}", fastest_s(work, 2), "s")


def python_api(scratch):
    small = {"world.traffic_seed": 41, "world.vehicles": 7, "world.steps": 130}

    def batch(**options):
        out = tempfile.mkdtemp(dir=scratch)
        with redirect_stdout(None):
            cosim.run_batch("town10", "icp", runs=3, set=small, out=out, **options)

    show("run_batch, icp, 3 runs of 7 x 130, called again", fastest_s(batch), "s")
    sweep = {"sensors.gnss_noise_m": [1 + n / 100 for n in range(200)]}
    show("run_batch, a sweep of 200 such cases", fastest_s(lambda: batch(sweep=sweep), 1), "s")


def plug_in(scratch):
    agent = f"--agent={ROOT / 'examples/python/agent.py'}"
    command(
        scratch,
        "cosim batch, the Python example, 3 runs of 7 x 130",
        "batch",
        *SMALL,
        agent,
        "--runs=3",
    )
    command(
        scratch, "cosim batch, the Python example, 40 runs of 20 x 1,500", "batch", *TOWN, agent
    )
    checked = ("check-agent", "--", "python", ROOT / "examples/python/agent.py")
    show("cosim check-agent, the Python example", run_cosim(*checked)[0], "s")


def making(scratch):
    for vehicles, steps in (7, 130), (200, 1500), (20, 15_000):
        size = (f"--vehicles={vehicles}", f"--steps={steps}", "--seed=41")
        command(scratch, f"cosim traffic, {vehicles} x {steps:,}", "traffic", "town10", *size)
    for episodes in 1, 10:
        keys = (f"--set=episodes={episodes}", "--set=episode.towns=1", "--seed=41")
        command(scratch, f"cosim train icp-mappo, {episodes} x one town", "train", *keys)
    for runs, steps in (2, 130), (20, 130):
        size = (f"--runs={runs}", f"--steps={steps}")
        command(scratch, f"cosim reproduce, {runs} runs of {steps} steps", "reproduce", *size)


def recording(scratch):
    sys.path.insert(0, str(ROOT))
    from tests.carla_world.lab import Lab, succeeded

    with closing(Lab(scratch)) as lab:
        lab.standin()
        for steps in 130, 1300:
            words = ("record", f"--steps={steps}", "--seed=41", f"--out=recorded-{steps}")
            took_s = fastest_s(lambda words=words: succeeded(lab.cosim(*words)), 1)
            show(f"cosim record, the stand-in, 20 x {steps:,}", took_s, "s")


if __name__ == "__main__":
    show("cosim --help", fastest_s(lambda: run_cosim("--help")), "s", at_most=0.3)
    parts = [runs_and_reports, python_api, plug_in, making, recording]
    with tempfile.TemporaryDirectory() as folder:
        for part in parts:
            if part.__name__ in sys.argv or not sys.argv[1:]:
                part(Path(folder))
