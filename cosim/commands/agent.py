"""`cosim agent`: the half of `cosim run` that estimates."""

from typing import Annotated

from typer import Option

from cosim import options

Connect = Annotated[
    str | None,
    Option("--connect", metavar="ADDRESS", help="The bridge's HOST:PORT. Default: COSIM_ADDRESS."),
]
Seat = Annotated[
    str | None, Option("--seat", metavar="SEAT", help="Only this group, or this vehicle's id.")
]
Count = Annotated[
    int | None, Option("--count", metavar="N", min=1, help="Take no more than N seats.")
]


def command(
    connect: Connect = None, agent: options.Agent = None, seat: Seat = None, count: Count = None
) -> None:
    """Fill a bridge's free seats, with one process for each."""
    from dataclasses import replace

    from cosim_agents.processes.filling import fill_seats
    from cosim_protocol.connection import Access

    access = Access.from_environment(connect)
    fill_seats(replace(access, seat=seat or access.seat), agent, count)
