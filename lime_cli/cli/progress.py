"""How far a run has come: a bar on a terminal, and elsewhere an occasional line for the log."""

from __future__ import annotations

import sys
import time
from typing import Any

from lime_cli.cli.shell import tell
from lime_cli.execution.run import Listener
from lime_cli.output.text import duration

# Lines come ever more rarely: a run of a minute has a few, and one of a night a few dozen.
_FIRST_LINE_SECONDS, _LONGEST_SILENCE = 5, 900


class Progress(Listener):
    def __init__(self) -> None:
        self._bar: Any = None
        self._start = self._due = 0.0

    def note(self, text: str) -> None:
        self.clear()
        tell(f"note: {text}")

    def advance(self, done: int, resumed: int, total: int) -> None:
        now = time.monotonic()
        if done == resumed:  # time counts from the start of the real work
            self._start, self._due = now, now + _FIRST_LINE_SECONDS
        elif sys.stderr.isatty() and done < total:
            from tqdm import tqdm

            self._bar = self._bar or tqdm(total=total, initial=done, unit=" rows", leave=False)
            self._bar.update(done - self._bar.n)
        elif now >= self._due and done < total:
            spent = now - self._start
            left = duration(spent / (done - resumed) * (total - done))
            tell(f"progress: {done:,} of {total:,} rows ({done * 100 // total}%), {left} left")
            self._due = now + min(spent, _LONGEST_SILENCE)

    def clear(self) -> None:
        if self._bar:
            self._bar.close()
            self._bar = None
