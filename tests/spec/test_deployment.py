"""Variables, connections and `extends`."""

import json
import pickle
from pathlib import Path

import pytest

from lime_cli.errors import SpecError
from lime_cli.spec.connection import Connection
from lime_cli.spec.reader import read_spec

BASE = "data: q.csv\nreferenceData: r.csv\nmodel: m.pkl\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("LAKE", "SECRET", "URL"):
        monkeypatch.delenv(name, raising=False)

    def read(text, *overrides, out=None, **others):
        for name, content in {"nightly/spec": text, **{f"shared/{n}": c for n, c in others.items()}}.items():
            (path := Path(f"{name}.yaml")).parent.mkdir(exist_ok=True)
            path.write_text(content)
        return read_spec("nightly/spec.yaml", overrides, out)[0]

    return read


def problems(read, *arguments, **others):
    with pytest.raises(SpecError) as caught:
        read(*arguments, **others)
    return [(Path(problem.source).name, problem.line, problem.message) for problem in caught.value.problems]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("${LAKE}/run", "/lake/run"),
        ("${LAKE:-/other}/run", "/lake/run"),
        ("${URL:-/other}/run${URL:-}", "/other/run"),
        ("/a/$${LAKE}/$LAKE", "/a/${LAKE}/$LAKE"),
    ],
)
def test_variables_in_paths(read, monkeypatch, written, meant):
    monkeypatch.setenv("LAKE", "/lake")
    assert read(f"{BASE}output: {written}").output.dir == read(BASE, out=written).output.dir == Path(meant)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("${LAKE}/run", "variable LAKE is not set"),
        ("${URL}/run", "variable URL is not set, or is empty"),
        ("${LAKE:/a}", "a variable is written"),
        ("${LAKE:-${HOME}}", "a variable is written"),
    ],
)
def test_a_variable_without_a_value_is_an_error_at_its_line(read, monkeypatch, written, message):
    monkeypatch.setenv("URL", "")
    [(file, line, found)] = problems(read, f"{BASE}output: {written}")
    assert (file, line) == ("spec.yaml", 4) and message in found


def test_a_variable_that_is_overridden_need_not_be_set(read):
    assert read(BASE + "output: ${LAKE}", out=Path("/out")).output.dir == Path("/out")


def test_a_url_for_the_output_is_a_database_and_a_file_in_it_is_relative_like_any_path(read, tmp_path):
    assert read(BASE + "output: sqlite:///res.db").output.connection.file == tmp_path / "nightly/res.db"
    output = read(BASE + "output: /out", out="sqlite:///res.db").output
    assert (output.dir, output.connection.url) == (Path("/out"), f"sqlite:///{tmp_path}/res.db")


def test_a_path_and_a_query_displace_each_other(read):
    sql = "data.connection=sqlite:///a.db", "data.query=SELECT 1"
    assert read(BASE, "data.delimiter=tab", *sql).data.path is None
    data = read(BASE, "data.id=KEY", *sql, "data=-").data
    assert (data.path, data.connection, data.query, data.id) == (Path("-"), None, None, "KEY")


@pytest.mark.parametrize(
    ("written", "recorded"),
    [
        ("postgresql://me:hunter2@db/x", "postgresql://me:***@db/x"),
        ("postgresql://me:a@hunter2/b?@db:1/x?app=c@d", "postgresql://me:***@db:1/x?app=c@d"),
        ("postgresql://me:${SECRET}@db/x", "postgresql://me:${SECRET}@db/x"),
        ("postgresql://me:${SECRET:-hunter2}@db/x", "postgresql://me:${SECRET}@db/x"),
        ("postgresql://me:${LAKE:-hunter2}@db/x", "postgresql://me:***@db/x"),
        ("${URL}", "${URL}"),
        ("${LAKE:-postgresql://me:hunter2@db/x}", "postgresql://me:***@db/x"),
        ("postgresql://db:1/x?password=hunter2&user=me", "postgresql://db:1/x?password=***&user=me"),
        ("mssql+pyodbc:///?odbc_connect=UID%3Dme%3BPWD%3Dhunter2", "mssql+pyodbc:///?odbc_connect=***"),
    ],
)
def test_a_spec_never_gives_its_password_away(read, monkeypatch, written, recorded):
    monkeypatch.setenv("SECRET", "hunter2")
    monkeypatch.setenv("URL", "postgresql://me:hunter2@db/x")
    spec = read(BASE, out=written)
    assert "hunter2" in spec.output.connection.url and str(spec.output.connection) == recorded
    assert "hunter2" not in repr(spec) + json.dumps(spec.model_dump(mode="json")) + str(pickle.dumps(spec))


