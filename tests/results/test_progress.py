import io
import sys

from cosim import progress
from cosim.progress import Progress


class Clock:
    now_s = 0.0

    def monotonic(self):
        return self.now_s


def test_a_log_gets_few_plain_lines_whose_pace_ignores_earlier_work(monkeypatch, capsys):
    monkeypatch.setattr(progress, "time", clock := Clock())
    with Progress("Batch", 100, "runs", done=70) as shown:
        for _ in range(300):
            clock.now_s += 0.125
            shown.advance(0.1)
    lines = capsys.readouterr().err.splitlines()
    assert lines[:2] == ["Batch: 70/100 runs", "Batch: 78/100 runs, 0:00:28 left"]
    assert lines[4:] == ["Batch: 100/100 runs, took 0:00:38"]


def test_a_terminal_gets_a_bar_with_the_time_left(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "time", clock := Clock())
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with Progress("[red]", 4) as shown:
        clock.now_s = 5
        shown.advance()
        shown.say("[/not markup]")
    for text in ("━", "1/4 steps, 0:00:15 left", "[red]", "[/not markup]"):
        assert text in terminal.getvalue()
