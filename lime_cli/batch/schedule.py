"""Handing chunks to a pool, saving each as it finishes, and giving them back in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Protocol

from lime_cli.batch.checkpoints import Checkpoints
from lime_cli.batch.work import Outcome
from lime_cli.data.queries import Queries

_PATIENCE = 1.0  # seconds between checks on a pool that has finished nothing


class Pool(Protocol):
    @property
    def window(self) -> int:
        """How many chunks may be under way, or waiting for an earlier one. This bounds memory."""

    def submit(self, chunk: int, queries: Queries) -> Future[Outcome]: ...

    def recover(self, queries: Queries, error: BaseException) -> Future[Outcome]:
        """Try a chunk again, or raise the error that ends the run."""

    def check(self) -> None:
        """Raise an error if waiting is hopeless."""


@dataclass
class _Task:
    chunk: int
    queries: Queries
    future: Future[Outcome] | None
    outcome: Outcome | None


class Schedule:
    def __init__(self, pool: Pool, checkpoints: Checkpoints | None) -> None:
        self._pool, self._checkpoints = pool, checkpoints
        self._tasks: deque[_Task] = deque()
        self.resumed = 0  # rows

    def outcomes(self, chunks: Iterable[Queries]) -> Iterator[Outcome]:
        for chunk, queries in enumerate(chunks):
            saved = self._checkpoints.load(chunk) if self._checkpoints else None
            self.resumed += saved.read if saved else 0
            future = None if saved else self._pool.submit(chunk, queries)
            self._tasks.append(_Task(chunk, queries, future, saved))
            yield from self._finished(self._pool.window)
        yield from self._finished(1)

    def _finished(self, window: int) -> Iterator[Outcome]:
        """The outcomes that are next in order, waiting until fewer than `window` tasks are left."""
        while True:
            for task in self._tasks:
                self._collect(task)
            while self._tasks and (outcome := self._tasks[0].outcome):
                self._tasks.popleft()
                yield outcome
            if len(self._tasks) < window:
                return
            if not wait(
                [task.future for task in self._tasks if task.future], _PATIENCE, FIRST_COMPLETED
            ).done:
                self._pool.check()

    def _collect(self, task: _Task) -> None:
        if not (task.future and task.future.done()):
            return
        try:
            task.outcome, task.future = task.future.result(), None
        except Exception as error:
            task.future = self._pool.recover(task.queries, error)
            return
        if self._checkpoints:
            self._checkpoints.save(task.chunk, task.outcome)
