"""The `cosim` command. Each module of `cosim.commands` gives it one `command` function."""

import importlib
import pkgutil
import signal
import sys
from itertools import takewhile
from typing import Any

import typer
from typer.core import TyperCommand

from cosim import commands
from cosim.interrupts import interruptible
from cosim.problems import problem_of
from cosim_protocol.errors import CosimError

INTERRUPTED = 128 + signal.SIGINT  # also how typer ends a KeyboardInterrupt


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Some commands repeat these options, so the others must not quietly keep the last."""
        words = [word.partition("=")[0] for word in takewhile("--".__ne__, args)]
        single = {name for each in self.params if not each.multiple for name in each.opts}
        for option in single & {"--agent", "--trace"}:
            if words.count(option) > 1:
                raise CosimError(
                    f"`cosim {self.name}` takes one {option}. To compare several, use "
                    "`cosim batch` with --agent A --agent B or --sweep world.trace=A,B"
                )
        return super().parse_args(ctx, args)


def application() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback(help="Co-simulation of cooperative vehicle positioning.")(lambda: None)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        app.command(found.name.replace("_", "-"), cls=_Command)(module.command)
    return app


def main() -> None:
    try:
        with interruptible():
            application()()
    except (CosimError, OSError, MemoryError) as error:
        sys.exit(f"error: {problem_of(error)}")
    except (KeyboardInterrupt, SystemExit) as leaving:
        if getattr(leaving, "code", INTERRUPTED) != INTERRUPTED:
            raise
        print("Interrupted.", file=sys.stderr)
        sys.exit(INTERRUPTED)
