"""numba, set up for functions that hand many arrays to each other and allocate none."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np
from numba import njit
from numba.core.dispatcher import Dispatcher

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# numba compiles a function again for each constant that it is called with, unless it is `plain`.
plain = cast(Callable[[int], int], np.int64)

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    # Counting references to the arrays in every call costs more than the arithmetic.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that Python calls, and keep the machine code on disk."""
    # numba notices edits to the function's own file only, so name the cache after the others too.
    sources = sorted(_compiled_sources(function.__globals__))
    function.__qualname__ += f"_{zlib.crc32(b''.join(sources)):x}"
    return cast(Callable[Arguments, Result], njit(cache=True, **_OPTIONS)(function))


def inner(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that only compiled code may call, which halves the wait."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    return cast(Callable[Arguments, Result], njit(**options)(function))


def _compiled_sources(module: dict[str, Any]) -> set[bytes]:
    """The text of a module, and of all from which it takes compiled functions, at any depth."""
    functions = [value.py_func for value in module.values() if isinstance(value, Dispatcher)]
    others = {f.__module__: f.__globals__ for f in functions if f.__globals__ is not module}
    return {Path(module["__file__"]).read_bytes()}.union(*map(_compiled_sources, others.values()))
