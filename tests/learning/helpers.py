"""Small runs for the tests of learned agents and link policies."""

from tests.simulation import simulate


def records(agent, *assignments, steps=150, runs=1, world=None, alter=None):
    assignments = (*assignments, f"world.steps={steps}")
    return simulate(agent, *assignments, runs=range(runs), trace=world, alter=alter)


def link_share(steps):
    available = sum((step.observations.neighbours >= 0).sum() for step in steps)
    return sum(step.links.sum() for step in steps) / available


def tamper(fleet, change):
    """From now on, what is delivered goes through `change` first."""
    receive = fleet.receive
    fleet.receive = lambda inbox: receive(change(inbox) if len(inbox) else inbox)
