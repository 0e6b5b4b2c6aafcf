"""Co-simulation of cooperative vehicle positioning."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cosim.api import make_scenario, run_batch, run_cases
    from cosim.results.result import Result, load_result
    from cosim.scenario import Scenario
    from cosim_protocol.errors import CosimError

__all__ = [
    "CosimError",
    "Result",
    "Scenario",
    "load_result",
    "make_scenario",
    "run_batch",
    "run_cases",
]

# Imported on first use, because every command, even `cosim --help`, imports this package.
_HOMES = {
    "CosimError": "cosim_protocol.errors",
    "Result": "cosim.results.result",
    "Scenario": "cosim.scenario",
    "load_result": "cosim.results.result",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'cosim' has no attribute '{name}'")
    return getattr(import_module(_HOMES.get(name, "cosim.api")), name)


def __dir__() -> list[str]:
    return __all__
