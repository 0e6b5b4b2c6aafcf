"""The chunks that are still to run, and what becomes of each outcome."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from cosim.batch.chunk import Chunk, Failure, Outcome
from cosim.progress import Progress
from cosim.results.part import failure_path, part_folders, part_name
from cosim_protocol.errors import CosimError
from cosim_protocol.files import write_text


class Backlog:
    """Workers write to scratch folders. Only this, in the process that holds the lock, moves
    their parts into the result, so a run that was simulated twice still counts once.
    """

    def __init__(
        self, chunks: Iterable[Chunk], case_folders: Mapping[str, Path], progress: Progress
    ) -> None:
        self.waiting = deque(chunks)
        self.progress = progress
        self.failed: dict[tuple[str, Failure], list[int]] = {}  # the runs, by case and reason
        self._case_folders = case_folders

    def settle(self, chunk: Chunk, outcome: Outcome) -> None:
        case_folder = self._case_folders[chunk.case]
        if isinstance(outcome, Path):
            outcome.rename(case_folder / part_name(chunk.runs))
            for run in chunk.runs:
                failure_path(case_folder, run).unlink(missing_ok=True)
            self.progress.advance(len(chunk.runs))
        elif outcome.of_batch:
            raise CosimError(outcome.reason)
        elif outcome.of_case and not part_folders(case_folder):
            doomed = [chunk, *(other for other in self.waiting if other.case == chunk.case)]
            self.waiting = deque(other for other in self.waiting if other.case != chunk.case)
            self._give_up(chunk.case, [run for each in doomed for run in each.runs], outcome)
        elif len(chunk.runs) > 1:
            # One bad run must not take its neighbours with it.
            alone = (replace(chunk, runs=range(run, run + 1)) for run in reversed(chunk.runs))
            self.waiting.extendleft(alone)
        else:
            self._give_up(chunk.case, list(chunk.runs), outcome)

    def problems(self) -> list[str]:
        return [
            f"{case}: {_listed(sorted(runs))} failed: {failure.reason}"
            for (case, failure), runs in self.failed.items()
        ]

    def _give_up(self, case: str, runs: list[int], failure: Failure) -> None:
        for run in runs:
            path = failure_path(self._case_folders[case], run)
            write_text(path, f"{failure.reason}\n\n{failure.details}")
        if (key := (case, Failure(failure.reason))) not in self.failed:
            shown = (
                failure.reason if failure.is_explained else f"{failure.reason}\n{failure.details}"
            )
            self.progress.say(f"{case}: {_listed(runs)} failed: {shown}".rstrip())
        self.failed.setdefault(key, []).extend(runs)
        self.progress.advance(len(runs), note=f"{sum(map(len, self.failed.values()))} failed")


def _listed(runs: list[int]) -> str:
    if len(runs) > 8:
        return f"{len(runs)} runs"
    return f"run{'s' * (len(runs) > 1)} {', '.join(map(str, runs))}"
