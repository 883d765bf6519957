"""Sources that store a type with each value: DataFrames, Parquet and SAS files."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.table import Block, Cells, Table
from lime_cli.errors import DataError, LimeError, import_extra
from lime_cli.spec.sources import Source


@contextmanager
def library_errors(table: Table, remedy: str) -> Iterator[None]:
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
            library_errors(self, "check that it is a whole Parquet file"),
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
        with library_errors(self, "check that it is a whole SAS file, or set `encoding`"):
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
    """SAS stores every number as a float."""
    return values.dtype == np.float64 and bool(((values % 1 == 0) & (values.abs() < 2**53)).all())
