"""All the cores of this machine, one thread on each.

This process is one of the workers: it takes a chunk whenever the others have enough. So a short run
starts no process, and a long one loses no time while they start. They are fresh interpreters, which
neither inherit a library's threads as forks do, nor run the caller's script again.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import cloudpickle

from lime_cli.batch.sizes import chunk_count, worker_count
from lime_cli.batch.work import Outcome, Work
from lime_cli.batch.worker import send
from lime_cli.data.queries import Queries
from lime_cli.errors import LimeError

# Workers are started once this much work is seen to be left.
_LONG_SECONDS = 2.0
# Chunks in a worker's hands: enough that it never waits while this process is busy with one of its own.
_DEPTH = 3
_MOST_DEATHS = 2
_ONE_THREAD = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMEXPR")]
# Ctrl-C reaches the whole process group, and it is for the parent to act on.
_PROGRAM = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "from lime_cli.batch.worker import serve; serve()"
)


class _WorkerDied(LimeError):
    pass


class _Worker:
    def __init__(self, work: bytes) -> None:
        settings = {**dict.fromkeys(_ONE_THREAD, "1"), "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | settings,
        )
        self._sender, self._receiver = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._replies: list[Future[Any]] = []
        self.prepared = self.ask(work)

    def ask(self, message: bytes) -> Future[Any]:
        self._sender.submit(send, self._process.stdin, message)
        self._replies = [*(r for r in self._replies if not r.done()), self._receiver.submit(self._receive)]
        return self._replies[-1]

    def _receive(self) -> Any:
        try:
            message = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            code = self._process.wait()
            raise _WorkerDied(f"signal {-code}" if code < 0 else f"exit code {code}") from None
        if isinstance(reply := pickle.loads(message), Exception):
            raise reply
        return reply

    @property
    def load(self) -> int:
        return sum(not reply.done() for reply in self._replies)

    @property
    def has_died(self) -> bool:
        return self._process.poll() is not None

    def stop(self) -> None:
        self._process.kill()
        self._sender.shutdown()
        self._receiver.shutdown()
        with suppress(BrokenPipeError), self._process:  # closes its pipes, and waits for it
            pass


class Cores:
    def __init__(self, work: Work, note: Callable[[str], None]) -> None:
        self._work, self._note, job = work, note, work.job
        self._left = self._chunks = chunk_count(job)
        self._wanted = worker_count(job) - 1 if self._left > 1 else 0
        self._workers: list[_Worker] = []
        self._pickled = b""
        self._deaths = 0
        self.window = 1 + 2 * _DEPTH * (1 + self._wanted)

    def __enter__(self) -> Cores:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.stop()

    @property
    def processes(self) -> int:
        return 1 + len(self._workers)

    def submit(self, chunk: int, queries: Queries) -> Future[Outcome]:
        self._left = self._chunks - chunk - 1
        if ready := self._ready_workers():
            worker = min(ready, key=lambda worker: worker.load)
            # Towards the end queues shorten, so that all finish together.
            if worker.load < min(_DEPTH, 1 + self._left // len(ready)):
                return worker.ask(pickle.dumps(queries))
        return self._do_here(queries)

    def recover(self, queries: Queries, error: BaseException) -> Future[Outcome]:
        if not isinstance(error, _WorkerDied):
            raise error
        for dead in [worker for worker in self._workers if worker.has_died]:
            self._deaths += 1
            if self._deaths > _MOST_DEATHS:
                raise LimeError(
                    f"worker processes keep dying ({error}): memory has run out, or the model crashes. "
                    "Lower nThreads, and run the same command to go on"
                )
            self._note(f"A worker process died ({error}). Another takes over its rows.")
            dead.stop()
            self._workers[self._workers.index(dead)] = _Worker(self._pickled)
        if not self._workers:
            return self._do_here(queries)
        return min(self._workers, key=lambda worker: worker.load).ask(pickle.dumps(queries))

    def check(self) -> None:
        """A worker's death shows in its replies, so there is nothing more to look at."""

    def _do_here(self, queries: Queries) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        start = time.perf_counter()
        future.set_result(self._work(queries))
        if (time.perf_counter() - start) * self._left > _LONG_SECONDS:
            self._start_workers()
        return future

    def _start_workers(self) -> None:
        count, self._wanted = min(self._wanted, self._left), 0
        if not count:
            return
        try:
            self._pickled = cloudpickle.dumps(self._work)
        except Exception as error:
            self._note(f"One core is used, because the model cannot be pickled ({type(error).__name__}).")
            return
        for _ in range(count):
            self._workers.append(_Worker(self._pickled))

    def _ready_workers(self) -> list[_Worker]:
        for worker in [worker for worker in self._workers if worker.prepared.done()]:
            error = worker.prepared.exception()
            if error or worker.prepared.result() != self._work.job.scoring[0].path:
                cause = "it chose another scoring path" if error is None else type(error).__name__
                self._note(f"One core fewer is used, because a worker could not start ({cause}).")
                self._workers.remove(worker)
                worker.stop()
        return [worker for worker in self._workers if worker.prepared.done()]
