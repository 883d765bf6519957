"""Parquet and Feather files, which pyarrow reads."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import pandas as pd

from lime_cli.data.sources.files import File
from lime_cli.data.sources.frames import frame_block
from lime_cli.data.sources.table import Block, FileTable
from lime_cli.errors import import_extra
from lime_cli.spec.sources import Source


class _ArrowFile(FileTable):
    def __init__(self, source: Source, file: File) -> None:
        super().__init__(source, file)
        with self._open() as opened:
            self._schema = self._read_schema(opened)
        self.names = list(self._schema.names)
        # pandas stores a named index of evenly spaced numbers only as its start, stop and step.
        indexes = (self._schema.pandas_metadata or {}).get("index_columns", ())
        ranges = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in indexes
            if isinstance(index, dict) and index["name"] not in (None, *self.names)
        }
        # Another program may have changed the rows since.
        self._ranges = {name: ids for name, ids in ranges.items() if len(ids) == self._count()}
        self.names = [*self._ranges, *self.names]

    @abstractmethod
    def _read_schema(self, opened: Any) -> Any: ...

    @abstractmethod
    def _batches(self, opened: Any, names: list[str]) -> Iterator[Any]:
        """Record batches with at least these columns."""

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import_extra("pyarrow", "formats", f"Reading {self.format}")
        with self.library_errors(f"check that it is a whole {self.format} file"), self.file.open() as opened:
            yield opened

    def _count(self) -> int:
        with self._open() as opened:
            return sum(map(len, self._batches(opened, self._schema.names[:1])))

    def dtypes(self) -> dict[str, Any]:
        return {field.name: _dtype(field.type) for field in self._schema}

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        start = 0
        stored = [name for name in names if name not in self._ranges]
        with self._open() as opened:
            for batch in self._batches(opened, stored):
                # As floats, long integer codes with gaps would lose digits.
                columns = {n: batch[n].to_pandas(integer_object_nulls=n not in numeric) for n in stored}
                columns |= {n: pd.Series(ids[start : start + len(batch)]) for n, ids in self._ranges.items()}
                yield frame_block(columns, names, start, len(batch))
                start += len(batch)


class Parquet(_ArrowFile):
    format = "Parquet"

    def _read_schema(self, opened: Any) -> Any:
        return self._reader(opened).schema_arrow

    def _batches(self, opened: Any, names: list[str]) -> Iterator[Any]:
        yield from self._reader(opened).iter_batches(self.block_rows, columns=names, use_threads=False)

    def _reader(self, opened: Any) -> Any:
        from pyarrow.parquet import ParquetFile

        return ParquetFile(opened, buffer_size=2**16, pre_buffer=False)


class Feather(_ArrowFile):
    """Arrow's file format, or its stream format."""

    format = "Feather"

    def _read_schema(self, opened: Any) -> Any:
        return self._reader(opened, []).schema

    def _batches(self, opened: Any, names: list[str]) -> Iterator[Any]:
        reader = self._reader(opened, [self._schema.names.index(name) for name in names])
        is_file = hasattr(reader, "get_batch")
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            for start in range(0, len(batch), self.block_rows):
                yield batch.slice(start, self.block_rows)

    def _reader(self, opened: Any, columns: list[int]) -> Any:
        from pyarrow import ipc

        read = ipc.open_file if opened.peek(6).startswith(b"ARROW1") else ipc.open_stream
        return read(opened, options=ipc.IpcReadOptions(included_fields=columns, use_threads=False))


@cache  # a folder's files share their types
def _dtype(arrow_type: Any) -> Any:
    import pyarrow as pa

    return pa.nulls(0, arrow_type).to_pandas().dtype
