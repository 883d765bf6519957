"""A finished run's tables in a database: all of them or none, under an id that a retry reuses."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

import pandas as pd

from lime_cli.data.sources.database import connected
from lime_cli.data.sources.readers import open_table
from lime_cli.errors import OutputError
from lime_cli.output.folder import FinishedRun
from lime_cli.spec.base import InMemory
from lime_cli.spec.connection import Connection
from lime_cli.spec.options import Spec

RUN_ID = "RunID"
RUNS = "runs"
_RUN_COLUMNS = {"Started": "time", "Passed": "boolean", "Record": "text"}
_INSERTED_ROWS = 10_000
_WHERE_FROM = {"path", "connection", "query"}
# What may differ in a retry. The hashes stand for the data and the model, wherever they are.
_INCIDENTAL: dict[str, Any] = {
    "data": _WHERE_FROM,
    "reference_data": _WHERE_FROM,
    "model": {"path", "code", "sha256", "code_sha256"},
    **dict.fromkeys(("n_threads", "gates", "output"), True),
}


def run_id(spec: Spec, run: FinishedRun) -> str:
    """The same for the same data, model and settings, even if a query gives its rows in another order."""
    sources = {"data": spec.data, "referenceData": spec.reference_data}
    rows = {key: open_table(s).unordered_fingerprint() for key, s in sources.items() if s and s.connection}
    settings = spec.model_dump(mode="json", exclude=_INCIDENTAL, exclude_defaults=True)
    facts = [run.record["hashes"] | rows, settings]
    if isinstance(spec.model.path, InMemory):  # it has no hash, so its results tell it from another
        facts += [run.record["files"][table["files"][0]] for table in run.record["tables"].values()]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


class Database:
    def __init__(self, connection: Connection, prefix: str | None) -> None:
        self._connection, self._prefix = connection, prefix or ""

    def check(self, tables: Collection[str] = ()) -> None:
        """Refuse before the work a database that cannot be written to, or has other tables of these names."""
        with connected(self._connection, writes=True) as opened:
            runs = self._table(opened, RUNS, _RUN_COLUMNS)
            opened.execute(runs.delete().where(runs.c[RUN_ID] == ""))
            for name in tables:
                self._stored_columns(opened, name)

    def write(self, run: FinishedRun) -> None:
        """Replace the rows that have this run's id, in one transaction."""
        identity = run.record["runId"]
        kinds = {RUNS: _RUN_COLUMNS} | {
            name: entry["columns"] for name, entry in run.record["tables"].items()
        }
        with connected(self._connection, writes=True) as opened:
            # All tables come first, because some databases commit whenever one is made.
            tables = {name: self._table(opened, name, columns) for name, columns in kinds.items()}
            for name, table in tables.items():
                opened.execute(table.delete().where(table.c[RUN_ID] == identity))
                for chunk in [_run_row(run)] if name == RUNS else run.chunks(name):
                    _insert(opened, table, chunk.assign(**{RUN_ID: identity}))
            opened.commit()

    def _table(self, opened: Any, name: str, columns: Mapping[str, str]) -> Any:
        """The table, once it exists and has all these columns."""
        import sqlalchemy as sql

        types: dict[str, Any] = {
            "text": sql.UnicodeText(),
            "number": sql.Double(),
            "integer": sql.BigInteger(),
            "boolean": sql.Boolean(),
            "time": sql.DateTime(timezone=True),
        }
        table = sql.Table(
            self._prefix + name,
            sql.MetaData(),
            # With this key, of two attempts that overlap only one can commit.
            sql.Column(RUN_ID, sql.String(32), nullable=False, primary_key=name == RUNS, index=name != RUNS),
            *(sql.Column(column, types[kind]) for column, kind in columns.items()),
        )
        if (stored := self._stored_columns(opened, name)) is None:
            table.create(opened)
            return table
        quoted = opened.dialect.identifier_preparer.format_table(table)
        for column in (column for column in table.columns if column.name not in stored):
            definition = sql.schema.CreateColumn(column).compile(opened)
            opened.exec_driver_sql(f"ALTER TABLE {quoted} ADD {definition}", ())
        return table

    def _stored_columns(self, opened: Any, name: str) -> set[str] | None:
        import sqlalchemy as sql

        inspector, name = sql.inspect(opened), self._prefix + name
        if not inspector.has_table(name):
            return None
        if RUN_ID not in (columns := {column["name"] for column in inspector.get_columns(name)}):
            raise OutputError(
                f"{self._connection} has a table {name} that lime-cli did not make; set output.tablePrefix"
            )
        return columns


def _run_row(run: FinishedRun) -> pd.DataFrame:
    started = datetime.fromisoformat(run.record["timings"]["started"])
    row = started, run.record["gates"]["passed"], json.dumps(run.record)
    return pd.DataFrame([row], columns=list(_RUN_COLUMNS), dtype=object)


def _insert(opened: Any, table: Any, frame: pd.DataFrame) -> None:
    names = list(frame.columns)
    for start in range(0, len(frame), _INSERTED_ROWS):
        rows = frame.iloc[start : start + _INSERTED_ROWS].to_numpy(dtype=object, na_value=None).tolist()
        opened.execute(table.insert(), [dict(zip(names, row, strict=True)) for row in rows])
