"""Running code that is not ours: a model's library, a pickle, or the user's own Python."""

from __future__ import annotations

import io
import re
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path

from lime_cli.errors import LimeError, ModelError

# A global that marks the user's own modules, whose line numbers are worth showing.
USER_MODULE = "__lime_cli_user_module__"
# What follows these words in a message is the model's own text, which may quote a customer's values.
MODEL_FAILED = "The model failed"
_LONGEST_CAUSE = 240
# The clock time and the C++ source line with which XGBoost and CatBoost begin a message.
_NATIVE_PREFIX = re.compile(r"^(\[\d\d:\d\d:\d\d\] )?\S+\.(cc|cpp|h):\d+: ")


class _Silence:
    """Standard output and warnings belong to the process, so the last thread to leave restores them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._undo.enter_context(warnings.catch_warnings(action="ignore"))
                self._undo.enter_context(redirect_stdout(io.StringIO()))
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._undo.close()


_SILENCE = _Silence()


@contextmanager
def foreign_code(failure: str, hint: str = "") -> Iterator[None]:
    """Keep its prints and warnings off the console, and turn what it raises into a ModelError."""
    try:
        with _SILENCE:
            yield
    except LimeError:
        raise
    except (Exception, SystemExit) as error:
        message = f"{failure}: {cause(error)}"
        raise ModelError(f"{message.rstrip('.')}. {hint}" if hint else message) from error


def cause(error: BaseException) -> str:
    """An exception in one short line, with its place if it came through the user's code."""
    # The second line often names the column.
    lines = str(error).partition("Stack trace:")[0].strip().splitlines()[:2]
    line = _NATIVE_PREFIX.sub("", " ".join(map(str.strip, lines)).strip())
    if len(line) > _LONGEST_CAUSE:
        line = line[:_LONGEST_CAUSE] + "..."
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {number})"
        for frame, number in traceback.walk_tb(error.__traceback__)
        if USER_MODULE in frame.f_globals
    ]
    return type(error).__name__ + (f": {line}" if line else "") + "".join(places[-1:])
