"""The program of a worker process. It answers each pickled message on its standard input, in order.

The first message is the work, and the others are chunks. It ends the moment that its parent does.
"""

from __future__ import annotations

import ctypes
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import IO, Any, NoReturn

_PR_SET_PDEATHSIG = 1


def send(stream: IO[bytes], message: bytes) -> None:
    pickle.dump(message, stream)
    stream.flush()


def serve() -> NoReturn:
    if sys.platform == "linux":  # this works even while a model's C code keeps `_listen` from running
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1):  # a model's own prints must not land among the replies
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    sender, works = ThreadPoolExecutor(1), []

    def start(work: Any) -> object:
        works.append(work)
        return work.prepare()

    while True:
        sender.submit(send, replies, _answer(works[0] if works else start, inbox.get()))


def _listen(requests: IO[bytes], inbox: SimpleQueue[bytes]) -> None:
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def _answer(function: Callable[[Any], object], message: bytes) -> bytes:
    try:
        return pickle.dumps(function(pickle.loads(message)))
    except Exception as error:
        error.add_note(f"In a worker:\n{traceback.format_exc()}")
        return pickle.dumps(error)
