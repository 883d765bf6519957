"""Handing tasks to a pool, saving each as it finishes, and giving them back in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Protocol

from lime_cli.execution.checkpoints import Checkpoints
from lime_cli.execution.tasks import Outcome, Task

_PATIENCE = 1.0  # seconds between checks on a pool that has finished nothing


class Pool(Protocol):
    @property
    def window(self) -> int:
        """How many tasks may be under way, or waiting for an earlier one. This bounds memory."""

    def submit(self, place: int, task: Task) -> Future[Outcome]:
        """`place` counts the run's tasks from 0."""

    def recover(self, task: Task, error: BaseException) -> Future[Outcome]:
        """Try a task again, or raise the error that ends the run."""

    def check(self) -> None:
        """Raise an error if no task will ever finish."""


@dataclass
class _Entry:
    task: Task
    future: Future[Outcome] | None
    outcome: Outcome | None
    is_resumed: bool


class Scheduler:
    def __init__(self, pool: Pool, checkpoints: Checkpoints | None) -> None:
        self._pool, self._checkpoints = pool, checkpoints
        self._entries: deque[_Entry] = deque()

    def run(self, tasks: Iterable[Task]) -> Iterator[tuple[Outcome, bool]]:
        """Each task's outcome, and whether it came from a checkpoint."""
        for place, task in enumerate(tasks):
            saved = self._checkpoints.load(task.key) if self._checkpoints else None
            self._entries.append(
                _Entry(task, None if saved else self._pool.submit(place, task), saved, bool(saved))
            )
            yield from self._finished(self._pool.window)
        yield from self._finished(1)

    def _finished(self, window: int) -> Iterator[tuple[Outcome, bool]]:
        """The outcomes that are next in order, waiting until fewer than `window` tasks are left."""
        while True:
            for entry in self._entries:
                self._collect(entry)
            while self._entries and (outcome := self._entries[0].outcome):
                yield outcome, self._entries.popleft().is_resumed
            if len(self._entries) < window:
                return
            futures = [entry.future for entry in self._entries if entry.future]
            if not wait(futures, _PATIENCE, FIRST_COMPLETED).done:
                self._pool.check()

    def _collect(self, entry: _Entry) -> None:
        if not (entry.future and entry.future.done()):
            return
        try:
            entry.outcome, entry.future = entry.future.result(), None
        except Exception as error:
            entry.future = self._pool.recover(entry.task, error)
            return
        if self._checkpoints:
            self._checkpoints.save(entry.task.key, entry.outcome)
