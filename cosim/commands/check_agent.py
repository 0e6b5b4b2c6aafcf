"""`cosim check-agent`: does a program keep to the protocol?"""

from typing import Annotated

from typer import Argument, Option, echo

Command = Annotated[
    list[str], Argument(metavar="COMMAND", help="The agent's program and its arguments, after --.")
]
Centralised = Annotated[bool, Option("--centralised", help="The agent holds all vehicles.")]
Timeout = Annotated[
    float,
    Option("--timeout", metavar="SECONDS", min=0.1, max=3600, help="To connect, answer or exit."),
]


def command(words: Command, centralised: Centralised = False, timeout_s: Timeout = 10.0) -> None:
    """Drive an agent through awkward situations, and say which rule it breaks."""
    from cosim.conformance.check import check_agent

    check_agent(words, centralised, timeout_s, echo)
    echo("The agent keeps to the protocol.")
