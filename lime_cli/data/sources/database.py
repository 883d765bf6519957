"""Connecting to a database, and reading the result of a query."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.sources.frames import cells_of, series_of, value_hashes
from lime_cli.data.sources.spool import Spool
from lime_cli.data.sources.table import Block, Table
from lime_cli.errors import DataError, LimeError, OutputError, import_extra
from lime_cli.spec.connection import Connection
from lime_cli.spec.sources import Source

# Drivers give every number as a Python float or int. Only the cursor's type codes say how it is stored.
_MYSQL = {4: "float32"}
_NARROW_TYPES = {"postgresql": {21: "int16", 23: "int32", 700: "float32"}, "mysql": _MYSQL, "mariadb": _MYSQL}
_FETCHED_CELLS = 100_000
_LOCK_WAIT_MS = 600_000  # another run may be writing to the same SQLite file


@contextmanager
def connected(connection: Connection, writes: bool = False) -> Iterator[Any]:
    """An SQLAlchemy connection in a transaction, which is rolled back unless it is committed."""
    sql = import_extra("sqlalchemy", "sql", "A database connection")
    failure, action = (OutputError, "write to") if writes else (DataError, "read from")
    remedy = "check the connection"
    if connection.lacks_password:
        remedy = "a run does not record its password, so give the connection again with --set"
    try:
        engine = sql.create_engine(connection.url, poolclass=sql.NullPool, hide_parameters=True)
        with engine.connect() as opened:
            remedy = "put that right, and run the same command"
            if engine.name == "sqlite":  # its driver begins no transaction before CREATE or DROP
                opened.exec_driver_sql(f"PRAGMA busy_timeout = {_LOCK_WAIT_MS}")
                opened.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield opened
    except LimeError:
        raise
    except Exception as error:  # each driver has error classes of its own
        cause = connection.scrubbed(str(getattr(error, "orig", None) or error)).strip().partition("\n")[0]
        if isinstance(error, ImportError | sql.exc.NoSuchModuleError):
            remedy = "install the database's driver, and name it in the URL, as in postgresql+psycopg://"
        # Not chained: a traceback would show the driver's own words, which may quote the password.
        raise failure(f"cannot {action} {connection} ({cause[:300]}); {remedy}") from None


class QueryResult(Table):
    """The query runs once and its rows are kept, so that every pass sees the same rows in the same order."""

    def __init__(self, source: Source, connection: Connection) -> None:
        super().__init__(source, source.title)
        if connection.file and not connection.file.is_file():  # connecting would create it
            raise DataError(f"the database {connection.file} does not exist; correct the connection")
        self._spool, self._keys = Spool(), list[int]()
        self._dtypes: dict[str, Any] = {}
        with connected(connection) as opened:
            options = {"stream_results": True, "no_parameters": True}  # so % and : mean what they say
            result = opened.exec_driver_sql(source.query, execution_options=options)
            if not result.returns_rows:
                raise DataError("the SQL in `query` selects nothing; write one SELECT statement")
            self.names = list(result.keys())
            narrow = _NARROW_TYPES.get(opened.dialect.name, {})
            for name, code, *_ in result.cursor.description if narrow else ():
                self._dtypes |= {name: np.dtype(narrow[code])} if code in narrow else {}
            for rows in result.partitions(max(_FETCHED_CELLS // len(self.names), 100)):
                self._keep(rows)

    def _keep(self, rows: Sequence[Any]) -> None:
        cells, width = list(chain.from_iterable(rows)), len(self.names)
        columns = {name: series_of(cells[place::width]) for place, name in enumerate(self.names)}
        for name, column in columns.items():
            if column.dtype.kind == "M":
                self._dtypes[name] = column.dtype
            elif column.dtype.kind == "f" and name in self._dtypes:
                columns[name] = column.astype(self._dtypes[name])
        self._keys.append(self._spool.put((len(rows), columns)))

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        start = 1
        for length, columns in map(self._spool.get, self._keys):
            yield Block(np.arange(start, start + length), cells_of(columns, names, numeric, length))
            start += length

    def dtypes(self) -> dict[str, Any]:
        return self._dtypes

    def fingerprint(self) -> str:
        return self._digest(self._row_hashes())

    def unordered_fingerprint(self) -> str:
        return self._digest(np.sort(self._row_hashes()))

    def _row_hashes(self) -> Any:
        hashes = [np.empty(0, dtype=np.uint64)]
        for length, columns in map(self._spool.get, self._keys):
            hashes.append(np.zeros(length, dtype=np.uint64))
            for column in columns.values():
                hashes[-1] = hashes[-1] * np.uint64(1_000_003) + _cell_hashes(column)
        return np.concatenate(hashes)

    def _digest(self, row_hashes: Any) -> str:
        types = [(name, str(self._dtypes.get(name))) for name in self.names]
        return hashlib.sha256(repr(types).encode() + row_hashes.tobytes()).hexdigest()


def _cell_hashes(column: pd.Series) -> Any:
    """A value's neighbours decide the dtype of its block, and must not change its hash."""
    if column.dtype.kind == "i" and column.abs().max() < 2**53:
        column = column.astype(np.float64)
    return np.where(column.isna(), np.uint64(0), value_hashes(column))
