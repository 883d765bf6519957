"""Giving cells the type that the model wants of their column."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.data.inputs import label
from lime_cli.data.parsing.dates import date_readings, in_zone
from lime_cli.data.parsing.numbers import is_missing, plain_numbers, readings
from lime_cli.data.parsing.survey import TRUTHS
from lime_cli.data.sources.table import Cells, objects
from lime_cli.rows import Bools, Floats

Kind = Literal["number", "level", "text", "date", "auto"]
_INTEGER = re.compile(r"\s*[+-]?[0-9]{1,300}\s*")


@dataclass(frozen=True)
class Need:
    """What is wanted of a column."""

    kind: Kind = "auto"
    known: tuple[Any, ...] = ()  # the levels that the model was trained on, in their own types
    # The model may well ignore the column, so a cell of another kind is passed on as written, not refused.
    lenient: bool = False
    # Levels that an encoder may know this column by. Numbers that are all among them are codes.
    likely: tuple[Any, ...] = ()
    zones: tuple[tzinfo | None, ...] = ()  # the time zone of its dates, once that is known


@dataclass(frozen=True)
class Notation:
    """How a column's values are written."""

    decimal: str = "."
    date_order: str = "ymd"
    missing: frozenset[str] = frozenset()  # the user's own spellings, in lower case
    zones: tuple[tzinfo | None, ...] = ()  # the one that every date is put in, if any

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
        is_date = isinstance(value, pd.Timestamp | np.datetime64)
        date = pd.Timestamp(value) if is_date else date_readings(label(value)).get(self.date_order)
        return in_zone(date, self.zones[0]) if date is not None and self.zones else date


def read_numbers(cells: Cells, notation: Notation) -> tuple[Floats, Bools]:
    """The cells as numbers, and which of them are not numbers."""
    values = cells.values
    numbers = values.astype(np.float64) if values.dtype != object else _all_plain(values.tolist(), notation)
    bad = np.zeros(len(values), dtype=bool)
    if numbers is None:
        read = [np.nan if _is_gap(value, notation) else notation.number(value) for value in values]
        numbers = np.array(read, dtype=np.float64)
        bad = np.array([n is None for n in read], dtype=bool)
    for code in notation.missing_numbers:
        numbers[numbers == code] = np.nan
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
    if cells.values.dtype.kind == "i":  # typically ids
        return objects(list(map(str, cells.values.tolist())))[cells.codes]
    cells = cells.distinct()
    texts = [v if isinstance(v, str) else "" if v != v else label(v) for v in cells.values]
    return objects(texts)[cells.codes]
