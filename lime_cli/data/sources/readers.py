"""Opening a source of data in whichever format it has."""

from __future__ import annotations

import hashlib
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from lime_cli.data.sources.delimited import Delimited
from lime_cli.data.sources.formats import Frame, Parquet
from lime_cli.data.sources.sas_files import SasFile
from lime_cli.data.sources.table import Table
from lime_cli.data.sources.workbooks import Workbook
from lime_cli.errors import DataError
from lime_cli.spec.base import InMemory
from lime_cli.spec.sources import Source

_FORMATS: dict[str, type[Parquet | SasFile | Workbook | Delimited]] = {
    **dict.fromkeys((".parquet", ".pq"), Parquet),
    **dict.fromkeys((".sas7bdat", ".xpt", ".xport"), SasFile),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), Workbook),
}


@contextmanager
def reading(source: Source) -> Iterator[None]:
    """Report a file that cannot be read, or whose compression is damaged, as a DataError."""
    try:
        yield
    except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise DataError(f"cannot read {source.path}: {getattr(error, 'strerror', None) or error}") from error


def open_table(source: Source) -> Table:
    if isinstance(source.path, InMemory):
        return Frame(source, source.path.value)
    path = _regular_file(source.path)
    if path.suffix.lower() in (".pkl", ".pickle", ".joblib"):
        raise DataError(f"{path.name} is a pickle, which is not read as data; give a CSV or Parquet file")
    return _FORMATS.get(path.suffix.lower(), Delimited)(source, path)


def _regular_file(path: Path) -> Path:
    if not path.exists():
        raise DataError(f"the data file {path} does not exist; correct the path")
    if not path.is_file():
        raise DataError(f"{path} is a folder or a pipe; name a data file")
    return path


def fingerprint(source: Source) -> str:
    """The SHA-256 of the file, or of a DataFrame's names, types and values."""
    if isinstance(source.path, InMemory):
        return _frame_fingerprint(Frame(source, source.path.value).frame)
    with reading(source), _regular_file(source.path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _frame_fingerprint(frame: pd.DataFrame) -> str:
    digest = hashlib.sha256()
    for name, values in frame.items():
        digest.update(repr((name, str(values.dtype))).encode())
        hashable = values.map(repr) if values.dtype == object else values
        digest.update(pd.util.hash_pandas_object(hashable, index=False).to_numpy().tobytes())
    return digest.hexdigest()
