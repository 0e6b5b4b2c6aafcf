"""numba, set up for functions that hand many arrays to each other and allocate none."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from numba import njit

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    # Counting references to the arrays in every call costs more than the arithmetic.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that Python calls, and keep the machine code on disk."""
    return cast(Callable[Arguments, Result], njit(cache=True, **_OPTIONS)(function))


def inner(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that only compiled code may call, which halves the wait."""
    options = _OPTIONS | {"no_cpython_wrapper": True}
    return cast(Callable[Arguments, Result], njit(**options)(function))
