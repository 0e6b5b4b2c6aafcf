"""Runs a trainer episode by episode, with checkpoints from which the same request resumes."""

import csv
import shlex
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosim.dotted_keys import changed, parse_assignment
from cosim.folders import claim_resumable
from cosim.progress import Progress
from cosim.training.episodes import Episodes
from cosim.training.trainer import Job, Trainer, TrainingSettings, trainer_named
from cosim_agents.stored_weights import SHIPPED, Weights, load_weights, save_weights, weights_path
from cosim_protocol.briefing import NominalSensors
from cosim_protocol.errors import CosimError
from cosim_protocol.files import replacing
from cosim_protocol.settings import unknown_choice

CHECKPOINT = "checkpoint"
CHECKPOINT_EVERY_S = 10.0

History = dict[str, list[float]]  # one value of each metric per episode


@dataclass(frozen=True)
class Request:
    """All that decides the outcome of a training."""

    target: str
    preset: str = "default"
    assignments: tuple[str, ...] = ()
    seed: int | None = None
    traces: tuple[Path, ...] = ()
    start: str | None = None  # weights to fine-tune: a path, or "shipped"

    @property
    def command(self) -> str:
        given = [
            ("--preset", None if self.preset == "default" else self.preset),
            *(("--trace", trace) for trace in self.traces),
            ("--from", self.start),
            *(("--set", assignment) for assignment in self.assignments),
            ("--seed", self.seed),
        ]
        options = [str(word) for option in given if option[1] is not None for word in option]
        return shlex.join(["cosim", "train", self.target, *options])

    def settings(self) -> TrainingSettings:
        presets = trainer_named(self.target).presets
        if self.preset not in presets:
            raise CosimError(f"The preset {unknown_choice(self.preset, presets)}")
        changes = dict(map(parse_assignment, self.assignments))
        # With every key spelt out, or changing one would reset the rest of its table.
        preset = presets[self.preset].model_validate(presets[self.preset].model_dump())
        return changed(preset, changes | _given(seed=self.seed))


def train(request: Request, out: Path | None, device: str = "cpu") -> Path:
    """Train, or go on training, in the folder `out`. Returns the path of the weights."""
    settings = request.settings()
    start = SHIPPED if request.start == "shipped" else request.start and Path(request.start)
    episodes = Episodes(settings.episode, settings.seed, request.traces)
    trainer = trainer_named(request.target)(settings, Job(episodes, start or None, device))
    with claim_resumable(out, f"train-{request.target}", f"{CHECKPOINT}.safetensors") as folder:
        try:
            _Training(request, trainer, episodes.scenario.briefing().sensors, folder).run()
        except KeyboardInterrupt:
            print(f"The same command goes on in {folder}", file=sys.stderr)
            raise
    return weights_path(request.target, folder)


class _Training:
    def __init__(
        self, request: Request, trainer: Trainer, sensors: NominalSensors, out: Path
    ) -> None:
        self._request, self._trainer, self._out = request, trainer, out
        self._config = trainer.settings.model_dump(mode="json") | _given(
            sensors=sensors.model_dump(),
            traces=[str(trace) for trace in request.traces],
            start=request.start,
        )
        self._history: History = {}
        self._done = 0
        if weights_path(CHECKPOINT, out).exists():
            self._resume()

    def run(self) -> None:
        trainer, total = self._trainer, self._trainer.settings.episodes
        saved_s = time.monotonic()
        title = f"Training {self._request.target}"
        with Progress(title, total, unit="episodes", done=self._done) as progress:
            if self._done:
                progress.say(f"Resuming after episode {self._done} of {total}, from {self._out}")
            while self._done < total:
                metrics = trainer.train_episode(self._done)
                for name, value in metrics.items():
                    self._history.setdefault(name, []).append(float(f"{value:.5g}"))
                self._done += 1
                progress.advance(1, note=", ".join(f"{n} {metrics[n]:.3g}" for n in trainer.shown))
                if self._done == 1 or time.monotonic() - saved_s >= CHECKPOINT_EVERY_S:
                    self._save()
                    saved_s = time.monotonic()
        self._save()

    def _resume(self) -> None:
        try:
            checkpoint = load_weights(CHECKPOINT, self._out)
        except CosimError:
            raise CosimError(
                f"The checkpoint in {self._out} cannot be read. Give another --out, and "
                f"--from {self._out} to go on from the weights that are there"
            ) from None
        stored = dict(checkpoint.config)
        self._history, self._done = stored.pop("history"), stored.pop("episodes_done")
        if stored != self._config:
            raise CosimError(
                f"{self._out} holds a training with other settings, from `{checkpoint.command}`. "
                "Run that command to resume it, or give another --out"
            )
        self._trainer.restore(dict(checkpoint.arrays))

    def _save(self) -> None:
        config = self._config | {"episodes_done": self._done, "history": self._history}
        learned = {CHECKPOINT: self._trainer.state(), self._request.target: self._trainer.weights()}
        for kind, arrays in learned.items():
            weights = Weights(kind, arrays, config, self._request.command)
            save_weights(weights, weights_path(kind, self._out))
        with replacing(self._out / "history.csv") as path, path.open("w", newline="") as file:
            rows = zip(range(self._done), *self._history.values(), strict=True)
            csv.writer(file).writerows([("episode", *self._history), *rows])


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, [])}
