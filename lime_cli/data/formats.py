"""Sources that store a type with each value: DataFrames, Parquet, SAS files and workbooks."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.table import HEAD_ROWS, Block, Cells, Table, total_fault
from lime_cli.errors import DataError, LimeError, did_you_mean, import_extra, listing
from lime_cli.spec.base import matches
from lime_cli.spec.sources import Source


@contextmanager
def _library_errors(table: Table, remedy: str) -> Iterator[None]:
    # Each library has error classes of its own for a damaged file.
    try:
        yield
    except LimeError:
        raise
    except Exception as error:
        raise DataError(f"cannot read {table.title} ({str(error)[:200]}); {remedy}") from error


def _block(frame: pd.DataFrame, names: Sequence[str], start: int) -> Block:
    lines = np.arange(start + 1, start + len(frame) + 1)
    return Block(lines, {name: Cells.of_series(frame[name]) for name in names})


class Frame(Table):
    def __init__(self, source: Source, frame: pd.DataFrame) -> None:
        super().__init__(source)
        if not isinstance(frame, pd.DataFrame):
            raise DataError(f"data must be a path or a pandas DataFrame, not {type(frame).__name__}")
        # A named index is a column that was set aside, typically the id.
        indexes = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(indexes) if indexes else frame
        self.names = [str(name) for name in frame.columns]
        self.frame = frame.set_axis(self.names, axis="columns")

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        for start in range(0, len(self.frame), self.block_rows):
            yield _block(self.frame.iloc[start : start + self.block_rows], names, start)


class Parquet(Table):
    def __init__(self, source: Source, path: Path) -> None:
        super().__init__(source)
        self.path = path
        with self._open() as file:
            self.names = list(file.schema_arrow.names)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        parquet = import_extra("pyarrow.parquet", "formats", "Reading Parquet")
        with (
            _library_errors(self, "check that it is a whole Parquet file"),
            parquet.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file,
        ):
            yield file

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        start = 0
        with self._open() as file:
            for batch in file.iter_batches(self.block_rows, columns=list(names), use_threads=False):
                # As floats, long integer codes with gaps would lose digits.
                columns = {n: batch[n].to_pandas(integer_object_nulls=n not in numeric) for n in names}
                yield _block(pd.DataFrame(columns, index=pd.RangeIndex(len(batch))), names, start)
                start += len(batch)


class SasFile(Table):
    def __init__(self, source: Source, path: Path) -> None:
        super().__init__(source)
        self.path = path
        self.names = list(self._read(metadataonly=True).columns)

    def _read(self, **options: object) -> pd.DataFrame:
        library = import_extra("pyreadstat", "formats", "Reading SAS files")
        read = library.read_sas7bdat if self.path.suffix.lower() == ".sas7bdat" else library.read_xport
        with _library_errors(self, "check that it is a whole SAS file, or set `encoding`"):
            return read(str(self.path), encoding=self.source.encoding, **options)[0]

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        # Every read passes over the rows before its offset, so fewer and larger ones are faster.
        start, size = 0, 4 * self.block_rows
        while len(
            frame := self._read(usecols=list(names) or self.names[:1], row_offset=start, row_limit=size)
        ):
            integers = [name for name in names if _holds_integers(frame[name])]
            yield _block(frame.astype(dict.fromkeys(integers, np.int64)), names, start)
            if len(frame) < size:
                return
            start += size


def _holds_integers(values: pd.Series) -> bool:
    """SAS and Excel store every number as a float."""
    return values.dtype == np.float64 and bool(((values % 1 == 0) & (values.abs() < 2**53)).all())


class Workbook(Table):
    has_types = False  # a number typed into a text cell is still a number
    usual_decimal = None

    def __init__(self, source: Source, path: Path) -> None:
        super().__init__(source)
        with _library_errors(self, "check that it is a whole workbook without a password"):
            rows = _sheet_rows(path, source.sheet, self.stamp())
        head = rows[: (source.header or 0) + HEAD_ROWS]
        header = self.take_header({n: [str(_cell(c)) for c in row] for n, row in enumerate(head, 1)})
        filled = [n for n in range(header, len(rows)) if any(str(cell).strip() for cell in rows[n])]
        self.lines = [n + 1 for n in filled]
        self.rows = [rows[n] for n in filled]

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        places = {name: self.names.index(name) for name in names}
        columns = {name: [_cell(row[place]) for row in self.rows] for name, place in places.items()}
        cells = {name: Cells.of_series(pd.Series(column, dtype=object)) for name, column in columns.items()}
        faults = total_fault([row[0] for row in self.rows], self.lines)
        yield Block(np.array(self.lines, dtype=np.int64), cells, faults)


@lru_cache(maxsize=2)  # a run asks each of its two files first for the header, then for the rows
def _sheet_rows(path: Path, sheet: str | None, stamp: object) -> list[list[object]]:
    book = import_extra("python_calamine", "formats", "Reading Excel").CalamineWorkbook.from_path(str(path))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about merged cells
        return list(_sheet(book, path.name, sheet).to_python(skip_empty_area=False, preserve_errors=True))


def _sheet(book: Any, title: str, wanted: str | None) -> Any:
    names = book.sheet_names
    if wanted:
        if found := matches(wanted, names):
            return book.get_sheet_by_name(found[0])
        hint = did_you_mean(wanted, names) or f"; it has {listing(names)}"
        raise DataError(f"{title} has no sheet {wanted}{hint}")
    sheets = [book.get_sheet_by_name(name) for name in names]
    # Beside a table, a sheet of one column holds remarks.
    used = [s for s in sheets if s.width > 1] or [s for s in sheets if s.height] or sheets[:1]
    if len(used) > 1:
        raise DataError(f"{title} has data in {listing(sheet.name for sheet in used)}; set `sheet` to one")
    return used[0]


def _cell(value: Any) -> object:
    if type(value).__name__ == "CellError":  # as a CSV export spells it: #DIV/0!
        return value.value
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
