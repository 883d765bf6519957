"""Earlier results, the user's own files, and what may be resumed."""

import itertools
import sys
from pathlib import Path

import pandas as pd
import pytest

import lime_cli
from lime_cli.output import publication
from lime_cli.output.folder import FinishedRun
from tests.execution.support import MODEL, Project, contents, invoke, tables


def test_nothing_of_an_earlier_run_lingers_and_other_files_stay(project):
    project.run(
        "data.rows=1", "output.format=both", "gates.maxRMSE=9", f"output.junit={project.out}/ci/j.xml"
    )
    (project.out / "notes.txt").write_text("mine")
    assert invoke("report", project.out).exit_code == 0
    assert project.run("data.rows=2").exit_code == 0
    assert {path.name for path in project.out.iterdir()} == {
        "notes.txt",
        "run.json",
        *project.record["files"],
    }
    assert all(name.endswith(".csv") for name in project.record["files"])


def test_pictures_are_part_of_a_run(project):
    project.run("data.rows=1", "output.plots=svg", "output.report=true")
    assert {"report.html", "plots"} < {Path(name).parts[0] for name in project.record["files"]}
    (project.out / "plots" / "mine.svg").touch()
    project.run("data.rows=1")
    assert [name for name in contents(project.out) if not name.endswith(".csv")] in (
        ["run.json", "plots/mine.svg"],
        ["plots/mine.svg", "run.json"],
    )


@pytest.mark.parametrize("name", ["summary.csv", "run.json", "verdicts.xml"])
def test_a_users_file_with_one_of_our_names_is_refused_before_the_work(project, name):
    project.out.mkdir()
    (project.out / name).write_text("mine")
    ran = project.run(f"output.junit={project.out / 'verdicts.xml'}")
    assert ran.exit_code == 3 and name in ran.output
    assert contents(project.out) == {name: b"mine"} and not project.calls()


def test_junit_does_not_replace_another_file(project):
    (project.folder / "pom.xml").write_text("<project/>")
    assert project.run(f"output.junit={project.folder}/pom.xml").exit_code == 3
    assert (project.folder / "pom.xml").read_text() == "<project/>"


def test_an_edited_table_is_kept(project):
    project.run("data.rows=1")
    (project.out / "summary.csv").write_text("my remarks")
    assert "summary.edited.csv" in project.run("data.rows=1").output
    assert (project.out / "summary.edited.csv").read_text() == "my remarks"
    assert len(FinishedRun(project.out).table("summary")) == 3


def test_a_run_does_not_replace_what_it_reads(project):
    project.run()
    before = contents(project.out)
    table = project.out / "explainer_fidelity.csv"
    spec = {"data": table, "referenceData": table, "model": lambda rows: rows["RSquare"], "input": "RSquare"}
    with pytest.raises(lime_cli.LimeError, match=r"reads explainer_fidelity\.csv"):
        lime_cli.run(spec, out=project.out)
    assert contents(project.out) == before


@pytest.mark.parametrize(
    ("setting", "code"), [("data.path=none.csv", 3), ("model.function=none", 3), ("sampleSize=x", 2)]
)
def test_a_failed_run_leaves_everything_as_it_was(project, setting, code):
    assert project.run(setting, out=project.out / "new").exit_code == code and not project.out.exists()
    project.run("data.rows=1")
    before = contents(project.out)
    assert project.run(setting).exit_code == code
    assert contents(project.out) == before and not (project.out / ".lime-cli").exists()


def test_a_file_in_place_of_the_folder_is_refused(project):
    ran = project.run(out=project.spec)
    assert ran.exit_code == 3 and "cannot write to" in ran.output


@pytest.mark.parametrize(
    ("module", "setting"), [("pyarrow.parquet", "format=parquet"), ("jinja2", "report=true")]
)
def test_a_missing_extra_is_refused_before_the_work(project, monkeypatch, module, setting):
    monkeypatch.setitem(sys.modules, module, None)
    assert "pip install" in project.run(f"output.{setting}").output
    assert not (project.folder / "loads").exists()


