"""Rows that are held as DataFrames: a caller's own, or those kept from one pass over a slow source."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.sources.table import Block, Cells, Table, objects, plain
from lime_cli.errors import DataError
from lime_cli.spec.sources import Source

Columns = Mapping[str, pd.Series]


class Frame(Table):
    def __init__(self, source: Source, frame: pd.DataFrame) -> None:
        super().__init__(source, source.title)
        if not isinstance(frame, pd.DataFrame):
            raise DataError(f"data must be a path or a pandas DataFrame, not {type(frame).__name__}")
        # A named index is a column that was set aside, typically the id.
        indexes = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(indexes) if indexes else frame
        self.names = list(map(str, frame.columns.tolist()))
        self.frame = frame.set_axis(pd.Index(self.names, dtype=object), axis="columns")  # quick to look up

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        total = len(self.frame)
        for start in range(0, total, self.block_rows):
            rows = self.frame.iloc[start : start + self.block_rows] if total > self.block_rows else self.frame
            yield frame_block(rows, names, start, len(rows))

    def dtypes(self) -> dict[str, Any]:
        return dict(self.frame.dtypes.items())

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name, values in self.frame.items():
            digest.update(repr((name, str(values.dtype))).encode())
            digest.update(value_hashes(values).tobytes())
        return digest.hexdigest()


class OneRow(Table):
    """A mapping from names to values, as a service gets it."""

    def __init__(self, source: Source, row: Mapping[Any, Any]) -> None:
        super().__init__(source, source.title)
        self._values = {str(name): value for name, value in row.items()}
        self.names = list(self._values)

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        if nested := [name for name in names if pd.api.types.is_list_like(self._values[name])]:
            raise DataError(f"column {nested[0]} holds lists or records; give one value in each cell")
        first = np.zeros(1, np.int32)
        yield Block(np.array([1]), {n: Cells(objects([plain(self._values[n])]), first) for n in names})

    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self._values).encode()).hexdigest()


def frame_block(columns: Columns, names: Sequence[str], start: int, length: int) -> Block:
    lines = np.arange(start + 1, start + length + 1)
    return Block(lines, {name: Cells.of_series(columns[name], name) for name in names})


def value_hashes(values: pd.Series) -> Any:
    hashable = values.map(repr) if values.dtype == object else values
    return pd.util.hash_pandas_object(hashable, index=False).to_numpy()


def series_of(values: Sequence[Any]) -> pd.Series:
    """Python values as a column of the type that they share, with None for a gap."""
    kinds = set(map(type, values))
    present = kinds - {NoneType}
    with suppress(OverflowError, TypeError, ValueError):  # no array type holds them
        if float in present and present <= {int, float}:
            return pd.Series(np.array(values, dtype=np.float64))
        if present == {int}:
            return pd.Series(pd.array(values, "Int64") if NoneType in kinds else np.array(values, np.int64))
        if present == {str}:  # each spelling is kept, and later read, only once
            codes, texts = pd.factorize(objects(values))
            return pd.Series(pd.Categorical.from_codes(codes, pd.Index(texts, dtype=object)))
        if present == {datetime}:
            if next(filter(None, values)).tzinfo is None:
                return pd.Series(np.array(values, "datetime64[us]"))
            return pd.Series(values, dtype="datetime64[us, UTC]").dt.as_unit("us")
        if present == {Decimal} and not all(float(value).is_integer() for value in filter(None, values)):
            return pd.Series(np.array(values, dtype=np.float64))
    if present - {str, bool, int, float, date, bytes, list, dict, pd.Timestamp}:
        return series_of([None if value is None else plain(value) for value in values])
    return pd.Series(objects(values), dtype=object)


def cells_of(
    columns: Columns, names: Iterable[str], numeric: Collection[str], length: int
) -> dict[str, Cells]:
    """The cells of columns that `series_of` made. One that is not there is blank."""
    cells = {}
    for name in names:
        column = columns[name] if name in columns else pd.Series([None] * length, dtype=object)
        if name in numeric and isinstance(column.dtype, pd.Int64Dtype):
            column = column.astype(np.float64)
        cells[name] = Cells.of_series(column, name)
    return cells
