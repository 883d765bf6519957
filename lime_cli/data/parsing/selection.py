"""Which rows a `where` picks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.parsing.columns import Notation, read_dates, read_numbers, read_texts
from lime_cli.data.parsing.dates import date_readings
from lime_cli.data.parsing.levels import fold
from lime_cli.data.parsing.typed import Typing, shown
from lime_cli.data.sources.table import Block, Cells, Table
from lime_cli.errors import DataError, UsageError, listing
from lime_cli.rows import Bools
from lime_cli.spec.sources import QuerySource, Range


class Condition:
    """One entry of `where`. The spec's numbers have a decimal point, however the file writes its own."""

    def __init__(self, name: str, wanted: Range | list[str], typing: Typing) -> None:
        self.name, self.wanted, self.table = name, wanted, typing.table
        self.key = f"{'data' if isinstance(self.table.source, QuerySource) else 'referenceData'}.where.{name}"
        survey = typing.surveys[name]
        self.numeric = 2 * survey.counts["number"] > survey.present and not survey.zero_padded
        self.dated = 2 * (survey.counts["date"] + survey.counts["datelike"]) > survey.present
        order = survey.date_order(typing.table) if self.dated else "ymd"
        self.notation = replace(typing.notation, date_order=order)

    def holds(self, block: Block) -> Bools:
        if isinstance(self.wanted, Range):
            return self._within(block, self.wanted)
        return self._among(block.columns[self.name].distinct(), self.wanted)

    def _among(self, cells: Cells, wanted: list[str]) -> Bools:
        texts = read_texts(Cells(cells.values, np.arange(len(cells.values))))
        found = _is_in([fold(text) for text in texts], map(fold, wanted))
        if self.numeric:
            found |= _is_in(
                map(self.notation.exact_number, cells.values), map(Notation().exact_number, wanted)
            )
        if self.dated:
            found |= _is_in(map(self.notation.date, cells.values), map(self._date, wanted))
        return found[cells.codes]

    def _within(self, block: Block, limits: Range) -> Bools:
        cells = block.columns[self.name]
        values, bad = (read_dates if self.dated else read_numbers)(cells, self.notation)
        if bad.any():
            row = int(bad.argmax())
            raise DataError(
                f"{self.table.place(block.lines[row])}, column {self.name}: {shown(cells, row)} cannot be "
                "compared with the range in `where`; correct it, or list it under `missing`"
            )
        inside: Bools = pd.notna(values)
        if self.dated:
            values = np.array([_wall_clock(date) for date in values], dtype="datetime64[us]")
        if limits.min is not None:
            inside &= values >= self._limit(limits.min)
        if limits.max is not None:
            # A last day without a time of day includes that whole day.
            whole_days = self.dated and ":" not in limits.max
            inside &= (values.astype("datetime64[D]") if whole_days else values) <= self._limit(limits.max)
        return inside

    def _limit(self, text: str) -> Any:
        read: Callable[[str], Any] = self._date if self.dated else Notation().number
        if (limit := read(text)) is None:
            kind = "a date like 2024-01-31" if self.dated else "a number"
            raise UsageError(f"{self.key}: the limit {text!r} must be {kind}")
        return _wall_clock(limit) if self.dated else limit

    def _date(self, text: str) -> pd.Timestamp | None:
        dates = set(date_readings(text).values())
        if len(dates) > 1:
            raise UsageError(f"{self.key}: {text!r} is ambiguous; write it like 2024-01-31")
        return dates.pop() if dates else None


def wanted_values(table: Table) -> dict[str, Range | list[str]]:
    """The source's `where`, by the header's spelling."""
    return {table.find(name): wanted for name, wanted in table.source.where.items()}


def meets(block: Block, conditions: Sequence[Condition]) -> Bools:
    # A broken line may have been meant, so it is kept, to be reported with its cause.
    held: Bools = np.all([condition.holds(block) for condition in conditions], axis=0) | block.is_faulty
    return held


def no_row_meets(conditions: Sequence[Condition]) -> DataError:
    title = conditions[0].table.title
    names = listing(condition.name for condition in conditions)
    return DataError(f"no row of {title} meets `where`; check the values given for {names}")


def _is_in(keys: Any, wanted: Any) -> Bools:
    targets = set(wanted) - {None}
    return np.array([key in targets for key in keys], dtype=bool)


def _wall_clock(date: Any) -> np.datetime64 | None:
    return None if pd.isna(date) else date.tz_localize(None).to_datetime64()
