"""Writing tables piece by piece, in bounded memory."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from lime_cli.output import cells
from lime_cli.output.folder import sha256

_ENCODERS = {"csv": cells.csv_rows, "parquet": cells.arrow_rows}
_ROW_GROUP_BYTES = 8_000_000


@dataclass(frozen=True)
class Encoded:
    """Some rows of a table, ready to be appended to its file in each format."""

    rows: int
    columns: dict[str, str]
    content: dict[str, bytes]

    @classmethod
    def of(cls, frame: pd.DataFrame, formats: Collection[str]) -> Encoded:
        return cls(len(frame), cells.columns_of(frame), {name: _ENCODERS[name](frame) for name in formats})


class _Csv:
    def __init__(self, path: Path, columns: cells.Columns) -> None:
        self.path, self._file, self._hash = path, path.open("wb"), hashlib.sha256()
        self.append(cells.csv_header(columns))

    def append(self, content: bytes) -> None:
        self._file.write(content)
        self._hash.update(content)

    def close(self) -> None:
        self._file.close()

    def sha256(self) -> str:
        return self._hash.hexdigest()


class _Parquet:
    def __init__(self, path: Path, columns: cells.Columns) -> None:
        self.path, self._schema = path, cells.arrow_schema(columns)
        texts = [name for name, kind in columns.items() if kind == "text"]
        self._writer = cells.parquet().ParquetWriter(path, self._schema, use_dictionary=texts)
        self._waiting: list[bytes] = []

    def append(self, content: bytes) -> None:
        self._waiting.append(content)
        if sum(map(len, self._waiting)) > _ROW_GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        import pyarrow as pa

        batches = [pa.ipc.read_record_batch(content, self._schema) for content in self._waiting]
        self._waiting.clear()
        self._writer.write_table(pa.Table.from_batches(batches, self._schema))

    def close(self) -> None:
        with self._writer:
            if self._waiting:
                self._flush()

    def sha256(self) -> str:
        return sha256(self.path)


class TableFiles(ExitStack):
    """The files of a run's tables. They are complete once this is closed."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._files: dict[str, _Csv | _Parquet] = {}
        self._empty: dict[str, Encoded] = {}
        self.tables: dict[str, dict[str, Any]] = {}

    def append(self, tables: Mapping[str, Encoded]) -> None:
        for name, piece in tables.items():
            if piece.rows:
                self._write(name, piece)
            else:  # it may lack the columns that only rows bring
                self._empty[name] = piece

    def finish(self) -> dict[str, str]:
        """The hash of each file."""
        for name, piece in self._empty.items():
            if name not in self.tables:
                self._write(name, piece)
        self.close()
        return {name: file.sha256() for name, file in self._files.items()}

    def _write(self, name: str, piece: Encoded) -> None:
        files = [f"{name}.{suffix}" for suffix in piece.content]
        entry = self.tables.setdefault(name, {"rows": 0, "columns": piece.columns, "files": files})
        entry["rows"] += piece.rows
        for file, (suffix, content) in zip(files, piece.content.items(), strict=True):
            if file not in self._files:
                self._files[file] = (_Csv if suffix == "csv" else _Parquet)(
                    self._folder / file, piece.columns
                )
                self.callback(self._files[file].close)
            self._files[file].append(content)
