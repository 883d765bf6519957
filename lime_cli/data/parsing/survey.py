"""What a whole column holds, gathered block by block, so that no type depends on where a block ends."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lime_cli.data.parsing.dates import ORDERS, date_readings
from lime_cli.data.parsing.numbers import is_missing, plain_numbers, readings
from lime_cli.data.sources.table import Cells, Table
from lime_cli.errors import DataError
from lime_cli.rows import Floats, Ints

TRUTHS = {"true": True, "false": False}
_ZERO_PADDED = re.compile(r"\0 *0\d+ *(?=\0)")
_TWO_WAYS = re.compile(r"\0 *([+-]?[1-9]\d{0,2}[.,]\d{3}) *(?=\0)")
_STRAY_RATIO = 5  # a decimal mark this much rarer than the other is a slip, not a second convention


class Example(NamedTuple):
    line: int
    column: str
    text: str


@dataclass
class Survey:
    """The evidence in one column."""

    name: str
    missing: Collection[str]  # the user's own spellings, in lower case
    # Cells by kind: number, truth, date (a real one), datelike (text), word, blank, absent (NA and its like).
    counts: Counter[str] = field(default_factory=Counter)
    absent_word: str = ""  # such as NA, which a program would have read as missing
    has_text: bool = False  # some number was stored as text
    has_fractions: bool = False  # some number is not whole
    has_decimals: bool = False  # some number is not written as an integer
    zero_padded: bool = False
    marks: Counter[str] = field(default_factory=Counter)  # numbers that only one decimal mark can read
    two_ways: dict[str, Example] = field(default_factory=dict)  # a number like 1.234, by its separator
    orders: set[str] = field(default_factory=lambda: set(ORDERS))  # those that can read every date
    _zones: dict[str, tzinfo | None] = field(default_factory=dict)
    two_dates: dict[frozenset[str], Example] = field(
        default_factory=dict
    )  # a date on which two orders differ

    def add(self, cells: Cells, lines: Ints) -> None:
        if cells.values.dtype != object:
            self._add_native(cells)
            return
        counts = np.bincount(cells.codes, minlength=len(cells.values))
        first = np.empty(len(counts), dtype=np.int64)
        first[cells.codes[::-1]] = lines[::-1]
        if not self._add_plain(cells.values.tolist(), counts, first):
            for value, count, line in zip(cells.values, counts.tolist(), first.tolist(), strict=True):
                self.counts[self._classify(value, line)] += count

    def settle(self, decimal: str) -> None:
        """Count numbers like 1.234 as fractions, if that is what the file's decimal mark makes them."""
        self.has_fractions |= decimal in self.two_ways
        self.has_decimals |= decimal in self.two_ways

    def only(self, *kinds: str) -> bool:
        """Whether the column has values, and all are of these kinds."""
        return 0 < sum(self.counts[kind] for kind in kinds) == self.present

    @property
    def present(self) -> int:
        return self.counts.total() - self.counts["blank"] - self.counts["absent"]

    @property
    def is_whole(self) -> bool:
        """Whether every cell is written as an integer."""
        return 0 < self.counts["number"] == self.counts.total() and not self.has_decimals

    @property
    def zones(self) -> tuple[tzinfo | None, ...]:
        """The one time zone of the column's dates, if it has dates. Mixed offsets need UTC, as in pandas."""
        return (UTC,) if len(self._zones) > 1 else tuple(self._zones.values())

    def date_order(self, table: Table) -> str:
        """The one way to read this column's dates."""
        if table.source.date_order:
            return table.source.date_order
        orders = self.orders or set(ORDERS)
        doubts = [example for pair, example in self.two_dates.items() if pair <= orders]
        if doubts or not self.orders:
            line, column, text = min(doubts or self.two_dates.values())
            raise DataError(
                f"{table.place(line)}, column {column}: the order of day and month in {text!r} is not clear "
                "from the file; set `dateOrder` to dmy, mdy or ymd"
            )
        return min(orders)

    def _add_native(self, cells: Cells) -> None:
        gaps = np.isin(cells.values, [n for text in self.missing for n in readings(text).values()])
        self._add_numbers(np.where(gaps, np.nan, cells.values), np.ones(len(gaps), dtype=np.int8))
        self.has_decimals |= cells.values.dtype.kind == "f"
        if cells.decimal and cells.values.dtype.kind == "f":
            self.marks[cells.decimal] += int(np.sum(cells.values > np.floor(cells.values)))

    def _add_numbers(self, numbers: Floats, counts: Ints) -> None:
        blank = np.isnan(numbers)
        self.counts.update(number=int(counts[~blank].sum()), blank=int(counts[blank].sum()))
        self.has_decimals |= bool(np.any(np.abs(numbers) > 2**53))  # too large to hand over as integers
        self.has_fractions |= bool(np.any((numbers != np.round(numbers)) & ~blank))

    def _add_plain(self, texts: list[Any], counts: Ints, lines: Ints) -> bool:
        """The work of `_classify` at once, for a block of simply written numbers."""
        if set(map(type, texts)) != {str}:
            return False
        gaps = [len(text) < 5 and is_missing(text) for text in texts]
        texts = ["" if gap else text for text, gap in zip(texts, gaps, strict=True)]
        joined = "\0".join(["", *texts, ""])
        mark = "," if "," in joined else "."
        if (numbers := plain_numbers(texts, mark)) is None or any(m in joined for m in self.missing):
            return False
        certain = joined.count(mark) - len(_TWO_WAYS.findall(joined))
        self.marks[mark] += certain
        has_decimals = certain > 0 or "e" in joined.lower()
        self._add_numbers(numbers if has_decimals else np.trunc(numbers), counts)
        self.has_decimals |= has_decimals
        self.has_text = True
        self.zero_padded |= bool(_ZERO_PADDED.search(joined))
        if match := _TWO_WAYS.search(joined):
            line = int(lines[joined.count("\0", 0, match.start())])
            self.two_ways.setdefault(mark, Example(line, self.name, match[1]))
        return True

    def _classify(self, value: object, line: int) -> str:
        if isinstance(value, str):
            return self._classify_text(value.strip(), line)
        if isinstance(value, bool):
            return "truth"
        if isinstance(value, pd.Timestamp):
            self._zones[str(value.tzinfo)] = value.tzinfo
            return "date"
        if value != value:
            return "blank"
        if isinstance(value, float):
            self.has_decimals = True
            self.has_fractions |= not value.is_integer()
        return "number"

    def _classify_text(self, text: str, line: int) -> str:
        if text in ("", ".") or text.lower() in self.missing:
            return "blank"
        if is_missing(text):
            if text not in ("none", "NONE"):  # pandas, too, reads these as levels
                self.absent_word = text
            return "absent"
        if text.lower() in TRUTHS:
            return "truth"
        if numbers := readings(text):
            self._note_number(numbers, Example(line, self.name, text))
            return "number"
        if dates := date_readings(text):
            self._note_date(dates, Example(line, self.name, text))
            return "datelike"
        return "word"

    def _note_number(self, numbers: dict[str, float], example: Example) -> None:
        text = example.text
        self.has_text = True
        self.zero_padded |= text.isdigit() and text != "0" and text.startswith("0")
        if len(set(numbers.values())) > 1:
            self.two_ways.setdefault("." if "." in text else ",", example)
            return
        if len(numbers) == 1:
            self.marks.update(numbers.keys())
        fraction = not any(number.is_integer() for number in numbers.values())
        self.has_fractions |= fraction
        self.has_decimals |= fraction or any(mark in text for mark in numbers)

    def _note_date(self, dates: dict[str, pd.Timestamp], example: Example) -> None:
        self.orders &= dates.keys()
        zone = next(iter(dates.values())).tzinfo
        self._zones[str(zone)] = zone
        for one, other in (("dmy", "mdy"), ("dmy", "ymd"), ("mdy", "ymd")):
            if dates.get(one) != dates.get(other):
                self.two_dates.setdefault(frozenset((one, other)), example)


def decimal_mark(table: Table, surveys: Collection[Survey]) -> str:
    """The file's decimal mark, from its numeric columns."""
    if table.source.decimal:
        return table.source.decimal
    marks = sum((survey.marks for survey in surveys), Counter[str]())
    found = next((mark for mark, other in (".,", ",.") if marks[mark] > _STRAY_RATIO * marks[other]), None)
    if found and (marks[found] > 1 or table.usual_decimal in (found, None)):
        return found
    if marks and not found:
        point, comma = (next(survey.name for survey in surveys if survey.marks[mark]) for mark in ".,")
        raise DataError(
            f"{table.title} has decimal points in column {point} and decimal commas in column {comma}; "
            'use one kind, or set `decimal` to "." or ","'
        )
    doubts = [  # a single cell with the other mark may be a slip, and must not turn 1.234 into 1234
        example
        for survey in surveys
        for separator, example in survey.two_ways.items()
        if separator != (found or table.usual_decimal)
    ]
    if doubts:
        line, column, text = min(doubts)
        raise DataError(
            f"{table.place(line)}, column {column}: {text!r} may have decimals or thousands, and the rest "
            'of the file does not tell; set `decimal` to "." or ","'
        )
    return found or "."
