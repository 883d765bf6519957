"""People's own files, from the export to the tables."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import lime_cli
from lime_cli.errors import DataError
from tests.explainer.support import assert_scores
from tests.models.support import AMOUNT, PLAIN, prepared

LOANS = PLAIN.rename(columns={"loan size": "size"}).round(4)[:60].astype({"owner": int})
LOANS["opened"] = pd.date_range("2024-01-13", periods=60, freq="9D")
LOANS["id"] = [f"{n:05}" for n in range(60)]
LOANS.loc[1, "grade"] = np.nan


def risk(frame):
    """It would notice a code as 2.0 or "2", a padded or blank level, and a date as text."""
    branch = frame["branch"].map(repr).map({"2": 1, "5": 2, "9": 4})
    grade = frame["grade"].fillna("?").map({"A": 1, "B": 2, "C": 4, "?": 8})
    return frame["size"] * branch + frame["ratio"].fillna(3) + grade + frame["opened"].dt.month


def export(frame, path):
    if path.suffix == ".xpt":
        pytest.importorskip("pyreadstat").write_xport(frame, str(path))
    elif path.suffix == ".xlsx":
        pytest.importorskip("python_calamine")
        pytest.importorskip("openpyxl")
        frame.to_excel(path, index=False)
    elif path.suffix == ".parquet":
        pytest.importorskip("pyarrow")
        frame.to_parquet(path)
    else:
        frame.to_csv(path, index=False)
    return str(path)


def assert_same_tables(one, other):
    for name in ("parameter_estimates", "explainer_fidelity", "rejected_rows"):
        pd.testing.assert_frame_equal(one[name], other[name], atol=1e-9)


@pytest.mark.parametrize("ending", ["xpt", "xlsx", "parquet", "csv.gz"])
def test_a_format_gives_the_result_of_csv_on_either_side(tmp_path, ending):
    def run(queries, reference):
        data = {"path": export(LOANS[:4], tmp_path / f"queries.{queries}"), "id": "id"}
        files = {"data": data, "referenceData": export(LOANS, tmp_path / f"reference.{reference}")}
        levels = [{"variables": ["size", "ratio"]}, {"variables": ["grade", "branch"], "level": "nominal"}]
        return lime_cli.run({**files, "model": risk, "input": levels, "sampleSize": 128})

    plain = run("csv", "csv")
    assert_scores(plain, risk(LOANS[:4]))
    assert_same_tables(run(ending, "csv"), plain)
    assert_same_tables(run("csv", ending), plain)


def test_a_sas_data_set_gives_the_result_of_csv_on_either_side(real_data):
    pytest.importorskip("pyreadstat")

    def score(frame):
        return frame["LOAN"] / 1e4 + frame["DELINQ"].fillna(5) + frame["JOB"].isna() + (frame["JOB"] == "Mgr")

    def run(queries, reference):
        data = {"path": str(real_data / f"hmeq.{queries}"), "rows": [1, 4, 26]}
        files = {"data": data, "referenceData": str(real_data / f"hmeq.{reference}")}
        return lime_cli.run({**files, "model": score, "input": ["LOAN", "DELINQ", "JOB"], "sampleSize": 128})

    plain = run("csv", "csv")
    assert_scores(plain, score(pd.read_csv(real_data / "hmeq.csv").iloc[[0, 3, 25]]))
    assert_same_tables(run("sas7bdat", "csv"), plain)
    assert_same_tables(run("csv", "sas7bdat"), plain)


@pytest.mark.parametrize("ending", ["xlsx", "csv"])
def test_a_spreadsheet_error_rejects_its_row(folder, ending):
    model = prepared(LinearRegression()).fit(PLAIN, AMOUNT)
    queries = PLAIN[:4].assign(ratio=["#DIV/0!", 0.5, "#N/A", 0.5], grade=["A", "#REF!", "A", "A"])
    path = export(queries, folder.path / f"errors.{ending}")
    result = folder.run(folder.model(model), queries, PLAIN, data=path)
    assert [cause.split()[5] for cause in result.rejected_rows["Cause"]] == ["ratio", "grade"]
    expected = model.predict(queries[2:].assign(ratio=[np.nan, 0.5]))
    np.testing.assert_allclose(result.explainer_fidelity["ModelPrediction"], expected)


def test_ids_are_untouched_and_a_repeat_is_refused(folder):
    def run(ids):
        data = {"path": folder.table(LOANS[:3].assign(id=ids), "named.csv"), "id": "id"}
        return folder.run(risk, LOANS, LOANS, data=data, input=["size"])

    assert run(["00123", "7", "A-9"]).explainer_fidelity["QueryID"].tolist() == ["00123", "7", "A-9"]
    with pytest.raises(DataError, match=r"line 4: the id .* repeats that of line 2"):
        run(["7", "007", "7"])


def test_a_column_that_is_empty_in_the_reference_takes_its_type_from_the_queries(folder):
    result = folder.run(risk, LOANS[:3], LOANS.assign(grade=np.nan), input=["size"])
    assert_scores(result, risk(LOANS[:3]))
