"""Whole runs that read from a database and write to one."""

import json
import tempfile

import pandas as pd
import pytest
import yaml

import lime_cli
from lime_cli.errors import OutputError
from lime_cli.output import database as writer
from tests.execution.support import Project, contents, invoke, tables
from tests.postgres import PASSWORD

QUERY = "SELECT * FROM applicants WHERE name <> 'Withheld' ORDER BY id"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, nThreads=1)


def run(project, database, *settings, out=None):
    return lime_cli.run(project.spec, [f"output.connection={database.url}", *settings], out)


def from_sql(project, database, url):
    database.save("applicants", project.data)
    spec = yaml.safe_load(project.spec.read_text())
    source = {"connection": url, "query": QUERY}
    spec |= {"data": source | {"id": "id"}, "referenceData": source}
    project.spec.write_text(yaml.safe_dump(spec))


def test_the_database_gets_every_table_as_it_is(project, database, monkeypatch):
    monkeypatch.setattr(writer, "_INSERTED_ROWS", 50)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := project.folder / "scratch"))
    scratch.mkdir()
    project.data.loc[:1, "id"] = ["O'Neil; -- 100%", "=1+1"]
    project.data = project.data.rename(columns={"b": 'b "%(x)s" :y'})
    project.data["b"] = project.data['b "%(x)s" :y']
    project.save()
    project.data.to_csv(project.folder / "reference.csv", index=False)
    prefix, odd = 'Night "1"; %s ', """input.0.variables=[a, 'b "%(x)s" :y']"""
    result = run(project, database, f"output.tablePrefix={prefix}", odd, "diagnostics.samples=true")
    assert database.tables() == {prefix + name for name in (*result, "runs")}
    for name, frame in result.items():
        stored = database.read(prefix + name)
        assert set(stored.pop("RunID")) <= {result.record["runId"]}
        pd.testing.assert_frame_equal(
            stored, frame, check_dtype=False, check_column_type=False, check_exact=True
        )
    [row] = database.read(prefix + "runs").itertuples()
    assert (row.Passed, json.loads(row.Record)["rows"]["explained"]) == (True, 64)
    assert not list(scratch.iterdir())


def test_a_retry_replaces_its_rows_and_another_night_adds_its_own(project, database):
    first = run(project, database).record["runId"]
    (project.folder / "data.csv").rename(project.folder / "moved.csv")
    again = run(project, database, f"data={project.folder / 'moved.csv'}", "gates.minRows=2", out=project.out)
    assert again.record["runId"] == project.record["runId"] == first
    project.data.loc[0, "a"] = 0.5
    project.save()
    others = [run(project, database, *more).record["runId"] for more in ([], ["data.where.kind=y"])]
    counts = database.read("explainer_fidelity")["RunID"].value_counts().to_dict()
    assert counts == {first: 64, others[0]: 64, others[1]: 21}
    assert len(database.read("runs")) == 3


def test_a_retry_is_known_though_the_query_gives_another_order(project, sqlite):
    from_sql(project, sqlite, sqlite.url)
    run(project, sqlite)
    run(project, sqlite, f"data.query={QUERY} DESC")
    assert len(sqlite.read("explainer_fidelity")) == 64


def test_two_models_in_memory_are_two_runs(project, sqlite):
    spec = {"data": project.data, "referenceData": project.data, "input": "a", "output": sqlite.url}
    for slope in (1, 2, 2):
        lime_cli.run(spec | {"sampleSize": 16, "model": lambda rows, slope=slope: slope * rows["a"]})
    assert len(sqlite.read("runs")) == 2


