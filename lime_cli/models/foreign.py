"""Running code that is not ours: a model's library, a pickle, or the user's own Python."""

from __future__ import annotations

import io
import re
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path

from lime_cli.errors import LimeError, ModelError

# A global that marks the user's own modules, whose line numbers are worth showing.
USER_MODULE = "__lime_cli_user_module__"
MODEL_FAILED = "The model failed"
# What follows these words in a message is the model's own text with the customer's values left in.
_IN_FULL = " In full: "
_LONGEST_CAUSE = 240
# What statsmodels puts between its general advice and the cause.
_WRAPPED = "returned by patsy is:"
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
def foreign_code(failure: str, hint: str = "", mask: Callable[[str], str] = str) -> Iterator[None]:
    """Keep its prints and warnings off the console, and turn what it raises into a ModelError.

    `mask` takes a customer's values out of its words. They then follow in full, for `for_logs` to cut off.
    """
    try:
        with _SILENCE:
            yield
    except LimeError:
        raise
    except (Exception, SystemExit) as error:
        masked, full = cause(error, mask), cause(error)
        message = f"{failure}: {masked.rstrip('.')}. {hint}" if hint else f"{failure}: {masked}"
        raise ModelError(message if masked == full else f"{message.rstrip('.')}.{_IN_FULL}{full}") from error


def for_logs(message: str) -> str:
    return message.partition(_IN_FULL)[0]


@contextmanager
def recorded_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """The warnings that foreign code raises meanwhile, but for those that Python shows only to developers."""
    with _SILENCE, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for category in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
            warnings.simplefilter("ignore", category)
        # LightGBM makes up names for an array, and scikit-learn then misses them in every call.
        warnings.filterwarnings("ignore", "X does not have valid feature names, but LGBM")
        yield caught


def cause(error: BaseException, mask: Callable[[str], str] = str) -> str:
    """An exception in one short line, with its place if it came through the user's code."""
    # Masked first, since a value that has been cut in two would not be found.
    text = _NATIVE_PREFIX.sub("", str(error).partition("Stack trace:")[0].strip())
    text = text.rpartition(_WRAPPED)[2]
    lines = filter(None, map(str.strip, mask(text).splitlines()))
    line = " ".join(list(lines)[:3])  # the column is often named below the first line
    if len(line) > _LONGEST_CAUSE:
        line = line[:_LONGEST_CAUSE] + "..."
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {number})"
        for frame, number in traceback.walk_tb(error.__traceback__)
        if USER_MODULE in frame.f_globals
    ]
    return type(error).__name__ + (f": {line}" if line else "") + "".join(places[-1:])
