"""From an agent's name to its class: built in, `module:Class`, a file or an entry point."""

import importlib.util
import inspect
import pkgutil
import re
import sys
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from cosim_agents.registry import AGENTS, built_in_agent
from cosim_protocol.agent import Agent
from cosim_protocol.client import AgentClass, describe
from cosim_protocol.draws import key_of
from cosim_protocol.errors import CosimError
from cosim_protocol.fleet import Estimator
from cosim_protocol.settings import unknown_choice

ENTRY_POINTS = "cosim.agents"

_FILE = re.compile(r"(?P<path>.+\.py)(:(?P<name>\w+))?")


def check_name(name: str, folder: Path) -> None:
    """Refuses a name that cannot be an agent's, without importing anything."""
    if file := _FILE.fullmatch(name):
        if not (path := folder / Path(file["path"]).expanduser()).is_file():
            raise CosimError(f"The agent's file {path} does not exist")
    elif name not in AGENTS and ":" not in name and name not in _installed():
        raise CosimError(
            f"The agent {unknown_choice(name, [*AGENTS, *_installed()])}; "
            "or give your own as module:Class or file.py"
        )


def anchored(name: str, folder: Path) -> str:
    """The same agent from any working folder, if it is a file that `folder` holds."""
    file = _FILE.fullmatch(name)
    return str(folder.absolute() / name) if file and (folder / file["path"]).is_file() else name


def agent_class(name: str, folder: Path) -> AgentClass:
    """`folder` is where a relative file or an uninstalled module lies."""
    if name in AGENTS:
        return built_in_agent(name)
    check_name(name, folder)
    try:
        if file := _FILE.fullmatch(name):
            module = _imported((folder / Path(file["path"]).expanduser()).resolve())
            found = getattr(module, file["name"]) if file["name"] else _only_agent(module)
        else:
            _look_also_in(folder)
            found = pkgutil.resolve_name(_installed().get(name, name))
    except SystemExit:
        raise CosimError(
            f"The agent '{name}' exits when it is imported. Put what its script does under "
            'if __name__ == "__main__"'
        ) from None
    except Exception as error:
        raise CosimError(f"The agent '{name}' cannot be loaded: {describe(error)}") from error
    if not (isinstance(found, type) and issubclass(found, Agent | Estimator)):
        raise CosimError(f"The agent '{name}' is not a subclass of cosim_protocol.Agent")
    if inspect.isabstract(found):
        lacking = " and ".join(sorted(found.__abstractmethods__))
        raise CosimError(f"The agent '{name}' must define {lacking}")
    return found


@cache
def _installed() -> dict[str, str]:
    return {each.name: each.value for each in entry_points(group=ENTRY_POINTS)}


def _look_also_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


@cache
def _imported(path: Path) -> ModuleType:
    _look_also_in(path.parent)  # for the modules beside it
    # Two users' files may both be called agent.py.
    spec = importlib.util.spec_from_file_location(f"cosim_plugin_{key_of(path):x}", path)
    assert spec
    assert spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _only_agent(module: ModuleType) -> type:
    own = {
        each
        for _, each in inspect.getmembers(module, inspect.isclass)
        if issubclass(each, Agent | Estimator) and each.__module__ == module.__name__
    }
    if not own:
        raise CosimError("it defines no subclass of cosim_protocol.Agent")
    if len(leaves := own.difference(*(each.__mro__[1:] for each in own))) > 1:
        names = ", ".join(sorted(each.__name__ for each in leaves))
        raise CosimError(f"it defines several agents ({names}); choose one as file.py:Class")
    return leaves.pop()
