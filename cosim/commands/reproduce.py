"""`cosim reproduce`."""

import pkgutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from cosim import options
from cosim.commands.batch import Cluster, Workers
from cosim.commands.report import Format

# The function behind each experiment, and the parameters of the command that it takes.
EXPERIMENTS = {
    "icp-mappo": (
        "cosim.reproduce.icp_mappo:reproduce",
        {"runs", "steps", "trace", "weights", "figures", "workers", "cluster"},
    ),
    "makf-sr": (
        "cosim.particle_benchmark.reproduce:reproduce",
        {"seeds", "episodes", "long_steps", "test_episodes", "tasks", "methods"},
    ),
    "price-change": (
        "cosim.reproduce.price_change:reproduce",
        {"agent", "runs", "steps", "trace", "episodes", "workers", "cluster"},
    ),
}


def command(
    context: Context,
    experiment: Annotated[
        str, Argument(metavar="[EXPERIMENT]", help=f"One of {', '.join(EXPERIMENTS)}.")
    ] = "icp-mappo",
    out: options.Out = None,
    runs: Annotated[
        int | None, Option(min=1, metavar="N", help="Monte Carlo runs; the paper has 40.")
    ] = None,
    agent: Annotated[
        str | None, Option(metavar="NAME", help="price-change: the cooperating agent.")
    ] = None,
    steps: options.Steps = None,
    trace: options.Trace = None,
    weights: Annotated[
        Path | None, Option(metavar="PATH", help="Your own, from `cosim train icp-mappo`.")
    ] = None,
    figures: Annotated[
        list[int] | None, Option("--figure", metavar="N", help="Only this one of Figs. 5-11.")
    ] = None,
    kind: Annotated[Format | None, Option("--format", help="Of the figures; svg if unset.")] = None,
    workers: Workers = None,
    cluster: Cluster = None,
    seeds: Annotated[int | None, Option(metavar="N", help="makf-sr: seeds.")] = None,
    episodes: Annotated[int | None, Option(metavar="N", help="Training episodes.")] = None,
    long_steps: Annotated[
        int | None, Option(metavar="N", help="makf-sr: steps of the long training.")
    ] = None,
    test_episodes: Annotated[
        int | None, Option(metavar="N", help="makf-sr: test episodes.")
    ] = None,
    tasks: Annotated[
        list[str] | None, Option("--task", metavar="NAME", help="makf-sr: only this task.")
    ] = None,
    methods: Annotated[
        list[str] | None, Option("--method", metavar="NAME", help="makf-sr: only this method.")
    ] = None,
) -> None:
    """Run a paper's experiments, and show its stated numbers beside ours.

    The same command resumes after an interruption.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    from cosim_protocol.errors import CosimError
    from cosim_protocol.settings import unknown_choice

    if experiment not in EXPERIMENTS:
        raise CosimError(f"The experiment {unknown_choice(experiment, EXPERIMENTS)}")
    function, own = EXPERIMENTS[experiment]
    taken = own | {"kind"}
    for parameter in context.command.params:
        if parameter.name in given.keys() - taken - {"experiment", "out"}:
            raise CosimError(f"{parameter.opts[0]} does not apply to {experiment}; leave it out")
    page = pkgutil.resolve_name(function)(out, **{name: given[name] for name in taken & {*given}})
    print(f"\nReport: {page}")
