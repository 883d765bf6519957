"""The same tasks on a Dask cluster. Everything travels in messages, so no file system is shared."""

from __future__ import annotations

import logging
import pickle
import time
import warnings
from concurrent.futures import Future

from lime_cli.errors import LimeError, import_extra
from lime_cli.execution.parcel import Parcel
from lime_cli.execution.tasks import Outcome, Task, Worker
from lime_cli.models.foreign import cause

_WITHOUT_WORKERS = 120  # seconds
_TASKS_A_THREAD = 4
_REMEDY = "Run the same command to go on"


class Cluster:
    def __init__(self, worker: Worker, address: str) -> None:
        self._dask = import_extra("distributed", "cluster", "--scheduler")
        self._address = address
        self._checked = self._had_workers = time.monotonic()
        self._threads = self.processes = 0
        try:
            self._packed = Parcel.of(worker)
        except Exception as error:
            raise LimeError(
                f"the model cannot be pickled for a cluster ({cause(error)}); use a file"
            ) from error

    def __enter__(self) -> Cluster:
        try:
            with warnings.catch_warnings(action="ignore"):  # about versions, which each worker checks itself
                self._client = self._dask.Client(self._address, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            message = f"cannot reach a Dask scheduler at {self._address} ({cause(error)}); check the address"
            raise LimeError(message) from error
        # As the result of a task, the parcel goes once to each worker, survives the loss of them all,
        # and is forgotten when this process ends, however it ends.
        with warnings.catch_warnings(action="ignore"):  # about its size
            self._parcel = self._client.submit(
                Parcel, self._packed.pickled, self._packed.expected, pure=False
            )
        self._executor = self._client.get_executor(pure=False)
        self._count_workers()
        return self

    def __exit__(self, *_: object) -> None:
        # A client that is closed while it looks for a lost scheduler logs a traceback.
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        try:
            self._client.close()
        finally:
            log.disabled = was_disabled

    @property
    def window(self) -> int:
        return _TASKS_A_THREAD * (1 + self._threads)

    def submit(self, place: int, task: Task) -> Future[Outcome]:
        if time.monotonic() - self._checked > 1:
            self.check()
        try:
            future: Future[Outcome] = self._executor.submit(Parcel.process, self._parcel, pickle.dumps(task))
        except Exception as error:
            raise self._lost() from error
        return future

    def recover(self, task: Task, error: BaseException) -> Future[Outcome]:
        """Dask has already tried the tasks of a dead worker again, so what comes here is final."""
        if isinstance(error, LimeError):
            raise error
        if isinstance(error, self._dask.KilledWorker):
            raise LimeError(
                f"workers keep dying: memory has run out, or the model crashes. {_REMEDY}"
            ) from error
        self.check()
        raise LimeError(
            f"the cluster failed ({cause(error)}). Its scheduler and workers need the same packages as "
            f"this machine. {_REMEDY}"
        ) from error

    def check(self) -> None:
        self._count_workers()
        if self._checked - self._had_workers > _WITHOUT_WORKERS:
            raise LimeError(
                f"the cluster has had no worker for {_WITHOUT_WORKERS} seconds; start one. {_REMEDY}"
            )

    def _count_workers(self) -> None:
        if self._client.status != "running":
            raise self._lost()
        try:
            threads = self._client.nthreads()
        except (OSError, RuntimeError) as error:
            raise self._lost() from error
        self._checked, self._threads = time.monotonic(), sum(threads.values())
        self.processes = max(self.processes, len(threads))
        if threads:
            self._had_workers = self._checked

    def _lost(self) -> LimeError:
        return LimeError(f"lost the Dask scheduler at {self._address}. {_REMEDY}")
