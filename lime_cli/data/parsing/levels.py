"""Matching cells to the levels that a model or the reference data knows."""

from __future__ import annotations

import re
import unicodedata
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.inputs import label
from lime_cli.data.parsing.columns import Notation
from lime_cli.data.parsing.dates import date_readings
from lime_cli.data.parsing.numbers import MISSING_WORDS, is_missing
from lime_cli.data.parsing.survey import TRUTHS, Survey
from lime_cli.data.sources.table import Cells, objects
from lime_cli.rows import Bools, Objects

_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_SPREADSHEET_ERRORS = frozenset(
    {"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!"}
)


def fold(value: object) -> str:
    """A value's spelling without letter case and padding."""
    return " ".join(unicodedata.normalize("NFKC", label(value)).split()).casefold()


class Levels:
    """Turns cells into the known levels, and other cells into levels of the same type."""

    def __init__(self, known: tuple[Any, ...], survey: Survey, notation: Notation, as_stored: bool) -> None:
        self.known = [level for level in known if not pd.isna(level)]
        self.notation = notation
        self.as_stored = as_stored
        self.exact = {level: level for level in self.known}
        self.type = _common_type(self.known) if self.known else _surveyed_type(survey, as_stored)

    def read(self, cells: Cells) -> tuple[Objects, Bools]:
        """The cells as levels, and which of them are a spreadsheet's errors."""
        cells = cells.distinct()
        levels = objects([self._level(value) for value in cells.values])
        bad = np.array([level in _SPREADSHEET_ERRORS and level not in self.exact for level in levels], bool)
        return levels[cells.codes], bad[cells.codes]

    def _level(self, value: Any) -> object:
        if self.notation.says_missing(value):
            return np.nan
        if value in self.exact:
            return self.exact[value]
        if self.known and (level := self._respelled(value)) is not None:
            return level
        if isinstance(value, str):
            word = value.strip().lower()
            if word in ("", ".") or (word in MISSING_WORDS and self.known):
                return np.nan
            if self.type is not str and is_missing(word):
                return np.nan
        return self._new_level(value)

    def _respelled(self, value: Any) -> object:
        if isinstance(value, str) and value.strip() in self.exact:
            return self.exact[value.strip()]
        found = self._by_spelling.get(fold(value))
        if found is None and self._by_number:
            found = self._by_number.get(self.notation.exact_number(value))
        if found is None and self._by_date:
            found = self._by_date.get(self.notation.date(value))
        return found

    def _new_level(self, value: Any) -> object:
        if self.type in (int, float) and (number := self.notation.exact_number(value)) is not None:
            return self.type(number) if number % 1 == 0 else number
        if self.type is bool and fold(value) in TRUTHS:
            return TRUTHS[fold(value)]
        if self._wants_dates and (date := self.notation.date(value)) is not None:
            return date if self.type is pd.Timestamp else label(date)
        return value if self.as_stored and isinstance(value, str) else label(value).strip()

    @cached_property
    def _wants_dates(self) -> bool:
        iso = bool(self.known) and all(_ISO_DAY.fullmatch(str(level)) for level in self.known)
        return iso or self.type is pd.Timestamp

    @cached_property
    def _by_spelling(self) -> dict[Any, Any]:
        return self._index([fold(level) for level in self.known])

    @cached_property
    def _by_number(self) -> dict[Any, Any]:
        return self._index([Notation().exact_number(level) for level in self.known])

    @cached_property
    def _by_date(self) -> dict[Any, Any]:
        meanings = [set(date_readings(str(level)).values()) for level in self.known]
        return self._index([dates.pop() if len(dates) == 1 else None for dates in meanings])

    def _index(self, keys: list[Any]) -> dict[Any, Any]:
        """Each key's level, or None where two levels share the key."""
        index: dict[Any, Any] = {}
        for key, level in zip(keys, self.known, strict=True):
            if key is not None:
                index[key] = None if key in index else level
        return index


def _common_type(levels: list[Any]) -> type:
    inferred = pd.api.types.infer_dtype(levels)
    types = {"integer": int, "floating": float, "mixed-integer-float": float, "boolean": bool}
    return pd.Timestamp if inferred.startswith("date") else types.get(inferred, str)


def _surveyed_type(survey: Survey, as_stored: bool) -> type:
    if survey.only("number") and not survey.zero_padded and not (as_stored and survey.has_text):
        return float if survey.has_fractions else int
    if survey.only("truth"):
        return bool
    return pd.Timestamp if survey.counts["date"] and survey.only("date", "datelike") else str
