"""The `cosim` command. Each module of `cosim.commands` gives it one `command` function."""

import importlib
import pkgutil
import signal
import sys

import typer

from cosim import commands
from cosim_protocol.errors import CosimError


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
        app.command(found.name.replace("_", "-"))(module.command)
    return app


def main() -> None:
    # `docker compose down` and job schedulers send SIGTERM; it cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        application()()
    except (CosimError, OSError) as error:
        sys.exit(f"error: {error}")
    except SystemExit as leaving:
        if leaving.code == 128 + signal.SIGINT:  # how typer ends a KeyboardInterrupt
            print("Interrupted.", file=sys.stderr)
        raise
