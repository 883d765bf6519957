"""Sources that store a type with each value: DataFrames and Parquet files."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.sources.table import Block, Cells, Table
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


def frame_block(frame: pd.DataFrame, names: Sequence[str], start: int) -> Block:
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
            yield frame_block(self.frame.iloc[start : start + self.block_rows], names, start)


class Parquet(Table):
    def __init__(self, source: Source, path: Path) -> None:
        super().__init__(source)
        self.path = path
        with self._open() as file:
            stored = list(file.schema_arrow.names)
            self._ranges = {name: ids for name, ids in _range_indexes(file) if name not in stored}
        self.names = [*self._ranges, *stored]

    @contextmanager
    def _open(self) -> Iterator[Any]:
        parquet = import_extra("pyarrow.parquet", "formats", "Reading Parquet")
        with (
            library_errors(self, "check that it is a whole Parquet file"),
            parquet.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file,
        ):
            yield file

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        start, stored = 0, [name for name in names if name not in self._ranges]
        with self._open() as file:
            for batch in file.iter_batches(self.block_rows, columns=stored, use_threads=False):
                # As floats, long integer codes with gaps would lose digits.
                columns = {n: batch[n].to_pandas(integer_object_nulls=n not in numeric) for n in stored}
                columns |= {name: ids[start : start + len(batch)] for name, ids in self._ranges.items()}
                yield frame_block(pd.DataFrame(columns, index=pd.RangeIndex(len(batch))), names, start)
                start += len(batch)


def _range_indexes(file: Any) -> Iterator[tuple[str, range]]:
    """pandas stores a named index of evenly spaced numbers only as its start, stop and step."""
    for index in (file.schema_arrow.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] is not None:
            ids = range(index["start"], index["stop"], index["step"])
            if len(ids) == file.metadata.num_rows:  # or else another program has since changed the rows
                yield str(index["name"]), ids
