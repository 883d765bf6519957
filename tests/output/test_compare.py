"""Comparing decisions, reasons and whole batches. The scorecards are additive, so every answer is known."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import lime_cli
from lime_cli.output.compare import Comparison
from lime_cli.output.folder import FinishedRun
from tests.analyses.portfolio.support import decile_psi
from tests.invoking import invoke

OLD, NEW = pd.Series({"a": 3.0, "b": 2, "c": 1}), pd.Series({"a": 1.0, "b": 2, "c": 3})
DECIDING = {"decision": {"adverseAbove": 1}, "reasons": {"count": 2, "minShare": 0}}


def customers(count, seed):
    rows = pd.DataFrame(np.random.default_rng(seed).normal(size=(count, 3)), columns=OLD.index)
    return rows.assign(id=[f"{seed}-{row}" for row in range(count)])


REFERENCE, MAY = customers(300, 0), customers(120, 1)
JUNE = customers(150, 2).eval("b = b + 1")


def points(rows, weights):
    return (rows[OLD.index] - REFERENCE[OLD.index].mean()) * weights


def total(rows, weights):
    return rows["a"] * weights["a"] + rows["b"] * weights["b"] + rows["c"] * weights["c"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def make(rows, weights=OLD, id="id", **keys):
        spec = {"data": {"path": rows, "id": id}, "referenceData": REFERENCE, "input": list(OLD.index)}
        spec |= {"model": lambda rows: total(rows, weights), "sampleSize": 64, "nThreads": 1}
        lime_cli.run(spec | keys, out=(out := tmp_path_factory.mktemp("run")))
        return out

    return make


@pytest.fixture(scope="module")
def may(run):
    return run(MAY, **DECIDING)


@pytest.fixture(scope="module")
def retrained(run):
    return run(MAY[::-1], NEW, **DECIDING)


def compared(*arguments, code=0):
    ran = invoke("compare", *arguments, "--json")
    document = json.loads(ran.stdout)
    assert ran.exit_code == document["exitCode"] == code, ran.stderr
    return document


def by_input(document, table, column):
    return {row["Input"]: row[column] for row in document[table]}


@pytest.mark.parametrize("surrogate", [True, False])
def test_flipped_decisions_and_changed_reasons(run, surrogate):
    runs = [run(MAY, weights, surrogate=surrogate, **DECIDING) for weights in (OLD, NEW)]
    was, now = (total(MAY, weights) > 1 for weights in (OLD, NEW))
    lists = [
        [list(row[row > 0].nlargest(2).index) for _, row in points(MAY[was & now], weights).iterrows()]
        for weights in (OLD, NEW)
    ]
    first = sum(a[0] != b[0] for a, b in zip(*lists, strict=True))
    other = sum(set(a) != set(b) for a, b in zip(*lists, strict=True))
    document = compared(*runs)
    assert document["counts"] == {
        **{"shared": 120, "onlyInA": 0, "onlyInB": 0, "withReasonsInBoth": (was & now).sum()},
        **{"newlyAdverse": (now & ~was).sum(), "noLongerAdverse": (was & ~now).sum()},
        **{"otherFirstReason": first, "otherReasons": other},
    }
    leaders = points(MAY[now], NEW).idxmax(axis=1).value_counts(normalize=True)
    assert {row["Reason"]: row["FirstShareB"] for row in document["reasons"]} == pytest.approx(dict(leaders))
    for option, value in {
        "--max-flips": (was != now).mean(),
        "--max-first-reason-changes": first / (was & now).sum(),
        "--max-reason-changes": other / (was & now).sum(),
    }.items():
        assert [invoke("compare", *runs, option, value + step).exit_code for step in (1e-6, -1e-6)] == [0, 1]


def test_global_importance(may, retrained):
    document = compared(may, retrained)
    before, after = (points(MAY, weights).abs().mean() for weights in (OLD, NEW))
    assert by_input(document, "importance", "ImportanceB") == pytest.approx(dict(after))
    moved = (before / before.sum() - after / after.sum()).abs().sum() / 2
    assert document["measures"]["importanceChange"] == pytest.approx(moved)


def test_two_months_say_which_input_moved_the_mean_score(run, may):
    june = run(JUNE.assign(region=np.resize(["x", "y"], len(JUNE))), by="region", **DECIDING)
    document = compared(may, june)
    expected = (JUNE[OLD.index].mean() - MAY[OLD.index].mean()) * OLD
    assert by_input(document, "shifts", "Shift") == pytest.approx({**expected, "(baseline)": 0})
    assert document["shifts"][0]["Input"] == "b" and document["counts"]["shared"] == 0
    assert document["scores"][0]["AdverseShareB"] == pytest.approx((total(JUNE, OLD) > 1).mean())
    assert document["measures"]["scorePSI"] == pytest.approx(decile_psi(total(MAY, OLD), total(JUNE, OLD)))
    assert by_input(document, "drift", "PSI")["a"] == pytest.approx(
        decile_psi(MAY["a"], JUNE["a"], REFERENCE["a"])
    )
    assert "What Moved the Mean Score" in invoke("compare", may, june).stdout
    assert not compared(may, june, "--max-psi", 0.1, code=1)["passed"]
    assert "no query in common" in compared(may, june, "--max-flips", 1, code=3)["error"]


def test_row_numbers_match_only_within_one_file(run):
    first = run(MAY, id=None)
    assert compared(first, run(MAY, NEW, id=None))["counts"]["shared"] == 120
    numbered = MAY.assign(id=range(1, 121))
    for other in (run(MAY[::-1], id=None), run(numbered)):
        document = compared(first, other)
        assert document["counts"]["shared"] == 0 and "predictionChange" not in document["measures"]
        assert "data.id" in compared(first, other, "--threshold", 1, code=3)["error"]


def test_a_decision_holds_in_log_odds_and_for_the_run_that_lacks_one(run):
    def scored(weights, **keys):
        return run(
            MAY, model=lambda rows: expit(total(rows, weights)), scale="logOdds", surrogate=False, **keys
        )

    document = compared(scored(OLD), scored(NEW, decision={"adverseBelow": 0.3}))
    was, now = (expit(total(MAY, weights)) < 0.3 for weights in (OLD, NEW))
    assert document["counts"]["newlyAdverse"] == (now & ~was).sum() > 0


def test_a_change_of_method_is_no_change_of_model(run, may):
    longer = run(MAY, **DECIDING | {"reasons": {"count": 3, "minShare": 0}})
    assert compared(may, longer)["measures"]["reasonChanges"] == 0
    best = run(MAY, **DECIDING | {"reasons": {"count": 2, "minShare": 0, "baseline": "best"}})
    document = compared(may, best, "--max-reason-changes", 0)
    assert "reasonChanges" not in document["measures"] and "reasons.baseline" in " ".join(document["notes"])


def test_a_folder_of_format_1_is_compared_by_its_predictions(tmp_path):
    kept = shutil.copytree(Path(__file__).parents[1] / "execution/format-1", tmp_path / "kept")
    ids = FinishedRun(kept).table("explainer_fidelity")["QueryID"]
    spec = {
        "data": {"path": MAY[:3].assign(id=ids), "id": "id"},
        "referenceData": REFERENCE,
        "input": ["a", "b"],
    }
    lime_cli.run(spec | {"model": lambda rows: rows["a"], "sampleSize": 32}, out=tmp_path / "new")
    document = compared(kept, tmp_path / "new", "--threshold", 0)
    assert list(document["measures"]) == ["predictionChange"] and "method differs" in document["notes"][0]
    assert "importance" not in document and "shifts" not in document


def test_a_limit_that_cannot_be_checked_is_an_error(run, may):
    plain = run(MAY, surrogate=False)
    for option, words in {"--max-reason-changes": "no reasons", "--threshold": "surrogate: false"}.items():
        assert words in compared(may, plain, option, 1, code=3)["error"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json", "html"])
def test_the_file_has_the_format_of_its_name_and_replaces_only_a_comparison(
    run, may, retrained, tmp_path, suffix
):
    path = tmp_path / f"moves.{suffix}"
    for other in (run(JUNE[:30], surrogate=False), retrained):
        assert invoke("compare", may, other, "--out", path).exit_code == 0
    readers = {
        "csv": lambda: pd.read_csv(path, keep_default_na=False),
        "parquet": lambda: pd.read_parquet(path),
        "json": lambda: pd.DataFrame(json.loads(path.read_text())["queries"]),
    }
    if suffix in readers:
        expected = Comparison(FinishedRun(may), FinishedRun(retrained)).queries
        pd.testing.assert_frame_equal(readers[suffix](), expected, check_dtype=False)
    else:
        assert "Queries That Moved Most" in path.read_text()
    path.write_text("precious")
    assert invoke("compare", may, retrained, "--out", path).exit_code == 3 and path.read_text() == "precious"


def test_another_format_is_refused(may, tmp_path):
    ran = invoke("compare", may, may, "--out", tmp_path / "moves.xlsx")
    assert ran.exit_code == 2 and ".parquet" in ran.stderr and not any(tmp_path.iterdir())


def test_two_ordinary_months_need_no_note_and_gates_are_listed_as_in_a_run(run, may, tmp_path):
    june = run(JUNE, **DECIDING)
    ran = invoke("compare", may, june, "--out", page := tmp_path / "months.html")
    assert ran.stderr == ""
    assert all(
        "These files differ between the runs: data." in text for text in (ran.stdout, page.read_text())
    )
    gates = compared(may, june, "--max-psi", 0, code=1)["gates"]
    of_a_run = FinishedRun(may).record["gates"]
    assert gates.keys() == of_a_run.keys() and gates["verdicts"][0].keys() == of_a_run["verdicts"][0].keys()
    assert (gates["passed"], gates["verdicts"][0]["gate"]) == (False, "--max-psi")
