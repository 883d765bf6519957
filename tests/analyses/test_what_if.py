import numpy as np
import pandas as pd
import pytest

from lime_cli.analyses.grids import chart_grid, spread_grid
from lime_cli.data.profile import profile
from lime_cli.errors import SpecError
from lime_cli.output.console.explanations import of_queries
from lime_cli.spec.options import InputGroup
from tests.analyses.support import normal, refusing_missing, run

EVEN = pd.DataFrame({"a": np.linspace(0, 10, 201), "b": np.random.default_rng(0).permutation(201) / 20})


def suggest(model, queries, goal, reference=EVEN, keys=None, **options):
    options = {"variables": list(reference), "goal": goal, **options}
    return run(model, reference, queries, whatIf=options, **keys or {})["suggestions"]


def test_a_curve_passes_once_through_the_querys_own_value_and_score():
    queries = {"a": [2.512, 3.0, 99.0, np.nan], "b": 1.0}
    reference = pd.DataFrame({"a": [1.0, 2, 3, 4, np.nan], "b": range(5)})
    result = run(lambda r: r.a.fillna(-1) ** 2 + r.b, reference, queries, whatIf={"variables": "A"})
    curves = result["what_if"]
    assert curves.groupby("QueryID").Value.agg(" ".join).tolist() == [
        "1 2 2.512 3 4 (missing)",
        "1 2 3 4 (missing)",
        "1 2 3 4 99 (missing)",
        "1 2 3 4 (missing)",
    ]
    np.testing.assert_allclose(curves.Prediction, curves.Number.fillna(-1) ** 2 + 1)
    own = curves[curves.IsQueryValue]
    assert list(own.Value) == ["2.512", "3", "99", "(missing)"]
    assert list(own.Prediction) == list(result["explainer_fidelity"].ModelPrediction)


def test_curves_of_levels_include_an_unseen_one_for_every_target():
    def model(rows):
        size = rows.job.map({"u": 1, "v": 2, "new": 3}).fillna(0)
        return pd.DataFrame({"up": size, "down": -size})

    keys = {"whatIf": {}, "predictedTarget": ["up", "down"]}
    curves = run(model, pd.DataFrame({"job": ["v", "u"]}), {"job": ["new", "u", None]}, **keys)["what_if"]
    assert " ".join(curves.Value) == "u v new u v new u v u v u v (missing) u v (missing)"
    assert list(curves.Prediction) == [1, 2, 3, -1, -2, -3, 1, 2, -1, -2, 1, 2, 0, -1, -2, 0]


def test_many_inputs_each_move_alone():
    reference = normal([f"x{at}" for at in range(40)], 30)
    curves = run(lambda r: r.sum(axis=1), reference, reference[:1] * 0, whatIf={"nBins": 3})["what_if"]
    assert len(curves) == 40 * 4
    np.testing.assert_allclose(curves.Prediction, curves.Number)


def test_a_model_that_refuses_missing_values_gets_none():
    reference = EVEN.mask(EVEN < 1)
    result = run(refusing_missing(lambda r: r.a, "a"), reference, {"a": [2.0], "b": 3.0}, whatIf={})
    assert list(result["what_if"].query("Value == '(missing)'").Variable) == ["b"]


def test_charts_of_a_few_queries_get_curves_unasked(tmp_path):
    pytest.importorskip("matplotlib")
    output = {"dir": tmp_path, "plots": "svg"}
    assert set(run(lambda r: r.a, EVEN, EVEN[:1], output=output)["what_if"].Variable) == {"a", "b"}


def test_each_input_that_is_enough_is_listed_with_the_smallest_change_first():
    found = suggest(lambda r: r.a + 2 * r.b, {"a": [8.0, 1.0], "b": [3.0, 1.0]}, {"below": 10})
    assert list(found.Outcome) == ["one change", "one change", "met"]
    assert list(found.Text[:2]) == ["Change b from 3 to 0.99.", "Change a from 8 to 3.99."]
    np.testing.assert_allclose(found.NewPrediction[:2], [9.98, 9.99])
    np.testing.assert_allclose(found.Distance[:2], np.array([2.01, 4.01]) / EVEN.a.std())


def test_the_nearest_of_several_crossings_wins_unless_a_direction_forbids_it():
    def values(**direction):
        options = {"variables": "a", "direction": direction}
        return suggest(lambda r: (r.a - 5) ** 2, {"a": [4.5], "b": 0}, {"above": 4}, **options).Value.item()

    assert (values(), values(a="up")) == ("2.99", "7.01")


def test_two_inputs_move_only_when_one_is_not_enough():
    found = suggest(lambda r: r.a + r.b, {"a": [1.0], "b": 2.0}, {"above": 16}).iloc[0]
    assert (found.Outcome, found.Variable, found.Variable2) == ("two changes", "a", "b")
    assert found.NewPrediction == pytest.approx(float(found.Value) + float(found.Value2))
    assert found.NewPrediction > 16
    assert found.Distance == pytest.approx(6.5 * 2**0.5 / EVEN.a.std(), rel=0.003)


def test_a_pair_may_hold_a_level_and_need_not_help_one_at_a_time():
    reference = EVEN[["a"]].assign(job=np.resize(["u", "v", "w"], 201))
    queries = {"a": [1.0], "job": "u"}
    found = suggest(lambda r: (r.a >= 7.25) * (r.job == "w") * 1.0, queries, {"above": 0.5}, reference)
    assert found.Text.item() == "Change a from 1 to 7.25 and job from u to w."


