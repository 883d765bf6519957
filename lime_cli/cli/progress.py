"""How far a run has come: a bar on a terminal, and elsewhere an occasional line for the log."""

from __future__ import annotations

import shutil
import sys
import time
from contextlib import suppress

from lime_cli.batch.running import Listener
from lime_cli.cli.shell import tell
from lime_cli.output.text import duration

_BAR_SECONDS = 0.2
# Lines come ever more rarely: a run of a minute has a few, and one of a night a few dozen.
_FIRST_LINE_SECONDS, _LONGEST_SILENCE = 5, 900
_BAR_WIDTH = 24


class Progress(Listener):
    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._start = self._due = 0.0
        self._resumed = self._drawn = 0

    def note(self, text: str) -> None:
        self.clear()
        tell(f"note: {text}")

    def advance(self, done: int, resumed: int, total: int) -> None:
        now = time.monotonic()
        if resumed and not self._resumed:
            self.note("Resuming from the checkpoints of an interrupted run.")
        self._resumed = resumed
        if done == resumed:  # time counts from the start of the real work
            self._start, self._due = now, now + (_BAR_SECONDS if self._is_terminal else _FIRST_LINE_SECONDS)
        elif now >= self._due and done < total:
            spent = now - self._start
            left = duration(spent / (done - resumed) * (total - done))
            self._show(done / total, f"{done:,} of {total:,} rows ({done * 100 // total}%), {left} left")
            self._due = now + (_BAR_SECONDS if self._is_terminal else min(spent, _LONGEST_SILENCE))

    def clear(self) -> None:
        if self._drawn:
            self._draw("")

    def _show(self, share: float, text: str) -> None:
        if self._is_terminal:
            self._draw(f"[{'#' * round(share * _BAR_WIDTH):-<{_BAR_WIDTH}}] {text}")
        else:
            tell(f"progress: {text}")

    def _draw(self, line: str) -> None:
        line = line[: shutil.get_terminal_size().columns - 1]
        with suppress(OSError):  # the terminal has gone, and the run goes on
            sys.stderr.write(f"\r{line:<{self._drawn}}\r")
            sys.stderr.flush()
        self._drawn = len(line)
