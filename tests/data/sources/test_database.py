import traceback
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lime_cli.data.parsing.columns import Need
from lime_cli.data.queries import open_queries
from lime_cli.data.sources import database as reader
from lime_cli.data.sources.readers import fingerprint, open_table
from lime_cli.errors import DataError
from lime_cli.spec.connection import Connection
from lime_cli.spec.sources import QuerySource, Source
from tests.data.reading import cells, queries, query_file, reference

LOANS = pd.DataFrame({"id": range(350), "x": [None] * 120 + [n / 4 for n in range(230)], "zip": "00123"})
ALL = "SELECT * FROM loans"


@pytest.fixture(autouse=True)
def small_fetches(monkeypatch):
    monkeypatch.setattr(reader, "_FETCHED_CELLS", 1)


def test_a_query_gives_its_rows(database):
    database.save("loans", LOANS)
    read = reference(database.connection, query=f"{ALL} WHERE zip LIKE '%12%' AND zip <> ':x' ORDER BY id;")
    assert (cells(read.frame), read.whole) == (cells(LOANS), {"id"})
    assert query_file(database.connection, query=f"{ALL} WHERE id < 0").count == 0


def test_the_types_of_postgresql_arrive_as_from_parquet(postgresql, tmp_path):
    postgresql.execute(
        "CREATE TABLE loans (r real, d float8, s smallint, i int, b bigint, n numeric(9, 2), w numeric(9),"
        " ok bool, day date, at timestamp, utc timestamptz, code varchar(5), extra jsonb, blob bytea)",
        "INSERT INTO loans VALUES (0.1, 0.1, 1, 2, 3, 1.25, 7, true, '2024-01-31', '9999-12-31 10:00',"
        " '2024-07-01 12:00+00', '123', '{}', 'x'), (NULL, 1, 2, NULL, 4, 2, 8, NULL, NULL, NULL, NULL, '4',"
        " NULL, NULL)",
    )
    stored = {
        "r": np.float32([0.1, np.nan]),
        "d": [0.1, 1],
        "s": np.int16([1, 2]),
        "i": pd.array([2, None], dtype="Int32"),
        "b": [3, 4],
        "n": [Decimal("1.25"), Decimal("2.00")],
        "w": [Decimal(7), Decimal(8)],
        "ok": [True, None],
        "day": [date(2024, 1, 31), None],
        "at": np.array(["9999-12-31T10:00", "NaT"], dtype="datetime64[us]"),
        "utc": pd.to_datetime(["2024-07-01 12:00", None], utc=True).as_unit("us"),
        "code": ["123", "4"],
    }
    pd.DataFrame(stored).to_parquet(tmp_path / "loans.parquet")
    needs = dict.fromkeys(stored, Need())
    ours, file = reference(postgresql.connection, needs, query=ALL), reference(tmp_path / "loans.parquet")
    assert (cells(ours.frame), ours.whole, ours.dtypes) == (cells(file.frame), file.whole, file.dtypes)
    assert [need.kind for need in ours.needs.values()] == [need.kind for need in file.needs.values()]
    assert (ours.dtypes["r"], str(ours.frame["utc"][0])) == (np.float32, "2024-07-01 12:00:00+00:00")


def test_long_ids_beside_gaps_keep_their_digits(database):
    database.execute("CREATE TABLE loans (id bigint)", "INSERT INTO loans VALUES (9007199254740993), (NULL)")
    asked = queries(database.connection, {"id": Need("text")}, query=ALL)
    assert cells(asked.frame) == {"id": ["9007199254740993", ""]}


def test_a_run_keeps_the_rows_that_it_hashed(database):
    database.save("loans", LOANS)
    source = QuerySource(connection=database.connection, query=f"{ALL} ORDER BY id")
    before = fingerprint(source)
    assert fingerprint(source.model_copy()) == before
    database.execute("UPDATE loans SET x = 1 WHERE id = 0")
    [chunk] = open_queries(source, {"x": Need()}).chunks(1000)
    assert cells(chunk.frame) == cells(LOANS[["x"]])
    assert fingerprint(source.model_copy()) != before


def test_one_fingerprint_sees_the_order_and_one_does_not(database):
    database.save("loans", LOANS)
    up, down, fewer = (
        open_table(Source(connection=database.connection, query=f"{ALL} {rest}"))
        for rest in ("ORDER BY id", "ORDER BY id % 2, id DESC", "WHERE id > 0")
    )
    assert up.fingerprint() != down.fingerprint()
    assert up.unordered_fingerprint() == down.unordered_fingerprint() != fewer.unordered_fingerprint()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * FROM lones", "cannot read from .*lones"),
        ("DROP TABLE loans", "selects nothing|syntax error"),
    ],
)
def test_a_wrong_query_is_reported_and_changes_nothing(database, query, message):
    database.save("loans", LOANS)
    with pytest.raises(DataError, match=message):
        reference(database.connection, query=query)
    assert len(database.read("loans")) == len(LOANS)


def test_a_mistyped_sqlite_file_is_not_created(sqlite):
    with pytest.raises(DataError, match=r"bank\.db does not exist"):
        reference(sqlite.connection, query=ALL)
    assert not sqlite.connection.file.exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("", "", "password authentication failed"),
        ("+psycopg", "+nodriver", "install the database's driver"),
        ("&port=5432", "&sslmode=${SECRET}", "sslmode"),  # the driver quotes the value
    ],
)
def test_no_error_shows_the_password(postgres_url, monkeypatch, old, new, message):
    pytest.importorskip("sqlalchemy")
    url = postgres_url.format(password="${SECRET}").replace(old, new)
    monkeypatch.setenv("SECRET", "s3cr@t/w0rd")
    with pytest.raises(DataError, match=message) as caught:
        reference(Connection.of(url, Path.cwd()), query=ALL)
    shown = "".join(traceback.format_exception(caught.value))
    assert "s3cr" not in shown and "w0rd" not in shown
