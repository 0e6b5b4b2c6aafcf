from contextlib import closing

import pytest

from cosim import load_result, run_batch
from tests.batch.helper import rows
from tests.carla_world.lab import Lab, succeeded


@pytest.mark.carla
def test_carla_is_recorded_once_and_then_replayed(tmp_path):
    options = ("--agent", "icp", "--sweep", "world.poles=2,5", "--steps", 10, "--out", "out")
    command = ("batch", *options, "--set", "carla.warm_up_s=1", "--no-report")
    with closing(Lab(tmp_path)) as lab:
        server = lab.standin()
        succeeded(lab.cosim(*command, "--runs", 2))
        server.kill()
        succeeded(lab.cosim(*command, "--runs", 3))
    [trace] = (tmp_path / "out" / "traces").iterdir()
    replayed = run_batch(
        agents="icp",
        sweep={"world.poles": [2, 5]},
        set={"world.trace": trace, "batch.runs_per_chunk": 2},
        runs=3,
        out=tmp_path / "replayed",
        report=False,
    )
    assert rows(load_result(tmp_path / "out").runs) == rows(replayed.runs)
