import sys

import pytest

from cosim.groups import assigned
from cosim_agents import plugins
from cosim_agents.plugins import agent_class
from cosim_protocol.errors import CosimError
from tests.live.helper import outcome_of, scenario_with

SOURCE = """
from cosim_protocol import Agent, Estimate
class Base(Agent):
    def observe(self, observation): pass
class Mine(Base):
    def estimate(self): return Estimate(position_m=(1, 2))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "my_own_agent.py").write_text(SOURCE)
    return tmp_path


@pytest.mark.parametrize("name", ["my_own_agent.py", "my_own_agent.py:Mine", "my_own_agent:Mine"])
def test_files_and_modules_are_found(name, folder):
    assert agent_class(name, folder).__name__ == "Mine"


def test_an_installed_entry_point_runs_live(folder, request):
    (metadata := folder / "mine-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[cosim.agents]\nmine = my_own_agent:Mine\n")
    sys.path.append(str(folder))
    plugins._installed.cache_clear()
    request.addfinalizer(plugins._installed.cache_clear)
    outcome = outcome_of(scenario_with(agent="mine"), "launched")
    assert outcome.position_m[0, 0, 0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("name", "source", "words"),
    [
        ("gone.py", "", "gone.py does not exist"),
        ("a.py", "", "defines no subclass"),
        ("a.py", "def (", "SyntaxError"),
        ("a.py", "import no_such_module", "no_such_module"),
        ("a.py", "raise SystemExit(2)", "__main__"),
        ("a.py", SOURCE + "class Other(Base): pass", r"several agents \(Mine, Other\)"),
        ("a.py:Base", SOURCE, "must define estimate"),
        ("a.py:Nobody", SOURCE, "Nobody"),
        ("json:JSONDecoder", "", "not a subclass"),
    ],
)
def test_what_is_no_agent_is_refused(name, source, words, folder):
    (folder / "a.py").write_text(source)
    with pytest.raises(CosimError, match=words):
        agent_class(name, folder)


def seats_of(*groups, vehicles=6):
    found = assigned(scenario_with({"groups": list(groups)}).groups, vehicles)
    return {group.name: ids for group, ids in found.items()}


def test_groups_get_their_vehicles():
    counted, listed = {"name": "a", "vehicles": 2}, {"name": "b", "vehicles": [4, 1]}
    assert seats_of(counted, listed) == {"a": [0, 2], "b": [1, 4], "rest": [3, 5]}
    assert seats_of({"name": "c"}, counted) == {"c": [2, 3, 4, 5], "a": [0, 1]}
    assert seats_of(counted, vehicles=2) == {"a": [0, 1]}


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        ([{"name": "a", "vehicles": 7}], "need 7 vehicles, but the world has 6"),
        ([{"name": "a", "vehicles": [6]}], "need 7 vehicles"),
        ([{"name": "a", "vehicles": 6}, {"name": "b"}], "'b' is left no vehicle"),
        ([{"name": "a", "vehicles": [1]}, {"name": "b", "vehicles": [1]}], "listed twice"),
        ([{"name": "a", "vehicles": 1}] * 2, "same name"),
        ([{"name": "a"}, {"name": "b"}], "only one of a, b"),
        ([{"name": "a", "vehicles": 0}], "neither a count nor a list"),
        ([{"name": "a", "agent": "icp", "open": True}], "only one of agent, command and open"),
        ([{"name": "a", "comand": "x"}], "did you mean 'groups.command'"),
    ],
)
def test_impossible_groups_are_refused(groups, words):
    with pytest.raises(CosimError, match=words):
        seats_of(*groups)


@pytest.mark.parametrize("placement", ["here", "launched"])
def test_a_centralised_agent_cannot_be_mixed(placement):
    scenario = scenario_with({"groups": [{"name": "a", "vehicles": 3, "agent": "icp"}]})
    with pytest.raises(CosimError, match="must hold all vehicles"):
        outcome_of(scenario, placement)
