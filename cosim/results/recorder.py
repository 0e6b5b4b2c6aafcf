"""Writes a simulator's steps to a part, a block at a time, so that memory stays flat."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from cosim.interrupts import undisturbed
from cosim.results.ages import Ages
from cosim.results.part import Part
from cosim.results.rows import Step, line_rows, packet_rows, scene_rows, step_rows
from cosim.simulator import Simulator, StepRecord
from cosim_bridge.channel.packets import Packets

BLOCK_ROWS = 200_000
BLOCK_STEPS = 500


class Recorder:
    """However the `with` block ends, the folder holds whole steps and a ledger that adds up.

    If the process is killed or the disk is full, it holds the blocks written until then.
    """

    def __init__(
        self,
        folder: Path,
        simulator: Simulator,
        centralised: bool = False,
        groups: Mapping[str, Sequence[int]] | None = None,
        with_lines: bool = True,
    ) -> None:
        world, runs = simulator.world, simulator.runs
        self._simulator = simulator
        self._with_lines = with_lines
        self._ages = Ages(len(runs), world.vehicles)
        self._steps: list[Step] = []
        self._rows = 0
        folder.mkdir(parents=True)
        self.part = Part(
            folder,
            first_run=runs[0],
            last_run=runs[-1],
            vehicles=world.vehicles,
            step_s=simulator.scenario.world.step_s,
            planned_steps=world.steps,
            centralised=centralised,
            groups={name: list(map(int, ids)) for name, ids in (groups or {}).items()},
        ).with_block(scene_rows(world.scene), 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._steps:
            self._write(self._simulator.close())

    def add(self, record: StepRecord) -> None:
        step = Step.of(record, self._ages.sample(record), self._with_lines)
        self._steps.append(step)
        self._rows += step.rows
        if self._rows >= BLOCK_ROWS or len(self._steps) > BLOCK_STEPS:
            self._write(None)

    def _write(self, rest_of_ledger: Packets | None) -> None:
        """Until the end, the last step stays behind, for the rest of the ledger to go with."""
        count = len(self._steps) - (rest_of_ledger is None)
        if not (steps := self._steps[:count]):
            return
        with undisturbed():
            part = self.part
            booked = [step.packets for step in steps]
            if rest_of_ledger is not None:
                booked.append(rest_of_ledger)
            tables = step_rows(steps, part.steps, part.runs, part.step_s)
            tables["packets"] = packet_rows(booked, part.runs, part.steps + count)
            tables["ages"] = self._ages.counted([step.ages for step in steps])
            if self._with_lines:
                tables["lines"] = line_rows(steps, part.steps)
            self.part = part.with_block(tables, count)
            self._steps, self._rows = self._steps[count:], 0