def test_bounds_and_unlisted_inputs_hold_and_none_is_said_plainly():
    keys = {"input": [{"variables": "a", "min": 5}, "b"]}
    found = suggest(lambda r: r.a + r.b, {"a": [8.0], "b": 3.0}, {"below": 7}, keys=keys, variables="a")
    assert (found.Outcome.item(), found.Variable.item()) == ("none", "")
    assert found.Text.item().startswith("No change to a was found")


def test_a_count_moves_in_whole_steps_and_must_pass_the_goal_not_touch_it():
    reference = pd.DataFrame({"n": range(12)})
    found = suggest(lambda r: 0.1 * r.n + 0.7 - 0.7, {"n": [9, 2]}, {"below": 0.2}, reference)
    assert list(found.Value) == ["1", "1"]


def test_a_missing_value_may_be_given_unless_it_has_a_direction():
    def outcome(**direction):
        queries, options = {"a": [np.nan], "b": 0}, {"variables": "a", "direction": direction}
        return suggest(lambda r: r.a.fillna(20), queries, {"below": 3}, **options).Text.item()

    assert outcome() == "Change a, which is missing, to 2.99."
    assert outcome(a="down").startswith("No change")


def test_suggestions_hold_when_scored_again_and_do_not_depend_on_other_queries():
    def model(rows):
        return np.sin(rows.a) + rows.b * rows.c / 4 + rows.d / 3

    reference, queries = normal("abcd"), normal("abcd", 30, seed=1)
    found = suggest(model, queries, {"below": -1.6}, reference)
    assert {"one change", "two changes"} <= set(found.Outcome)
    for row in found.query("Variable != ''").itertuples():
        changes = {row.Variable: row.Value, row.Variable2 or row.Variable: row.Value2 or row.Value}
        changed = queries.iloc[[int(row.QueryID) - 1]].assign(**{k: float(v) for k, v in changes.items()})
        assert model(changed).item() == pytest.approx(row.NewPrediction)
        assert row.NewPrediction < -1.6
    backwards = suggest(model, queries[:9][::-1], {"below": -1.6}, reference)
    order = backwards.QueryID.astype(int).mul(-1).argsort(kind="stable")
    assert list(backwards.Text[order]) == list(found.Text[: len(order)])


def test_the_console_shows_on_which_side_of_the_goal_a_score_lies():
    options = {"variables": "a", "goal": {"below": 1000}}
    text = of_queries(run(lambda r: 995 + r.a, EVEN, {"a": [8.0], "b": 0}, whatIf=options))
    assert "* Change a from 8 to 4.99. The score is then 999.99." in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": {"below": 1}}, "list the inputs that may change"),
        ({"variables": "a", "goal": {"below": 1, "above": 0}}, "either below or above"),
        ({"variables": "a", "direction": {"a": "up"}}, "no effect without a goal"),
        ({"variables": "a", "goal": {"below": 1}, "direction": {"b": "up"}}, "may not change"),
        ({"variables": "job", "goal": {"below": 1}, "direction": {"job": "up"}}, "nominal"),
        ({"variables": "c"}, "c is not the name of one input"),
    ],
)
def test_wrong_options_are_refused(options, message):
    rows = EVEN.assign(job="u")
    with pytest.raises(SpecError, match=message):
        run(lambda r: r.a, rows, rows[:1], whatIf=options)


def test_a_goal_is_one_targets_probability():
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression().fit(EVEN, EVEN.a // 6)
    with pytest.raises(SpecError, match=r"write 20% as 0\.2"):
        suggest(model, EVEN[:1], {"below": 20}, keys={"predictedTarget": 1})
    with pytest.raises(SpecError, match="name one predictedTarget"):
        suggest(model, EVEN[:1], {"below": 0.2}, keys={"predictedTarget": [0, 1]})


def test_dates_truth_values_and_dummy_columns_vary_as_levels():
    reference = pd.DataFrame(
        {
            "day": pd.to_datetime(["2020-01-01", "2021-06-01", None, "2021-06-01"]),
            "owner": [True, False, False, False],
            "u": [1, 0, 0, 1],
            "v": [0, 1, 1, 0],
        }
    )
    keys = {"input": ["day", "owner", {"variables": ["u", "v"], "oneHot": "kind"}], "reasons": {}}
    options = {"variables": ["day", "owner", "kind"], "goal": {"below": 6.5}}

    def model(rows):
        return (rows.day.dt.year == 2020) + 2.0 * rows.owner + 4 * rows.u + 8 * (rows.u + rows.v - 1)

    result = run(model, reference, reference[:1], whatIf=options, partialDependence={}, **keys)
    assert list(result["suggestions"].Text) == [
        "Change day from 2020-01-01 to 2021-06-01.",
        "Change owner from True to False.",
        "Change kind from u to v.",
    ]
    np.testing.assert_allclose(result["reasons"].Effect, [2, 1.5, 0.75])
    assert list(result["what_if"].Prediction) == [7, 6, 6, 5, 7, 7, 3]


def test_curves_for_charts_leave_no_long_gap_in_a_thin_tail():
    wages = np.append(np.linspace(20, 100, 950), np.linspace(100, 400, 50))
    item = profile(pd.Series(wages, name="wage"), InputGroup(variables=["wage"]), *np.ones((2, 1000)))
    points = chart_grid(item, 50).numbers
    assert len(points) <= 50 and np.diff(points).max() <= np.ptp(points) / 24 + 1e-9
    assert np.diff(spread_grid(item, 50).numbers).max() > np.ptp(points) / 4
