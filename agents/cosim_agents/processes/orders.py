"""What a command tells its launcher. None of it holds the scenario or the world."""

from dataclasses import dataclass
from pathlib import Path

from cosim_protocol.briefing import Briefing
from cosim_protocol.connection import Access


@dataclass(frozen=True)
class Program:
    """What runs in a seat: an agent by its name, or else a command."""

    agent: str | None = None
    command: tuple[str, ...] = ()
    folder: Path = Path()  # the command's working folder, and where a plug-in is looked for


@dataclass(frozen=True)
class Preload:
    programs: list[Program]
    briefing: Briefing | None  # None: not known yet
    start_method: str | None
    python_path: list[str]


@dataclass(frozen=True)
class Launch:
    program: Program
    accesses: list[Access]  # one process for each; a centralised agent takes only the first


@dataclass(frozen=True)
class Exit:
    seat: str | None
    cause: str | None  # None: it ended well
    run_is_over: bool  # as far as the process knew
    running: int  # processes that are left

    @property
    def fault(self) -> str:
        """For an exit that came too early."""
        return self.cause or (
            "its process exited before it was told to stop. A Python script must call serve()"
        )
