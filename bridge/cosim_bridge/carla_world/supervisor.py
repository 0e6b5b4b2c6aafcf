"""Turns each way in which the CARLA client can fail into a clean server and one message."""

import sys
from typing import TypeVar

from cosim_bridge.carla_world.child import STARTING, Child
from cosim_bridge.carla_world.messages import (
    Health,
    Job,
    Notice,
    SimulationSettings,
    Stage,
)
from cosim_protocol.errors import CosimError

T = TypeVar("T")


class Supervisor:
    """Reads from a client, and sends a second one to the rescue when the first has failed."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._server = f"CARLA at {job.carla.address}"
        self._child: Child | None = Child(job)
        self._doing = STARTING.doing

    def receive(self, kind: type[T]) -> T:
        if (child := self._child) is None:
            raise CosimError(f"The connection to {self._server} is closed.")
        for message in child.messages():
            if isinstance(message, kind):
                return message
            if isinstance(message, CosimError):
                raise message
            if isinstance(message, Notice):
                self.say(message.text)
            elif isinstance(message, Stage) and message.doing != self._doing:
                self._doing = message.doing
                self.say(message.doing)
        self._child = None
        fate = child.kill()
        raise CosimError(self._explain(fate, self._rescue(child.original)))

    def close(self) -> None:
        child, self._child = self._child, None
        if child is None or child.stop() or child.original is None:
            return
        if self._rescue(child.original) is Health.SILENT:
            self.say("no answer, so our vehicles and settings remain; restart the server")

    def _rescue(self, original: SimulationSettings | None) -> Health:
        rescuer = Child(self._job.rescuing(original))
        try:
            return next((m for m in rescuer.messages() if isinstance(m, Health)), Health.SILENT)
        finally:
            rescuer.kill()

    def _explain(self, fate: str, health: Health) -> str:
        if health is Health.GONE:
            return (
                f"{self._server} went away while {self._doing}. Its log says why. "
                "Known causes are too little GPU memory and -quality-level=Low."
            )
        if health is Health.SILENT:
            return (
                f"{self._server} stopped answering while {self._doing}. Restart it, or, "
                "if it is only slow, raise carla.timeout_s or carla.load_timeout_s."
            )
        return (
            f"CARLA's client library {fate} while {self._doing}. {self._server} still "
            "answers, and none of our vehicles or settings remain there. Run again, with a "
            "higher carla.timeout_s or carla.load_timeout_s if the server is slow."
        )

    def say(self, text: str) -> None:
        print(f"{self._server}: {text}", file=sys.stderr, flush=True)
