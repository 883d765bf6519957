"""`decision`, and the notices that follow from it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import lime_cli
from lime_cli.output.console.explanations import of_queries
from tests.analyses.lime.explaining import explain_by_default as explain
from tests.analyses.lime.explaining import normal_frame

PEOPLE = normal_frame(["income", "debt", "age"])


def points(d):
    return 600 + 40 * d["income"] - 25 * d["debt"] + 0 * d["age"]


def test_adverse_queries_get_reasons_and_a_notice_on_a_points_scale():
    queries = pd.DataFrame({"income": [-1.0, 1, 0, 0.2], "debt": [2.0, -1, 0, 1], "age": 0.0})
    reasons = {"count": 3, "text": {"debt": {"text": "Too much debt", "code": "D01"}}}
    result = explain(points, PEOPLE, queries, decision={"adverseBelow": 600}, reasons=reasons)
    notices = result["notices"]
    assert list(notices) == [
        "QueryID",
        "ModelPrediction",
        "Code1",
        "Text1",
        "Code2",
        "Text2",
        "Code3",
        "Text3",
        "Note",
    ]
    assert notices.iloc[:, :7].to_numpy().tolist() == [
        ["1", 510, "D01", "Too much debt", "income", "income is -1", ""],
        ["4", 583, "D01", "Too much debt", "", "", ""],
    ]
    assert set(notices["Note"]) == {"No other input pushes the score down."}
    assert set(result["reason_effects"]["QueryID"]) == {"1", "4"} and len(result["explainer_fidelity"]) == 4
    nobody = explain(points, PEOPLE, queries, decision={"adverseBelow": 100}, reasons=reasons)
    assert nobody.passed and nobody["notices"].empty and list(nobody["notices"]) == list(notices)


def test_the_direction_of_points_is_never_guessed():
    with pytest.raises(lime_cli.LimeError, match="not a class probability"):
        explain(points, PEOPLE, PEOPLE[:1], reasons={})
    with pytest.raises(lime_cli.LimeError, match="contradicts decision"):
        explain(points, PEOPLE, PEOPLE[:1], reasons={"direction": "up"}, decision={"adverseBelow": 600})


def test_the_decision_is_a_probability_on_any_scale_and_other_keys_follow_it():
    def risk(d):
        return expit(d["debt"] - d["income"])

    options = {
        "scale": "logOdds",
        "whatIf": {"variables": "debt", "goal": "decision"},
        "reasons": {"baseline": "cutoff"},
    }
    result = explain(risk, PEOPLE, PEOPLE[:30], decision={"adverseAbove": 0.3}, **options)
    assert result["notices"]["QueryID"].astype(int).tolist() == list(
        np.flatnonzero(risk(PEOPLE[:30]) > 0.3) + 1
    )
    assert result["reason_gaps"]["Baseline"][0] == pytest.approx(logit(0.3), abs=0.05)
    assert result["suggestions"][["Side", "Goal"]].iloc[0].tolist() == ["below", pytest.approx(logit(0.3))]
    stated = explain(risk, PEOPLE, PEOPLE[:1], scale="logOdds", reasons={"baseline": {"cutoff": 0.3}})
    assert "0.3 is a probability of 0.574. For a probability of 0.3, write -0.8473" in stated.notes[-1]


def test_a_group_is_worded_by_the_member_that_drives_it():
    book = pd.DataFrame(
        {"late": np.resize([0, 0, 0, 1, 3.0], 200), "reports": np.resize([0, 0, 1, np.nan], 200)}
    )
    text = {
        "History": {"text": "Late payments", "missing": "No record", "code": "H"},
        "reports": {"code": "R"},
    }
    reasons = {"groups": {"History": ["late", "reports"]}, "text": text}
    queries = pd.DataFrame({"late": [0.0, 3], "reports": np.nan})

    def risk(d):
        return 0.2 * d["late"] + 0.3 * d["reports"].isna()

    notices = explain(risk, book, queries, decision={"adverseAbove": 0.1}, reasons=reasons)["notices"]
    assert notices[["Code1", "Text1"]].to_numpy().tolist() == [["R", "No record"], ["H", "Late payments"]]


def test_the_best_baseline_gives_points_below_the_most():
    book = pd.DataFrame({"years": np.arange(120.0) % 40, "home": np.resize(["own", "rent", "other"], 120)})

    def card(d):
        return np.select([d["years"] < 5, d["years"] < 20], [10, 60], 45) + d["home"].map(
            {"own": 50, "rent": 20, "other": 35}
        )

    result = explain(
        card, book, {"years": 30.0, "home": "rent"}, reasons={"baseline": "best", "direction": "down"}
    )
    assert result["reasons"][["Variable", "Effect"]].to_numpy().tolist() == [["home", -30], ["years", -15]]
    assert result["reason_gaps"]["Baseline"].item() == 110


def test_contributions_and_reasons_agree_where_only_some_queries_get_reasons():
    result = explain(
        lambda d: expit(d["debt"] * d["age"] - d["income"]),
        PEOPLE,
        PEOPLE[:20],
        decision={"adverseAbove": 0.6},
    )
    both = result["reason_effects"].merge(result["parameter_estimates"], on=["QueryID", "Variable"])
    assert 0 < len(both) < 60 and both["Effect"].equals(both["CenteredContribution"])


def test_a_cut_off_in_points_is_refused_for_a_function_of_probabilities():
    with pytest.raises(lime_cli.LimeError, match="gives probabilities, and 500 is not one"):
        explain(lambda d: expit(points(d) / 600), PEOPLE, PEOPLE[:3], decision={"adverseBelow": 500})


def test_the_cut_off_itself_reaches_the_goal_of_a_decision_but_not_a_stated_one():
    book = pd.DataFrame({"years": np.resize(np.arange(6.0), 120)})

    def outcomes(goal):
        options = {"decision": {"adverseBelow": 500}, "whatIf": {"variables": "years", "goal": goal}}
        result = explain(lambda d: 450 + 10 * d["years"], book, pd.DataFrame({"years": [2.0, 5]}), **options)
        return result["suggestions"][["Outcome", "Value"]].to_numpy().tolist()

    assert outcomes("decision") == [["one change", "5"], ["met", ""]]
    assert outcomes({"above": 500}) == [["none", ""], ["none", ""]]


def test_a_notice_that_rests_on_a_new_level_or_an_unexpected_blank_says_so():
    book = pd.DataFrame({"job": np.resize(["clerk", "cook"], 60), "debt": np.arange(60.0)})
    queries = pd.DataFrame({"job": ["A14", "cook", "cook"], "debt": [50, np.nan, 50]})

    def risk(d):
        return (d["job"] != "clerk") + d["debt"].fillna(90) / 100

    result = explain(risk, book, queries, decision={"adverseAbove": 1}, reasons={"count": 1})
    for table in ("explainer_fidelity", "reason_gaps"):
        assert result[table]["Flags"].tolist() == ["unseen level: job", "unexpected blank: debt", ""]
    first, second, third = result["notices"]["Note"]
    assert "level of job" in first and "no value of debt" in second and third == ""
    assert of_queries(result).count("no value of debt") == 1