@pytest.mark.parametrize("password", ["p@ss/w:rd#?", "p%40ss%2Fw%3Ard%23%3F"])
def test_a_password_may_be_escaped_or_not(password):
    url = Connection.of(f"postgresql://me:{password}@db/x", Path.cwd()).url
    parsed = pytest.importorskip("sqlalchemy").make_url(url)
    assert (parsed.password, parsed.host) == ("p@ss/w:rd#?", "db")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data=postgresql://me:hunter2@db/x", "needs a query"),
        ("data.path=postgresql://me:hunter2@db/x", "must be a local path"),
        ("data=s3://bucket/loans.parquet", "must be a local path"),
        ("output=postgresql:/me:hunter2@db/x", "lost a slash"),
        ("data.connection=host=db password=hunter2", "must be a URL"),
        ("seed=postgresql://me:hunter2@db/x", "must be a whole number"),
        ("seed=postgresql://me:hunter2" + "2" * 90 + "@db/x", "must be a whole number"),
        ("postgresql://me:hunter2@db/x", "write KEY=VALUE"),
        ("data.query=SELECT 1", "needs either path, or both"),
        ("data.query=SELECT '${DAY}'", "variables are not put into SQL"),
        ("output.tablePrefix=lime_", "no effect without connection"),
    ],
)
def test_a_misplaced_connection_is_refused_without_its_password(read, override, message):
    with pytest.raises(SpecError, match=message) as caught:
        read(BASE, override)
    assert "hunter2" not in str(caught.value)


def test_extends_merges_mappings_replaces_lists_and_removes_nulls(read, tmp_path):
    spec = read(
        "extends: ../shared/team.yaml\ndata: {path: new.csv, where: {job: C, AGE: null}}\n"
        "input: [z]\nseed: null\nsampleSize:\n",
        team="extends: firm.yaml\ndata: {id: KEY, where: {JOB: [A, B], AGE: 1, SEX: F}}\nsampleSize: 200\n",
        firm=BASE + "input: [x, y]\nseed: 7\nsampleSize: 100\n",
    )
    assert (spec.data.path, spec.model.path) == (tmp_path / "nightly/new.csv", tmp_path / "shared/m.pkl")
    assert (spec.data.id, spec.data.where) == ("KEY", {"SEX": ["F"], "job": ["C"]})
    assert ([group.variables for group in spec.input], spec.seed, spec.sample_size) == ([["z"]], 1, 200)


def test_each_problem_names_its_own_file_and_line(read):
    found = problems(
        read,
        "extends: ../shared/base.yaml\nseed: 2\ngates:\n  minRows: few\n",
        base=BASE + "seed: wrong\nsampelSize: 9\ngates:\n  maxRMSE: -1\n",
    )
    assert sorted(problem[:2] for problem in found) == [("base.yaml", 5), ("base.yaml", 7), ("spec.yaml", 4)]


@pytest.mark.parametrize(
    ("base", "place", "message"),
    [
        ("seed: 1\nextends: gone.yaml\n", ("base.yaml", 2), "gone.yaml: No such file"),
        ("extends: ../nightly/spec.yaml\n", ("base.yaml", 1), "in a circle"),
        ("extends: [a.yaml, b.yaml]\n", ("base.yaml", 1), "the path of one spec"),
        ("extends: ${LAKE}/a.yaml\n", ("base.yaml", 1), "LAKE is not set"),
        ("seed: 1\nseed: 2\n", ("base.yaml", 2), "given twice"),
        ("seed: 1\n\tscale: x\n", ("base.yaml", 2), "not valid YAML"),
    ],
)
def test_a_base_that_cannot_be_used(read, base, place, message):
    [(file, line, found)] = problems(read, BASE + "extends: ../shared/base.yaml\n", base=base)
    assert (file, line) == place and message in found
