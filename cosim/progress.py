"""The one progress display: a bar with the time left on a terminal, plain lines in a log."""

import sys
import time
from datetime import timedelta
from typing import Self

REDRAW_S = 0.1
LOG_LINE_S = 10.0


class Progress:
    """Writes to standard error. It starts no thread, so a process may fork while it is open.

    `done` is what an earlier attempt finished: it fills the bar, but says nothing of the pace.
    """

    def __init__(self, title: str, total: float, unit: str = "steps", done: float = 0) -> None:
        self.done = done
        self._title, self._total, self._unit = title, total, unit
        self._done_before = done
        self._note = ""
        self._bar = _Bar(title, total) if sys.stderr.isatty() else None
        self._start_s = self._shown_s = time.monotonic()
        self._shown_done = done

    def __enter__(self) -> Self:
        self._show()
        return self

    def __exit__(self, *_: object) -> None:
        if self.done != self._shown_done:
            self._show()
        if self._bar:
            self._bar.display.stop()

    def advance(self, amount: float = 1, note: str | None = None) -> None:
        self.done += amount
        self._note = self._note if note is None else note
        if time.monotonic() - self._shown_s >= (REDRAW_S if self._bar else LOG_LINE_S):
            self._show()

    def say(self, line: str) -> None:
        """A line that stays, above the bar."""
        if self._bar:
            self._bar.display.console.out(line, highlight=False)
        else:
            print(line, file=sys.stderr, flush=True)

    def _show(self) -> None:
        self._shown_s, self._shown_done = time.monotonic(), self.done
        elapsed_s, new = self._shown_s - self._start_s, self.done - self._done_before
        whole = int(self.done + 1e-6)  # fractions that add up to a whole may fall just short
        facts = [f"{whole:,}/{self._total:,.0f} {self._unit}"]
        if whole >= self._total:
            facts.append(f"took {_clock(elapsed_s)}")
        elif new > 0:
            facts.append(f"{_clock(elapsed_s * (self._total - self.done) / new)} left")
        status = ", ".join([*facts, self._note] if self._note else facts)
        if self._bar:
            self._bar.draw(self.done, status)
        else:
            self.say(f"{self._title}: {status}")


class _Bar:
    def __init__(self, title: str, total: float) -> None:
        from rich import console, progress

        self.display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[status]}", markup=False),
            console=console.Console(stderr=True),
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self.display.add_task(title, total=total, status="")

    def draw(self, done: float, status: str) -> None:
        self.display.start()
        self.display.update(self._task, completed=done, status=status, refresh=True)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
