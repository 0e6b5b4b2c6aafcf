"""Command-line options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ScenarioName = Annotated[
    str, Argument(metavar="[SCENARIO]", help="A TOML file, or town02, town10 or urban.")
]
AGENT_HELP = "A built-in agent, module:Class, a Python file or an installed entry point."
Agent = Annotated[str | None, Option("--agent", metavar="NAME", help=AGENT_HELP)]
Trace = Annotated[Path | None, Option("--trace", metavar="FOLDER", help="Replay this trace.")]
Carla = Annotated[
    str | None, Option("--carla", metavar="HOST[:PORT]", help="Drive this CARLA server.")
]
Steps = Annotated[int | None, Option("--steps", metavar="N", help="Steps in a run.")]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="Seed of noise and losses.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a scenario key.")
]
Out = Annotated[Path | None, Option("--out", metavar="FOLDER", help="Where to write.")]
Run = Annotated[
    int,
    Option(
        "--run", metavar="N", min=0, max=2**31 - 1, help="Meet the noise of this run of a batch."
    ),
]
