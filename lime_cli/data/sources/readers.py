"""Opening a source of data, whatever it is."""

from __future__ import annotations

import lzma
import weakref
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from lime_cli.data.sources.database import QueryResult
from lime_cli.data.sources.files import File, StandardInput
from lime_cli.data.sources.folders import Folder
from lime_cli.data.sources.formats import format_of
from lime_cli.data.sources.frames import Frame, OneRow
from lime_cli.data.sources.spool import Spool
from lime_cli.data.sources.table import Table
from lime_cli.errors import DataError
from lime_cli.spec.base import STANDARD_INPUT, InMemory
from lime_cli.spec.sources import Source

_OPEN_TABLES: dict[int, Table] = {}  # by the id of a source that is still alive


@contextmanager
def reading(source: Source) -> Iterator[None]:
    """Report a file that cannot be read, or whose compression is damaged, as a DataError."""
    try:
        yield
    except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        name = getattr(error, "filename", None) or source.path
        raise DataError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from error


def open_table(source: Source) -> Table:
    """A source is opened once, so that its hash, its header and its rows are those of the same data."""
    if isinstance(source.path, InMemory):
        rows = source.path.value
        return OneRow(source, rows) if isinstance(rows, Mapping) else Frame(source, rows)
    if id(source) not in _OPEN_TABLES:
        _OPEN_TABLES[id(source)] = _open(source.model_copy())  # the table must not keep `source` alive
        weakref.finalize(source, _OPEN_TABLES.pop, id(source))
    return _OPEN_TABLES[id(source)]


def _open(source: Source) -> Table:
    if source.connection:
        return QueryResult(source, source.connection)
    path = source.path
    assert isinstance(path, Path)
    if path == STANDARD_INPUT:
        file: File = StandardInput(path, source.title)
    elif path.is_file():
        file = File(path, source.title, Spool())
    elif path.is_dir() or source.is_glob:
        return Folder(source, path)
    elif path.exists():
        raise DataError(f"{path} is a pipe or a device; to read a stream, pipe it in and give - as the path")
    else:
        raise DataError(f"the data file {path} does not exist; correct the path")
    return format_of(file)(source, file)


def fingerprint(source: Source) -> str:
    """The SHA-256 of a file, of a folder's files, or of the rows of a DataFrame or a query."""
    with reading(source):
        return open_table(source).fingerprint()
