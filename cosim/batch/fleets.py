from contextlib import contextmanager

from cosim_agents.registry import built_in_agent


@contextmanager
def open_fleet(scenario, seats):
    yield built_in_agent(scenario.agent.name)(scenario.briefing(), seats)
