"""`cosim train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cosim import options


def command(
    target: Annotated[
        str, Argument(metavar="[TARGET]", help="icp-mappo, neural-icp, mappo or makf-sr.")
    ] = "icp-mappo",
    traces: Annotated[
        list[Path] | None,
        Option("--trace", metavar="FOLDER", help="Train on this trace. Repeatable."),
    ] = None,
    start: Annotated[
        str | None,
        Option("--from", metavar="WEIGHTS", help="Fine-tune a file, a folder or 'shipped'."),
    ] = None,
    preset: Annotated[str, Option(metavar="NAME", help="The settings to start from.")] = "default",
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a training key.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="Seed of first weights, traffic and noise.")
    ] = None,
    device: Annotated[str, Option(metavar="NAME", help="cpu, cuda or cuda:N.")] = "cpu",
    out: options.Out = None,
) -> None:
    """Train a learned agent or link policy. The same command resumes after an interruption."""
    from cosim.training.loop import Request, train

    request = Request(target, preset, tuple(assignments or ()), seed, tuple(traces or ()), start)
    print(train(request, out, device))