def test_publication_cut_short_anywhere_never_shows_a_mixture(project, monkeypatch):
    move = publication._move
    for moves in itertools.count(0, 3):
        project.run("data.rows=1", "gates.maxRMSE=9")
        budget = iter(range(moves))

        def limited(source, destination, budget=budget):
            if next(budget, None) is None:
                raise OSError(5, "Input/output error")
            move(source, destination)

        with monkeypatch.context() as patch:
            patch.setattr(publication, "_move", limited)
            if project.run("data.rows=2").exit_code == 0:
                break
        assert (project.out / "run.json").exists() == (moves == 0)
        project.run("model.function=none")  # even a run that fails puts the complete one in place
        assert list(FinishedRun(project.out).table("explainer_fidelity")["QueryID"]) == ["C0001"]
        assert set(tables(project.out)) == set(project.record["files"])
    assert moves > 15


def test_resuming_redoes_only_unfinished_or_torn_chunks(project):
    project.run("output.format=csv", out=project.folder / "unbroken")
    project.interrupt()
    first, _ = sorted(project.checkpoints())
    first.write_bytes(first.read_bytes().replace(b"C0003", b"C0004"))
    (project.folder / "calls").unlink()
    result = lime_cli.run(project.spec, ["nThreads=1"], project.out)
    assert [row for _, row in project.calls()] == [0, 32, 48]
    assert tables(project.out) == tables(project.folder / "unbroken")
    assert list(result.explainer_fidelity["QueryID"]) == list(project.data["id"])


def rewrite(name, old, new):
    return lambda folder: (folder / name).write_text((folder / name).read_text().replace(old, new))


@pytest.mark.parametrize(
    "change",
    [
        rewrite("model.py", "import os", "import  os"),
        rewrite("data.csv", "Secret63", "Other"),
        rewrite("reference.csv", "Secret63", "Other"),
        rewrite("spec.yaml", "sampleSize", "seed: 2\nsampleSize"),
        rewrite("slope", "3", "4"),
    ],
)
def test_a_change_never_resumes_into_old_work(project, change):
    (project.folder / "slope").write_text("3")
    (project.folder / "model.py").write_text(MODEL.replace("3 *", "int((HERE / 'slope').read_text()) *"))
    project.interrupt()
    assert project.checkpoints()
    change(project.folder)
    assert project.run().exit_code == 0
    assert project.record["rows"]["resumed"] == 0 and not project.checkpoints()


def test_a_model_in_memory_is_never_resumed(project):
    def score(rows):
        if rows["serial"].iloc[0] > 40:
            raise KeyboardInterrupt
        return rows["a"]

    spec = {
        "data": project.data,
        "referenceData": project.data,
        "model": score,
        "input": "a",
        "sampleSize": 16,
    }
    with pytest.raises(KeyboardInterrupt):
        lime_cli.run(spec, out=project.out)
    assert not project.out.exists()


def test_a_model_that_fails_on_every_row_stops_early_and_quotes_no_value(tmp_path):
    project = Project(tmp_path, rows=1000)
    project.run("data.rows=1")
    before = contents(project.out)
    project.poison(slice(None))
    ran = project.run()
    assert ran.exit_code == 3 and "ValueError: cannot score <value> (model.py, line" in ran.output
    assert "rows tried from all over the file" in ran.output and "Secret" not in ran.output
    assert contents(project.out) == before and not project.checkpoints()


def test_a_file_that_starts_with_bad_rows_is_finished(project):
    project.poison(range(63))
    assert project.run().exit_code == 1
    assert project.record["rows"] == {"read": 64, "explained": 1, "rejected": 63, "resumed": 0}
    assert list(pd.read_csv(project.out / "rejected_rows.csv")["QueryID"]) == list(project.data["id"][:63])


def test_a_run_whose_only_row_is_rejected_is_an_error(project):
    project.data["a"] = project.data["a"].astype(object).where(project.data.index > 0, "high")
    project.save()
    ran = invoke("run", project.spec, "--set", "data.rows=1")
    assert ran.exit_code == 3 and "the value of a" in ran.output