def test_a_write_that_fails_leaves_the_database_as_it_was_and_the_run_resumes(project, database, monkeypatch):
    insert = writer._insert

    def fail_late(opened, table, frame):
        insert(opened, table, frame)
        if table.name == "parameter_estimates":
            opened.exec_driver_sql("SELECT no_such_thing")

    def attempt():
        with monkeypatch.context() as patch, pytest.raises(OutputError, match="no_such_thing"):
            patch.setattr(writer, "_insert", fail_late)
            run(project, database, out=project.out)

    attempt()
    assert database.tables() == set()
    assert run(project, database, out=project.out).record["rows"]["resumed"] == 64
    before = {name: database.read(name) for name in database.tables()}
    attempt()
    assert all(database.read(name).equals(frame) for name, frame in before.items())


def test_a_table_gains_the_columns_that_a_later_run_brings(project, database):
    settings = "diagnostics.samples=true", "data.rows=1", "output.tablePrefix=100% "
    run(project, database, *settings, "input=[a]")
    run(project, database, *settings, "input=[a, b]")
    assert database.read("100% samples")["b"].notna().tolist() == [False] * 64 + [True] * 64


def test_a_table_of_the_users_own_is_refused_before_the_work(project, database):
    database.save("summary", project.data)
    with pytest.raises(OutputError, match=r"summary that lime-cli did not make; set output\.tablePrefix"):
        run(project, database)
    assert database.tables() == {"summary"} and 32 not in [row for _, row in project.calls()]


def test_a_database_that_is_read_only_is_refused_before_the_work(project, postgresql):
    url = postgresql.url + "&options=-c%20default_transaction_read_only%3Don"
    with pytest.raises(OutputError, match="read-only"):
        lime_cli.run(project.spec, [f"output.connection={url}"])
    assert not (project.folder / "loads").exists()


def test_a_broken_export_does_not_reach_the_database(project, sqlite):
    project.data["a"] *= 1000
    project.save()
    result = run(project, sqlite)
    assert not result.passed and "nothing was written to the database" in result.notes[-1]
    assert sqlite.tables() == set()


def test_a_run_from_sql_equals_one_from_files_and_resumes_only_on_the_same_rows(project, database):
    project.run(out=project.folder / "from-files")
    from_sql(project, database, database.url)
    project.interrupt()
    assert project.run().exit_code == 0 and project.record["rows"]["resumed"] > 0
    assert tables(project.out).items() >= tables(project.folder / "from-files").items()
    project.interrupt()
    database.execute("UPDATE applicants SET a = 0.25 WHERE serial = 0")
    again = [f"--set={key}.connection={database.url}" for key in ("data", "referenceData")]
    replayed = invoke("replay", project.out, "--query", "C0003", *again)
    assert replayed.exit_code == 3 and "now gives other rows" in replayed.output
    assert project.run().exit_code == 0 and project.record["rows"]["resumed"] == 0


@pytest.mark.parametrize("password", ["${SECRET}", PASSWORD])
def test_no_password_is_kept_or_shown_and_replay_works(
    project, postgresql, postgres_url, monkeypatch, password
):
    monkeypatch.setenv("SECRET", PASSWORD)
    from_sql(project, postgresql, url := postgres_url.format(password=password))
    ran = project.run(f"output.connection={url}", "output.report=true")
    planned = invoke("plan", project.spec)
    assert (ran.exit_code, planned.exit_code) == (0, 0)
    record = postgresql.read("runs")["Record"][0]
    everything = b"".join(contents(project.out).values()).decode() + ran.output + planned.output + record
    assert "tr0ub4dor" not in everything and "Withheld" not in record
    replay = "replay", project.out, "--query", "C0003"
    if password == PASSWORD:
        assert "give the connection again with --set" in invoke(*replay).output
        monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert invoke(*replay).exit_code == 0


def test_out_takes_a_url(project, database):
    ran = project.run(out=database.url)
    [identity] = database.read("runs")["RunID"]
    assert identity in ran.output and "tr0ub4dor" not in ran.output and "Nothing was saved" not in ran.output
    assert lime_cli.run(project.spec, out=database.url).record["runId"] == identity
    assert (
        "the SQL query's result has no column"
        in project.run(f"data.connection={database.url}", "data.query=SELECT 1 AS x").output
    )
