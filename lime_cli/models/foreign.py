"""Running code that is not ours: a model's library, a pickle, or the user's own Python."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from lime_cli.errors import LimeError, ModelError

_LONGEST_CAUSE = 240
# The clock time and the C++ source line with which XGBoost and CatBoost begin a message.
_NATIVE_PREFIX = re.compile(r"(\[\d\d:\d\d:\d\d\] )?\S+\.(cc|cpp|h):\d+: ")


@contextmanager
def foreign_code(failure: str) -> Iterator[None]:
    """Keep its prints and warnings off the console, and turn what it raises into a ModelError."""
    try:
        with warnings.catch_warnings(), redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    except LimeError:
        raise
    except (Exception, SystemExit) as error:
        raise ModelError(f"{failure}: {cause(error)}") from error


def cause(error: BaseException) -> str:
    """An exception in one short line."""
    line = _NATIVE_PREFIX.sub("", str(error).strip().partition("\n")[0])
    if len(line) > _LONGEST_CAUSE:
        line = line[:_LONGEST_CAUSE] + "..."
    return f"{type(error).__name__}: {line}" if line else type(error).__name__
