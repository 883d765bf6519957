"""All the cores of this machine, one thread on each.

This process takes a task itself whenever the others have enough. So a short run starts no process, and a long
one loses no time while they start.
"""

from __future__ import annotations

import os
import pickle
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from lime_cli.errors import LimeError
from lime_cli.execution.parcel import Parcel, process_here, receive
from lime_cli.execution.tasks import Outcome, Task, Worker, task_count
from lime_cli.explainer.explainer import Explainer

# Other processes are started once this much work is seen to be left.
_LONG_SECONDS = 2.0
# Tasks in a process's hands: enough that it never waits while this one is busy with one of its own.
_DEPTH = 3
_MOST_DEATHS = 2
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMEXPR")}


def core_count(explainer: Explainer) -> int:
    """How many cores share the work, if it takes long enough to repay starting processes."""
    if (tasks := task_count(explainer)) < 2:
        return 1
    available = int(cpu_count())  # it knows a container's limits
    return min(explainer.plan.spec.n_threads or available, available, tasks)


class Cores:
    def __init__(self, worker: Worker, note: Callable[[str], None]) -> None:
        self._worker, self._note = worker, note
        self._left = self._tasks = task_count(worker.explainer)
        self._others = core_count(worker.explainer) - 1
        self._executor: Any = None
        self._ready: list[Future[Any]] = []
        self._pending: list[Future[Outcome]] = []
        self._deaths, self.processes = 0, 1
        self.window = 1 + 2 * _DEPTH * (1 + self._others)

    def __enter__(self) -> Cores:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)

    def submit(self, place: int, task: Task) -> Future[Outcome]:
        self._left = self._tasks - place - 1
        self._pending = [future for future in self._pending if not future.done()]
        ready = self._count_ready()
        # Towards the end queues shorten, so that all finish together.
        if len(self._pending) < min(_DEPTH * ready, ready + self._left):
            return self._send(task)
        future: Future[Outcome] = Future()
        start = time.perf_counter()
        future.set_result(self._worker(task))
        if self._others and not self._executor and (time.perf_counter() - start) * self._left > _LONG_SECONDS:
            self._start()
        return future

    def recover(self, task: Task, error: BaseException) -> Future[Outcome]:
        if not isinstance(error, BrokenExecutor):
            raise error
        return self._send(task)

    def check(self) -> None:
        """A process's death shows in its tasks, so there is nothing more to look at."""

    def _send(self, task: Task) -> Future[Outcome]:
        try:
            self._pending.append(self._executor.submit(process_here, pickle.dumps(task)))
            return self._pending[-1]
        except BrokenExecutor as error:
            if self._deaths == _MOST_DEATHS:
                raise LimeError(
                    "worker processes keep dying: memory has run out, or the model crashes. "
                    "Lower nThreads, and run the same command to go on"
                ) from error
        self._restart()
        return self._send(task)

    def _restart(self) -> None:
        self._deaths += 1
        self._note("A worker process died. Another takes over its rows.")
        self._executor.shutdown(kill_workers=True)
        self._start()

    def _start(self) -> None:
        try:
            parcel = Parcel.of(self._worker)
        except Exception as error:
            self._others = 0
            self._note(f"One core is used, because the model cannot be pickled ({type(error).__name__}).")
            return
        count = max(min(self._others, self._left), 1)
        self._executor = ProcessPoolExecutor(
            count, initializer=receive, initargs=(parcel, os.getpid()), env=_ONE_THREAD
        )
        self._ready = [self._executor.submit(process_here, None) for _ in range(count)]
        self.processes = max(self.processes, 1 + count)

    def _count_ready(self) -> int:
        errors = [future.exception() for future in self._ready if future.done()]
        if not (error := next(filter(None, errors), None)):
            return len(errors)
        if isinstance(error, BrokenExecutor) and self._deaths < _MOST_DEATHS:
            self._restart()
        else:
            self._note(f"One core is used, because a worker could not start ({type(error).__name__}).")
            self._ready, self.processes = [], 1
        return 0
