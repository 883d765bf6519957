"""The errors that users can act on. Each knows its exit code and survives pickling."""

from __future__ import annotations

import difflib
import importlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import ModuleType

GATE_FAILED = 1
INTERNAL_FAULT = 4


class LimeError(Exception):
    """Something the user can put right. The message gives the cause and the remedy."""

    exit_code = 3


class DataError(LimeError):
    """The queries or the reference data cannot be used."""


class ModelError(LimeError):
    """The model cannot be loaded, or fails on the rows it is given."""


class OutputError(LimeError):
    """The results cannot be written or read back."""


class UsageError(LimeError):
    """The command line or the spec asks for something that cannot be done."""

    exit_code = 2


class NothingExplained(LimeError):
    """Every row that was tried is rejected. It takes what was tried, and the first cause."""

    def __str__(self) -> str:
        return "nothing can be explained: {}. The first: {}".format(*self.args)


@dataclass(frozen=True)
class Problem:
    """One fault in a spec or a SAS program, with the place where it stands."""

    message: str
    source: str = ""
    line: int | None = None

    def __str__(self) -> str:
        place = self.source if self.line is None else f"{self.source}:{self.line}"
        return f"{place}: {self.message}" if place else self.message


class SpecError(UsageError):
    """Every problem found in a spec."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(tuple(problems))
        self.problems = tuple(problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say how to install the extra that holds it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LimeError(
            f"{purpose} needs the '{extra}' extra. In the lime-cli checkout, run: pip install '.[{extra}]'"
        ) from error


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A clause that proposes the closest known name, or nothing if none is close."""
    spellings = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold()[:200], spellings, n=1)
    return f"; did you mean {spellings[close[0]]}?" if close else ""


def listing(names: Iterable[object], most: int = 12, separator: str = ", ") -> str:
    """Names joined for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return separator.join(texts[:most]) + rest
