"""A Worker on its way to another process, and there.

A new process imports this before it can notice that its parent has gone, so it stays light.
"""

from __future__ import annotations

import ctypes
import os
import pickle
import signal
import sys
import threading
import time
from typing import TYPE_CHECKING, Any

import cloudpickle

from lime_cli.errors import LimeError, listing
from lime_cli.version import loaded_versions

if TYPE_CHECKING:
    from lime_cli.execution.tasks import Outcome, Worker

_PR_SET_PDEATHSIG = 1


class Parcel:
    """Each thread that uses it unpacks a model of its own, and checks that it gives the same results."""

    def __init__(self, pickled: bytes, expected: dict[str, str]) -> None:
        self.pickled, self.expected, self._own = pickled, expected, threading.local()

    @classmethod
    def of(cls, worker: Worker) -> Parcel:
        return cls(cloudpickle.dumps(worker), _traits(worker))

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.pickled, self.expected)

    def process(self, task: bytes | None) -> Outcome | None:
        """Without a task, it only gets ready."""
        if not hasattr(self._own, "worker"):
            self._own.worker = self._unpack()
        return self._own.worker(pickle.loads(task)) if task else None

    def _unpack(self) -> Worker:
        worker: Worker = pickle.loads(self.pickled)
        found = _traits(worker)
        if differences := [
            f"{name} is {found[name]} there and {value} here"
            for name, value in self.expected.items()
            if found.get(name, value) != value
        ]:
            raise LimeError(
                f"a worker would give other results: {listing(differences)}. Install the same on it"
            )
        return worker


def _traits(worker: Worker) -> dict[str, str]:
    return {"the scoring path": worker.explainer.scoring["path"], **loaded_versions()}


_received: list[Parcel] = []


def receive(parcel: Parcel, parent: int) -> None:
    """Set up a local process: it leaves Ctrl-C to its parent, prints nothing, and ends with the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if sys.platform == "linux":  # this works even while a model's C code keeps the thread from running
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    _received.append(parcel)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)


def process_here(task: bytes | None) -> Any:
    return _received[0].process(task)
