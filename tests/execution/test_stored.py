"""Folders that releases wrote. They are never written again: they stand for those that users keep."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from lime_cli.output.folder import FinishedRun
from tests.execution.support import contents, invoke


@pytest.fixture
def stored(tmp_path):
    return lambda name: shutil.copytree(Path(__file__).parent / name, tmp_path / name)


@pytest.mark.parametrize("version", [1, 2])
def test_a_folder_of_each_format_still_opens(project, stored, version):
    finished = FinishedRun(kept := stored(f"format-{version}"))
    assert finished.record["formatVersion"] == version
    assert all(
        len(finished.table(name)) == entry["rows"] for name, entry in finished.record["tables"].items()
    )
    assert finished.table("parameter_estimates", ["00123"])["Estimate"].tolist() == pytest.approx([1, 2, -3])
    assert invoke("compare", kept, kept, "--threshold", 0).exit_code == 0
    assert project.run(out=kept).exit_code == 0
    assert set(contents(kept)) == {*FinishedRun(kept).record["files"], "run.json", ".gitattributes"}


def test_format_2_keeps_its_tables_of_decisions_and_segments(stored):
    finished = FinishedRun(kept := stored("format-2"))
    assert finished.table("notices")[["QueryID", "Code1", "Code2"]].to_numpy().tolist() == [["=b", "b", "A1"]]
    assert set(finished.table("summary")["Segment"]) == {"", "north", "south"}
    assert all(map(finished.has, ("drift", "interactions", "monotonicity")))
    compared = invoke("compare", stored("format-1"), kept, "--max-prediction-change", 0)
    assert compared.exit_code == 0 and "The method differs" in compared.output
    pytest.importorskip("matplotlib")
    assert invoke("report", kept).exit_code == 0


@pytest.mark.parametrize(("slope", "code"), [(2, 0), (2.01, 1)])
def test_replay_checks_the_estimates_of_the_first_default_width(stored, tmp_path, slope, code):
    rows = pd.DataFrame({"id": ["00123", "=b", "c"], "a": [1, 2, 0], "b": [2, 0, 1]})
    rows.to_csv(data := tmp_path / "rows.csv", index=False)
    # At the query, where a is 1, the score does not depend on the slope.
    (model := tmp_path / "model.py").write_text(f"def f(x): return 3 + {slope} * (x.a - 1) - 3 * x.b")
    files = f"data.path={data}", f"referenceData.path={data}", "model.path=", f"model.code={model}"
    settings = [f"--set={text}" for text in (*files, "model.function=f")]
    ran = invoke("replay", stored("format-1"), "--query", "00123", "--allow-changes", *settings)
    assert ran.exit_code == code and "left out: CenteredContribution in parameter_estimates" in ran.output
    assert ("Estimate differs by up to 0.01" in ran.output) == bool(code)


@pytest.mark.parametrize("query", [1, 2])
def test_replay_reads_codes_and_reasons_as_the_first_release_did(stored, monkeypatch, query):
    pytest.importorskip(
        "scipy", "1.15", reason="older libraries draw other rows than the folder's, in any release"
    )
    monkeypatch.chdir(stored("format-1-replay"))
    ran = invoke("replay", "codes", "--query", query)
    assert ran.exit_code == 0 and "left out: CenteredContribution in parameter_estimates" in ran.output
    assert "; suggestions." in ran.output  # debt is no longer moved without its ratio to income


def test_replay_leaves_out_only_a_text_whose_words_have_changed(stored, monkeypatch):
    monkeypatch.chdir(stored("format-1-replay"))
    plain, emoji = (invoke("replay", "emoji", "--query", query) for query in (1, 2))
    assert plain.exit_code == 0 and "left out: Flags in explainer_fidelity." in plain.output
    assert emoji.exit_code == 0 and "left out: parameter_estimates;" in emoji.output
