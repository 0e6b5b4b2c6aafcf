from pathlib import Path

import numpy as np
import pytest

from cosim import CosimError, Scenario
from cosim.batch.sweep import expand, parse_sweeps


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("k=0,0.5, 1e3", [0, 0.5, 1000]),
        (" k = all, none", ["all", "none"]),
        ("k=true,false", [True, False]),
        ("k=[[0,1]],[[5,2],[9,3]]", [[[0, 1]], [[5, 2], [9, 3]]]),
        ('k="a,b","c"', ["a,b", "c"]),
        ("k=my traces/é,7", ["my traces/é", 7]),
    ],
)
def test_values_are_read_as_set_reads_them(text, values):
    assert parse_sweeps([text]) == {"k": values}


@pytest.mark.parametrize("texts", [["k"], ["k="], ["k=a,,b"], ["k=1", "k=2"]])
def test_a_malformed_sweep_is_refused(texts):
    with pytest.raises(CosimError, match=r"KEY=A,B,C|swept twice"):
        parse_sweeps(texts)


def test_every_agent_meets_every_combination():
    sweep = {"world.poles": np.array([0, 9]), "world.trace": [Path("a")]}
    jobs = expand(Scenario(), ["icp", "kf-gnss"], sweep)
    assert [job.name for job in jobs] == [
        f"{agent} world.poles={poles} world.trace=a"
        for poles in (0, 9)
        for agent in ("icp", "kf-gnss")
    ]
    assert (jobs[3].scenario.agent.name, jobs[3].scenario.world.poles) == ("kf-gnss", 9)


def test_without_a_sweep_a_case_has_its_agents_name():
    assert [job.name for job in expand(Scenario(), [], {})] == [Scenario().agent.name]
    assert [job.name for job in expand(Scenario(), [], {"agent.name": ["icp"]})] == ["icp"]


@pytest.mark.parametrize(
    ("agents", "sweep", "message"),
    [
        (["icp", "icp"], {}, "comes twice"),
        ([], {"channel.los": [0]}, "did you mean 'channel.loss'"),
        ([], {"channel.loss": [0, 2]}, "cannot be 2"),
        ([], {"channel.loss": 0.5}, "needs a list"),
        (["icp"], {"agent.name": ["icp"]}, "not both"),
        ([], {"seed": range(100), "world.poles": range(100)}, "the limit is"),
    ],
)
def test_impossible_cases_are_refused(agents, sweep, message):
    with pytest.raises(CosimError, match=message):
        expand(Scenario(), agents, sweep)
