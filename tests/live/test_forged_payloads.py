"""Damaged payloads in a built-in agent's own format may mislead it, but never end the run."""

import pytest

from cosim_agents.registry import built_in_agent
from tests.live.helper import ROUGH, outcome_of, scenario_with


@pytest.mark.parametrize("agent", ["icp-distributed", "share-position", "icp-mappo", "neural-icp"])
def test_a_forger_cannot_crash_its_listeners(agent, tmp_path):
    (tmp_path / "forger.py").write_text(
        "from tests.live.agents import Forger\n"
        "class Mimic(Forger):\n"
        f"    payload_format = {built_in_agent(agent).payload_format!r}\n"
    )
    groups = [{"name": "forgers", "vehicles": 3, "agent": str(tmp_path / "forger.py")}]
    changes = {"groups": groups, "links.policy": "all", "channel.packet_bytes": 4000}
    ledger = outcome_of(scenario_with(ROUGH, changes, agent=agent), "launched").ledger
    assert ((ledger.sender < 3) & (ledger.receiver >= 3)).sum() > 30
