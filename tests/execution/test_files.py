"""What is written is what is read back."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lime_cli
from lime_cli.errors import OutputError
from lime_cli.output import cells
from lime_cli.output.folder import FinishedRun

TEXTS = st.text("'=+-@\t\r\n \",|1.eNaNé", max_size=6) | st.sampled_from(
    ["NA", "nan", "None", "00123", "NaN"]
)


def written(frame):
    return cells.csv_header(cells.columns_of(frame)) + cells.csv_rows(frame)


@settings(max_examples=60)
@given(st.lists(st.tuples(TEXTS, st.floats(), st.floats(), TEXTS, st.booleans(), st.floats()), min_size=1))
def test_csv_gives_every_cell_back(rows):
    frame = pd.DataFrame(rows, columns=["t", "x", "y", "=u", "b", "z"]).astype({"t": object, "=u": object})
    (back,) = cells.read_csv(io.BytesIO(written(frame)), cells.columns_of(frame))
    pd.testing.assert_frame_equal(back, frame, check_exact=True)


def test_a_formula_gets_an_apostrophe_and_a_negative_number_does_not():
    texts = ["=1+1", "+1", "@a", "-a", " =a", "-1+1", "'=a", "-1.5", "'a", 'a,"b"']
    lines = csv.reader(io.StringIO(written(pd.DataFrame({"t": texts, "x": np.nan})).decode()))
    expected = ["'=1+1", "'+1", "'@a", "'-a", "' =a", "'-1+1", "''=a", "-1.5", "'a", 'a,"b"']
    assert list(lines) == [["t", "x"], *([text, ""] for text in expected)]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_folder_gives_the_tables_that_were_made(project, form):
    project.poison([3])
    result = lime_cli.run(project.spec, [f"output.format={form}", "gates.minRSquare=0.999"], project.out)
    finished = FinishedRun(project.out)
    assert {path.name for path in project.out.iterdir()} == {
        "run.json",
        *(f"{name}.{form}" for name in result),
    }
    for name, frame in result.items():
        pd.testing.assert_frame_equal(finished.table(name), frame, check_exact=True)
    levels = finished.table("parameter_estimates", ["C0007"])["Level"]
    assert list(levels) == ["", "", "", "=x", "NA", "y"]


def test_parquet_holds_text_unchanged_beside_csv(project):
    assert project.run("output.format=both", "data.rows=1").exit_code == 0
    assert "=x" in list(pd.read_parquet(project.out / "parameter_estimates.parquet")["Level"])
    assert ",'=x," in (project.out / "parameter_estimates.csv").read_text()


def test_columns_that_only_rows_bring_survive_a_first_chunk_without_rows(project):
    project.poison(range(16))
    project.run("diagnostics.samples=true", "output.format=both")
    samples = FinishedRun(project.out).table("samples")
    assert {"a", "b", "kind"} < set(samples) and len(samples) == 48 * 64
    assert list(pd.read_csv(project.out / "samples.csv")) == list(samples)


def test_chunks_keep_a_query_whole(project, monkeypatch):
    project.run()
    monkeypatch.setattr(cells, "_BLOCK_ROWS", 50)
    sizes = [
        chunk.groupby("QueryID").size() for chunk in FinishedRun(project.out).chunks("parameter_estimates")
    ]
    assert len(sizes) > 5 and list(pd.concat(sizes)) == [6] * 64


def test_a_file_without_rows_gives_empty_tables(project):
    project.data = project.data[:0]
    project.save()
    assert project.run("output.format=both", "gates.minRSquare=0.5", "gates.minRows=0").exit_code == 0
    assert len(pd.read_parquet(project.out / "explainer_fidelity.parquet").columns) == 11
    assert FinishedRun(project.out).table("summary").empty


def test_a_changed_unfinished_or_later_folder_is_refused(project):
    project.run("data.rows=1")
    with (project.out / "explainer_fidelity.csv").open("a") as file:
        file.write("\n")
    with pytest.raises(OutputError, match="has changed"):
        FinishedRun(project.out).table("explainer_fidelity")
    for change, message in [({"files": {"../spec.yaml": {}}}, "damaged"), ({"formatVersion": 3}, "upgrade")]:
        (project.out / "run.json").write_text(json.dumps(project.record | change))
        with pytest.raises(OutputError, match=message):
            FinishedRun(project.out)
    with pytest.raises(OutputError, match="not a finished run"):
        FinishedRun(project.folder)
