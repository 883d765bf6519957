"""A table with the type of each wanted column settled, ready to give typed frames."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.data.inputs import label
from lime_cli.data.parsing.columns import Kind, Need, Notation, read_dates, read_numbers, read_texts
from lime_cli.data.parsing.dates import is_plain_date
from lime_cli.data.parsing.levels import Levels
from lime_cli.data.parsing.survey import Survey, decimal_mark
from lime_cli.data.sources.table import Block, Cells, Table, objects
from lime_cli.rows import Bools


def numeric_names(needs: Mapping[str, Need]) -> set[str]:
    """The columns whose spelling does not matter if every cell is a number."""
    return {name for name, need in needs.items() if need.kind in ("number", "auto") and not need.known}


class Typing:
    """How to read the wanted columns of one table. It is settled from all the blocks."""

    def __init__(
        self, table: Table, needs: Mapping[str, Need], blocks: Iterable[Block], compared: Collection[str] = ()
    ) -> None:
        self.table = table
        missing = frozenset(text.strip().lower() for text in table.source.missing)
        typed = [name for name, need in needs.items() if need.kind != "text"]
        self.surveys = {name: Survey(name, missing) for name in (*typed, *compared)}
        for block in blocks:
            for name, survey in self.surveys.items():
                survey.add(block.columns[name], block.lines)
        self.needs = {name: replace(need, kind=self._kind(name, need)) for name, need in needs.items()}
        for name in typed:
            self.needs[name] = replace(self.needs[name], zones=needs[name].zones or self.surveys[name].zones)
        self.notation = Notation(self._decimal_mark(), missing=missing)
        for survey in self.surveys.values():
            survey.settle(self.notation.decimal)
        self.whole = frozenset(name for name in self._names("number") if self.surveys[name].is_whole)
        self.dates = frozenset(name for name in self._names("level") if self.surveys[name].only("datelike"))
        self.notations = {name: self._notation(name) for name in typed}
        self.levels = {
            name: Levels(needs[name].known, self.surveys[name], self.notations[name], table.has_types)
            for name in self._names("level")
        }
        self.notes = list(self._notes(needs))

    def read(self, name: str, cells: Cells) -> tuple[NDArray[Any], Bools]:
        """A column's typed values, and which cells are not of its kind."""
        need = self.needs[name]
        values: NDArray[Any]
        if need.kind == "text":
            return read_texts(cells), np.zeros(len(cells.codes), dtype=bool)
        if need.kind == "level":
            values, bad = self.levels[name].read(cells)
        else:
            values, bad = (read_numbers if need.kind == "number" else read_dates)(cells, self.notations[name])
        if need.lenient and bad.any():
            return np.where(bad, read_texts(cells), self._as_objects(name, values)), np.zeros_like(bad)
        return values, bad

    def _as_objects(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        """Beside words, integers must stay integers by themselves: the column has no type to say so."""
        if values.dtype == object or self.surveys[name].has_decimals:
            return values.astype(object)
        return objects([int(number) if number.is_integer() else number for number in values.tolist()])

    def misconverted(self) -> set[str]:
        """Columns that began as numbers and proved to be levels, so their blocks must be read again."""
        return self.table.converted.intersection(self._names("level"))

    def remedy(self, name: str) -> str:
        """What to do about a cell that is not of its column's kind."""
        if self.needs[name].kind == "level":
            return "is a spreadsheet's error; correct the formula, or list it under `missing`"
        if self.needs[name].kind == "date":
            return "is not a date; write it like 2024-01-31, or list it under `missing`"
        survey, mark = self.surveys[name], self.notation.decimal
        if survey.marks.total() > survey.marks[mark]:
            return f"is not a number with the decimal mark {mark!r}; correct it, or list it under `missing`"
        has_many_words = survey.counts["word"] > max(survey.present / 3, 1)
        nominal = " or give the column `level: nominal`" if has_many_words else ""
        return f"is not a number; list it under `missing` if it means no value, or else correct it{nominal}"

    def _names(self, kind: Kind) -> list[str]:
        return [name for name, need in self.needs.items() if need.kind == kind]

    def _kind(self, name: str, need: Need) -> Kind:
        if need.kind != "auto":
            return need.kind
        survey = self.surveys[name]
        if need.known or self._holds_codes(survey):
            return "level"
        # A few words among numbers or dates are errors to report, not a reason to change the type.
        if 2 * survey.counts["number"] >= survey.present:
            return "number"
        return "date" if 2 * survey.counts["date"] >= survey.present else "level"

    def _holds_codes(self, survey: Survey) -> bool:
        """Whether digits are meant as text, like 00123 or a postcode stored as a string."""
        stored_as_text = self.table.has_types and survey.has_text and not survey.counts["absent"]
        return (survey.zero_padded or (stored_as_text and survey.only("number"))) and not survey.has_decimals

    def _decimal_mark(self) -> str:
        surveys = [self.surveys[name] for name in self._names("number") if not self.needs[name].lenient]
        # Other columns may hold version numbers like 1.2, so they have a say only if true numbers have none.
        if not any(survey.marks.total() for survey in surveys):
            surveys += [survey for survey in self.surveys.values() if survey.only("number")]
        return decimal_mark(self.table, surveys)

    def _notation(self, name: str) -> Notation:
        need = self.needs[name]
        known_dates = name in self.dates and any(is_plain_date(label(level)) for level in need.known[:20])
        if need.kind == "date" or known_dates or self.surveys[name].counts["date"]:
            order = self.surveys[name].date_order(self.table)
            return replace(self.notation, date_order=order, zones=need.zones)
        return self.notation

    def _notes(self, asked: Mapping[str, Need]) -> Iterator[str]:
        for name in self._names("level"):
            survey, where = self.surveys[name], f"{self.table.title}, column {name}:"
            if self.needs[name].lenient:
                continue
            if asked[name].kind == "auto" and not asked[name].known and self._holds_codes(survey):
                yield f"{where} its digits are read as codes; give it `level: interval` if they are numbers."
            if not asked[name].known and (word := survey.absent_word) and self.levels[name].type is str:
                yield f"{where} {word} is read as a level; list it under `missing` if it is not."


def frame_of(columns: Mapping[str, NDArray[Any]], length: int) -> pd.DataFrame:
    """A frame in which pandas has guessed no type."""
    series = {
        name: pd.Series(values, dtype=object, copy=False) if values.dtype == object else values
        for name, values in columns.items()
    }
    return pd.DataFrame(series, index=pd.RangeIndex(length))


def shown(cells: Cells, row: int) -> str:
    """A cell, quoted and cut short for a message."""
    text = label(cells.values[cells.codes[row]])
    return repr(text if len(text) <= 40 else text[:37] + "...")
