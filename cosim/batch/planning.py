"""Cuts the runs of a case into chunks."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from cosim.batch.chunk import Chunk
from cosim.batch.sweep import Job
from cosim.batch.worlds import trace_of, world_of
from cosim.groups import check_groups
from cosim.live.crew import uses_wire
from cosim_protocol.limits import MAX_VEHICLE_STEPS

# Wider arrays are no faster, and a chunk's memory grows with them.
MOST_VEHICLES_AT_ONCE = 2_000


def chunks_of(job: Job, runs: Sequence[int], scratch: Path, over_zeromq: bool) -> Iterator[Chunk]:
    """Cut at multiples of a width that depends on the scenario alone, never on the workers."""
    if not runs:
        return
    scenario, folder = job.scenario, scratch.parents[1]
    # Loading it here refuses a bad world at once, and forked workers inherit it.
    trace = trace_of(world_of(scenario, runs[0], folder, scratch), scratch)
    named = job.agent if job.agent == scenario.agent.name else None
    check_groups(scenario.groups, trace.vehicles, named)
    one_at_a_time = scenario.batch.vary_traffic or over_zeromq or uses_wire(scenario)
    width = min(
        1 if one_at_a_time else scenario.batch.runs_per_chunk,
        max(MOST_VEHICLES_AT_ONCE // trace.vehicles, 1),
        max(MAX_VEHICLE_STEPS // (trace.vehicles * trace.steps), 1),
    )
    # Consecutive runs are equally far from their places in the list.
    for _, group in itertools.groupby(enumerate(runs), lambda at: (at[1] - at[0], at[1] // width)):
        together = [run for _, run in group]
        world = world_of(scenario, together[0], folder, scratch)
        span = range(together[0], together[-1] + 1)
        yield Chunk(job.name, scenario, world, span, over_zeromq, scratch)
