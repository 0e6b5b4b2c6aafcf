"""The one exception that users are meant to read."""

import importlib
import shlex
import sys
from types import ModuleType


class CosimError(Exception):
    """A fault whose message names its cause and its remedy; shown without a traceback."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an optional extra, or say which extra is missing."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise CosimError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f"In a clone of cosim, run: {shlex.quote(sys.executable)} -m pip install '.[{extra}]'"
        ) from error
