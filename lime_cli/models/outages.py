"""Telling a model that is down from one that refuses a row, and waiting for it to come back."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from typing import TypeVar

import pandas as pd

from lime_cli.errors import LimeError, ModelError
from lime_cli.models.foreign import for_logs

T = TypeVar("T")
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 30.0  # seconds
# By name, since each HTTP and database client has classes of its own.
_NETWORK_ERROR = re.compile(r"Connect(ion)?Error|Timeout|^gaierror$")
_BUSY = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)


class OutageError(LimeError):
    """The model is down. It is no ModelError, because no row is at fault: the run stops, and can resume."""


@dataclass(eq=False)
class Availability:
    """What is known of whether a model works. It travels with the model, so a new worker knows it too."""

    retries: int = 0
    # The smallest frame that the model has scored. If it fails on that, it is down.
    scored: pd.DataFrame | None = None

    def persist(self, call: Callable[[], T], is_working: Callable[[], bool], repeats: int) -> T:
        """The result of `call`, tried again after a wait if the model is down.

        A failure is laid on the rows, as a ModelError, only if it comes `repeats` more times from a model
        that `is_working`.
        """
        outages = refusals = 0
        while True:
            try:
                return call()
            except ModelError as error:
                failure = error
            is_last = refusals == repeats + self.retries
            # A first failure is repeated at once, since it may have been the only one.
            if not _is_of_network(failure) and (not (refusals or is_last) or is_working()):
                if is_last:
                    raise failure
                refusals += 1
            elif outages == self.retries:
                raise OutageError(self._message(failure)) from failure
            else:
                time.sleep(min(_FIRST_WAIT * 2**outages, _LONGEST_WAIT))
                outages += 1

    def _message(self, failure: ModelError) -> str:
        sign = "does not answer" if _is_of_network(failure) else "now fails on a row that it scored before"
        tries = f", after {self.retries + 1} tries" if self.retries else ""
        return (
            f"The model {sign}{tries}. {for_logs(str(failure)).rstrip('.')}. When it is back, run the same "
            "command to go on. model.retries waits for it, and model.batchSize makes its calls smaller"
        )


def _is_of_network(failure: BaseException) -> bool:
    for error in _causes(failure):
        holder = getattr(error, "response", error)
        if any(_NETWORK_ERROR.search(kind.__name__) for kind in type(error).__mro__) or any(
            getattr(holder, name, None) in _BUSY for name in ("status", "status_code")
        ):
            return True
    return False


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error and those behind it, short of one that the calling program happens to be handling."""
    seen = [sys.exception()]
    while error is not None and error not in seen:
        yield error
        seen.append(error)
        error = error.__cause__ or error.__context__
