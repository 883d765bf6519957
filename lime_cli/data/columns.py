"""Giving cells the type that the model wants of their column."""

from __future__ import annotations

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.data.dates import date_readings
from lime_cli.data.inputs import label
from lime_cli.data.numbers import MISSING_WORDS, is_missing, plain_numbers, readings
from lime_cli.data.survey import TRUTHS, Survey
from lime_cli.data.table import Cells, objects
from lime_cli.rows import Bools, Floats

Kind = Literal["number", "level", "text", "date", "auto"]
_INTEGER = re.compile(r"\s*[+-]?[0-9]{1,300}\s*")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Need:
    """What is wanted of a column."""

    kind: Kind = "auto"
    known: tuple[Any, ...] = ()  # the levels that the model was trained on, in their own types


@dataclass(frozen=True)
class Notation:
    """How a column's values are written."""

    decimal: str = "."
    date_order: str = "ymd"
    missing: frozenset[str] = frozenset()  # the user's own spellings, in lower case

    @cached_property
    def missing_numbers(self) -> list[float]:
        return [number for text in self.missing if (number := self.number(text)) is not None]

    def says_missing(self, value: Any) -> bool:
        if isinstance(value, str):
            return value.strip().lower() in self.missing
        return bool(value != value or value in self.missing_numbers)

    def number(self, value: Any) -> float | None:
        if isinstance(value, str):
            truth = TRUTHS.get(value.strip().lower())
            return readings(value).get(self.decimal) if truth is None else float(truth)
        return float(value) if isinstance(value, int | float | np.number | np.bool_) else None

    def exact_number(self, value: Any) -> float | None:
        """As `number`, but a long code keeps every digit."""
        if isinstance(value, int | np.integer) or (isinstance(value, str) and _INTEGER.fullmatch(value)):
            return int(value)
        return self.number(value)

    def date(self, value: Any) -> pd.Timestamp | None:
        if isinstance(value, pd.Timestamp | np.datetime64):
            return pd.Timestamp(value)
        return date_readings(label(value)).get(self.date_order)


def read_numbers(cells: Cells, notation: Notation) -> tuple[Floats, Bools]:
    """The cells as numbers, and which of them are not numbers."""
    values = cells.values
    numbers = values.astype(np.float64) if values.dtype != object else _all_plain(values.tolist(), notation)
    bad = np.zeros(len(values), dtype=bool)
    if numbers is None:
        read = [np.nan if _is_gap(value, notation) else notation.number(value) for value in values]
        numbers, bad = np.array(read, dtype=np.float64), np.array([n is None for n in read], dtype=bool)
    numbers[np.isin(numbers, notation.missing_numbers)] = np.nan
    return numbers[cells.codes], bad[cells.codes]


def _all_plain(values: list[Any], notation: Notation) -> Floats | None:
    with suppress(TypeError):  # some value is not text
        return plain_numbers(["" if len(v) < 5 and is_missing(v) else v for v in values], notation.decimal)
    return None


def _is_gap(value: object, notation: Notation) -> bool:
    return notation.says_missing(value) or (isinstance(value, str) and is_missing(value))


def read_dates(cells: Cells, notation: Notation) -> tuple[NDArray[Any], Bools]:
    """The cells as Timestamps, and which of them are not dates."""
    cells = cells.distinct()
    dates = [np.nan if _is_gap(value, notation) else notation.date(value) for value in cells.values]
    bad = np.array([date is None for date in dates], dtype=bool)
    return np.where(bad, np.nan, objects(dates))[cells.codes], bad[cells.codes]


def read_texts(cells: Cells) -> NDArray[Any]:
    cells = cells.distinct()
    texts = [v if isinstance(v, str) else "" if v != v else label(v) for v in cells.values]
    return objects(texts)[cells.codes]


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

    def read(self, cells: Cells) -> NDArray[Any]:
        cells = cells.distinct()
        return objects([self._level(value) for value in cells.values])[cells.codes]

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
