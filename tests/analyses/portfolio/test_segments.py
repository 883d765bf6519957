"""Summaries by segment, and the direction of each input."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import lime_cli
from lime_cli.errors import LimeError
from tests.analyses.portfolio.support import REFERENCE, loans, run, score, spec
from tests.execution.support import Project, tables

ROWS = loans(90, 1).assign(channel=np.resize(["web", "branch", None], 90))
ROWS.loc[:6, "age"] = 90
KEYS = {"reasons": {"direction": "up"}, "whatIf": {"variables": ["debt"], "goal": {"below": 1}}}
SUMMARIES = ["summary", "fidelity_summary", "flag_summary", "reason_summary", "goal_summary"]


@pytest.fixture(scope="module")
def divided():
    return run(ROWS, by="channel", **KEYS)


def part(table, segment):
    rows = table[table["Segment"] == segment].drop(columns="Segment")
    return rows.sort_values(list(rows.select_dtypes(object))).reset_index(drop=True)


@pytest.mark.parametrize("segment", ["web", "(missing)"])
def test_a_segment_is_summed_up_as_if_it_ran_alone(divided, segment):
    alone = run(ROWS[ROWS["channel"].fillna("(missing)") == segment], **KEYS)
    for name in (*SUMMARIES, "drift"):
        assert len(alone[name])
        pd.testing.assert_frame_equal(part(divided[name], segment), part(alone[name], ""))


def test_importance_is_the_mean_size_of_the_contributions(divided):
    estimates = divided.parameter_estimates.query("Variable == 'debt'").merge(
        ROWS, left_on="QueryID", right_on="id"
    )
    expected = (
        estimates.groupby(["channel", "id"])["CenteredContribution"].sum().abs().groupby("channel").mean()
    )
    found = divided.summary.query("Variable == 'debt'").set_index("Segment")["MeanAbsCenteredContribution"]
    assert found[["branch", "web"]].tolist() == pytest.approx(expected.tolist())


def test_by_changes_nothing_else(divided):
    for name, plain in run(ROWS, **KEYS).items():
        found = divided[name][divided[name]["Segment"] == ""] if "Segment" in plain else divided[name]
        pd.testing.assert_frame_equal(found, plain, check_exact=True)


def test_an_explainer_gives_the_same_tables(divided):
    result = lime_cli.Explainer(spec(ROWS, by="channel", **KEYS)).explain(ROWS)
    for name in (*SUMMARIES, "drift", "drift_bins"):
        pd.testing.assert_frame_equal(result[name], divided[name])


def test_the_column_does_not_reach_the_model():
    model = LinearRegression().fit(REFERENCE[["age", "late"]], score(REFERENCE))
    keys = {"data": ROWS, "referenceData": REFERENCE, "model": model, "sampleSize": 50}
    result = lime_cli.run(keys | {"by": ["REGION", "late"]})
    assert set(result.summary["Variable"]) == {"age", "late"}
    assert list(result.summary["Segment"].unique()[:2]) == ["", "region=North, late=0"]
    pd.testing.assert_frame_equal(result.parameter_estimates, lime_cli.run(keys).parameter_estimates)


def test_segments_are_in_natural_order_and_rejected_rows_are_in_no_summary():
    rows = ROWS.assign(band=np.resize([10, 2, 1.5], 90), age=ROWS["age"].astype(object))
    rows.loc[0, "age"] = "old"
    drift = run(rows, by="band", surrogate=False).drift.query("Variable == '(score)'")
    assert drift[["Segment", "Queries"]].to_numpy().tolist() == [["", 89], ["1.5", 30], ["2", 30], ["10", 29]]


@pytest.mark.parametrize(("by", "words"), [("id", "more than 200 segments of id"), ("regoin", "region")])
@pytest.mark.parametrize("surrogate", [True, False])
def test_a_wrong_column_is_refused(by, words, surrogate):
    with pytest.raises(LimeError, match=words):
        run(loans(300, 1), by=by, surrogate=surrogate)


def test_an_explainer_says_which_column_its_rows_lack():
    with pytest.raises(LimeError, match="no column region"):
        lime_cli.Explainer(spec(by="region")).explain(ROWS.drop(columns="region"))


def test_a_resumed_run_has_the_same_segments(tmp_path):
    project = Project(tmp_path, by="kind", nThreads=1)
    project.run(out=tmp_path / "whole")
    project.interrupt()
    assert project.run().exit_code == 0 and project.record["rows"]["resumed"]
    assert tables(project.out) == tables(tmp_path / "whole") and b"NA" in tables(project.out)["drift.csv"]


@pytest.mark.parametrize("count", [30, 300])
def test_direction(count):
    def model(rows):
        crossed = 3 * rows["crossed"] * np.sign(rows["switch"])
        return (
            np.exp(2 * rows["skewed"]) - rows["falls"] * np.exp(rows["up"] / 2) + rows["bowl"] ** 2 + crossed
        )

    names = ["skewed", "falls", "up", "bowl", "crossed", "switch", "idle"]
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 7)), columns=names)
    result = lime_cli.run(
        {"data": rows[:count], "referenceData": rows, "model": model, "input": names, "sampleSize": 1000}
    )
    found = dict(result.summary[["Variable", "Direction"]].to_numpy())
    expected = {"skewed": "up", "falls": "down", "bowl": "both", "crossed": "both", "idle": ""}
    assert {name: found[name] for name in expected} == expected


def test_a_nominal_input_has_no_direction(divided):
    found = dict(divided.summary.query("Segment == ''")[["Variable", "Direction"]].to_numpy())
    assert found == {"debt": "up", "age": "down", "late": "up", "job": ""}


def test_with_a_decision_reasons_are_shares_of_the_adverse_queries():
    result = run(ROWS, by="region", decision={"adverseAbove": 2}, surrogate=False)
    adverse = ROWS.loc[(score(ROWS) > 2) & (ROWS["region"] == "North"), "id"]
    reasons, effects = (
        table[table["QueryID"].isin(adverse)] for table in (result.reasons, result.reason_effects)
    )
    found = part(result.reason_summary, "North").set_index("Variable")["ListedShare"]
    assert found.to_dict() == pytest.approx((reasons["Variable"].value_counts() / len(adverse)).to_dict())
    found = part(result.summary, "North").set_index("Variable")["MeanCenteredContribution"]
    assert found.to_dict() == pytest.approx(effects.groupby("Variable")["Effect"].mean().to_dict())


def test_texts_have_segments_too():
    rows = pd.DataFrame({"note": ["good good day", "bad day", "good night"], "desk": ["x", "y", "x"]})
    keys = {"input": {"variables": ["note"], "level": "text"}, "by": "desk", "sampleSize": 64}
    result = lime_cli.run({"data": rows, "model": lambda r: r["note"].str.contains("good") * 2.0, **keys})
    found = result.summary.set_index(["Segment", "Level"])["MeanCenteredContribution"]
    assert [found["", "good"], found["x", "good"]] == pytest.approx([4 / 3, 2], abs=0.05)
    assert "good" not in found["y"] and "drift" not in result


def test_a_flag_counts_once_for_a_query_however_many_tables_repeat_it():
    result = run(ROWS, surrogate=False, impute="mean", **KEYS)
    assert all(result[name]["Flags"].str.contains("imputed").any() for name in ("reason_gaps", "suggestions"))
    counts = result["flag_summary"].set_index("Flag")["Queries"]
    assert counts["imputed value"] == ROWS["debt"].isna().sum()
