import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import spearmanr
from scipy.stats.contingency import association
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from lime_cli.analyses import context
from lime_cli.errors import ModelError, SpecError
from lime_cli.output.console import answers
from tests.analyses.support import dependence, normal, refusing_missing, run


def grid_of(values, **options):
    reference = pd.DataFrame({"x": values})
    return dependence(lambda rows: np.zeros(len(rows)), reference, **options)["partial_dependence"]


@pytest.fixture(scope="module")
def boosted():
    rows = normal("abc", 150).assign(job=np.resize(["u", "v", "w"], 150))
    classes = np.digitize(rows.a * rows.b + (rows.job == "v"), [-0.2, 0.6])
    encode = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    return make_pipeline(encode, GradientBoostingClassifier(n_estimators=8)).fit(rows, classes), rows


def test_curves_equal_scikit_learns_brute_method(boosted):
    from sklearn.inspection import partial_dependence

    model, rows = boosted
    rows = rows.assign(a=rows.a.round(), b=rows.b.round())  # so few values that both take them as the grid
    weights = np.random.default_rng(1).uniform(0.1, 3, len(rows))
    keys = {"predictedTarget": [0, 2], "weight": "w"}
    result = dependence(model, rows.assign(w=weights), keys, variables=["A", "job", ["a", "b"]])
    means, curves = result["partial_dependence"], result["ice_curves"]
    for names in (["a"], ["job"], ["a", "b"]):
        options = {"method": "brute", "categorical_features": ["job"]}
        average = partial_dependence(model, rows, names, sample_weight=weights, **options)["average"]
        ours = means[(means.Variable == names[0]) & (means.Variable2 == "".join(names[1:]))]
        np.testing.assert_allclose(ours.MeanPrediction, average[[0, 2]].ravel(), atol=1e-9)
    each = partial_dependence(model, rows, ["a"], method="brute", kind="individual")["individual"][[0, 2]]
    ours = curves[curves.Variable == "a"]
    np.testing.assert_allclose(ours.Prediction, each.ravel(), atol=1e-9)
    np.testing.assert_allclose(ours.CenteredPrediction, (each - each[:, :, :1]).ravel(), atol=1e-9)


def test_log_odds_are_averaged_on_their_own_scale(boosted):
    model, rows = boosted
    keys = {"predictedTarget": 1, "scale": "logOdds"}
    result = dependence(model, rows, keys, variables="a", grid={"a": [0.5]})
    expected = logit(model.predict_proba(rows.assign(a=0.5))[:, 1]).mean()
    assert result["partial_dependence"].MeanPrediction.item() == pytest.approx(expected)


def test_the_uniform_grid_is_that_of_sas(real_data):
    grid = grid_of(pd.read_csv(real_data / "hmeq.csv").DEBTINC, grid="uniform", nBins=50).Number.dropna()
    assert len(grid) == 50
    np.testing.assert_allclose(grid[:3], [0.5244992, 4.6630227, 8.8015461], atol=1e-7)


def test_the_standard_error_is_that_of_a_mean_in_blocks_of_any_size(monkeypatch):
    rows = normal("ab", 100)
    monkeypatch.setattr(context, "_ROWS_PER_CALL", 14)
    result = dependence(lambda r: 1e6 + r.a * r.b, rows, variables="a", grid={"a": [1, 3]})
    np.testing.assert_allclose(result["partial_dependence"].StdErr, rows.b.sem() * np.array([1, 3]))
    np.testing.assert_allclose(result["ice_curves"].Prediction[::2], 1e6 + rows.b)


def test_freq_equals_repeated_rows():
    rows = normal("ab", 60).assign(n=np.resize([1, 4, 0], 60))
    counted = dependence(lambda r: r.a * r.b, rows, {"freq": "n"}, nBins=7)
    repeated = dependence(lambda r: r.a * r.b, rows.loc[rows.index.repeat(rows.n), ["a", "b"]], nBins=7)
    pd.testing.assert_frame_equal(counted["partial_dependence"], repeated["partial_dependence"])


def test_a_sample_is_seeded_and_follows_the_weights():
    rows = normal("ab", 5000)
    rows["w"] = np.where(rows.b > 1, 50, 1)
    results = [
        dependence(lambda r: r.b, rows, {"weight": "w", "seed": seed}, variables="a", nBins=2, sampleSize=300)
        for seed in (1, 1, 2)
    ]
    first, again, other = (result["partial_dependence"].iloc[0] for result in results)
    assert first.MeanPrediction == again.MeanPrediction != other.MeanPrediction
    assert abs(first.MeanPrediction - np.average(rows.b, weights=rows.w)) < 3 * first.StdErr < 0.2
    sampled = results[0]["ice_rows"]
    assert len(sampled) <= 300
    np.testing.assert_array_equal(sampled.Number, rows.a[sampled.Row - 1])


def test_a_large_sample_is_averaged_in_full_and_shown_in_part():
    rows = normal("ab", 3000)
    result = dependence(lambda r: r.b, rows, variables="a", nBins=2, sampleSize=3000)
    np.testing.assert_allclose(result["partial_dependence"].MeanPrediction, rows.b.mean())
    assert len(result["ice_rows"]) == 1000
    np.testing.assert_array_equal(result["ice_curves"].Prediction[::2], rows.b[result["ice_rows"].Row - 1])


@pytest.mark.parametrize("values", [[1.5, np.inf, 2.5, np.nan], ["1.5x", "2.5x", None, "2.5x"]])
def test_missing_is_one_more_point(values):
    result = dependence(lambda rows: rows.x.isna() * 1.0, pd.DataFrame({"x": values}))["partial_dependence"]
    assert [value.rstrip("x") for value in result.Value] == ["1.5", "2.5", "(missing)"]
    assert list(result.MeanPrediction) == [0, 0, 1]


def test_rows_and_points_that_the_model_refuses_are_left_out_and_flagged():
    rows = normal("abc", 50)
    rows.loc[:9, "a"], rows.loc[5:19, "b"] = np.nan, np.nan
    result = dependence(refusing_missing(lambda r: r.c, "a"), rows, variables=["a", "b"], nBins=3)
    points = result["partial_dependence"]
    assert list(points.Variable[points.Value == "(missing)"]) == ["b"]
    np.testing.assert_allclose(points.MeanPrediction, rows.c[10:].mean())
    assert set(result["dependence_summary"].Flags) == {"reference rows left out: a"}


@pytest.mark.parametrize("grid", ["quantile", "uniform"])
@pytest.mark.parametrize("most", [6, 1000])
def test_an_integer_input_is_scored_at_the_whole_values_shown(grid, most):
    reference = pd.DataFrame({"x": np.random.default_rng(0).integers(most, size=500)})
    points = dependence(lambda rows: rows.x, reference, grid=grid)["partial_dependence"]
    assert len(points) == min(most, 50) == points.Value.nunique()
    assert [int(value) for value in points.Value] == pytest.approx(list(points.MeanPrediction))


def test_an_input_that_is_mostly_zero_has_a_full_grid():
    grid = grid_of(np.r_[np.zeros(9700), np.arange(300) + 0.5], nBins=20).Number
    assert grid[0] == 0
    np.testing.assert_allclose(grid[1:], (np.arange(19) + 0.5) * 300 / 19, atol=1)


def test_the_commonest_levels_are_shown_with_the_share_left_out():
    levels = [f"L{level:03}" for level in range(500) for _ in range(100 if level >= 495 else 1)]
    result = dependence(lambda rows: np.zeros(len(rows)), pd.DataFrame({"x": levels}), nBins=5)
    assert list(result["partial_dependence"].Value) == ["L495", "L496", "L497", "L498", "L499"]
    summary = result["dependence_summary"].iloc[0]
    assert (summary.LeftOutShare, summary.Flags) == (pytest.approx(495 / 995), "levels left out: x")


def test_grids_keep_to_the_bounds():
    keys = {"input": [{"variables": "a", "min": 0, "max": 1}]}
    for grid in ("uniform", "quantile"):
        points = dependence(lambda r: r.a, normal("a"), keys, grid=grid)["partial_dependence"]
        assert (points.Number.min(), points.Number.max(), len(points)) == (0, 1, 50)


def test_listed_values_are_used_as_they_are():
    rows = normal("a", 9).assign(job=np.resize(["Mgr", "Self", "Other"], 9))
    grid = {"a": [7, -1, "(missing)"], "JOB": ["self", "Mgr"]}
    points = dependence(lambda r: r.a.fillna(0), rows, grid=grid)["partial_dependence"]
    assert list(points.Value) == ["-1", "7", "(missing)", "Self", "Mgr"]


def test_opposite_slopes_are_flagged_and_fall_into_two_clusters():
    rows = normal("ac").assign(side=np.resize([1.0, -1.0], 400))
    result = dependence(lambda r: r.a * r.side + 3 * r.c, rows, variables=["a", "c"], clusters=2)
    hidden, plain = result["dependence_summary"].itertuples()
    assert (hidden.Range, hidden.Disagreement, hidden.Flags) == (pytest.approx(0), 1, "opposite effects")
    assert (plain.Disagreement, plain.Flags) == (0, "")
    curves = result["ice_rows"]
    assert set(zip(curves.Cluster[:400], rows.side, strict=True)) in ({(1, 1), (2, -1)}, {(2, 1), (1, -1)})
    assert set(curves.Cluster[400:]) == {1}
    assert "a: The average hides an interaction" in answers.dependence(result)


def test_an_effect_on_few_rows_is_disagreement_but_not_opposition():
    rows = normal("a").assign(b=np.resize([1.0] + [0.0] * 9, 400))
    summary = dependence(lambda r: r.a * r.b, rows, variables="a")["dependence_summary"].iloc[0]
    assert (summary.Disagreement, summary.Flags) == (pytest.approx(0.9), "")


def test_associations_equal_their_textbook_measures():
    rows = normal("abcd")
    rows["b"] = np.exp(rows.a + 0.3 * rows.b)
    rows["c"], rows["d"] = (np.array(list("uvw"))[np.digitize(x, [-1, 1])] for x in (rows.c, rows.c + rows.d))
    summary = dependence(lambda r: r.a, rows, nBins=2)["dependence_summary"]
    assert list(summary.CorrelatedWith) == ["b", "a", "d", "c"]
    assert summary.Correlation[0] == pytest.approx(spearmanr(rows.a, rows.b)[0])
    assert summary.Correlation[2] == pytest.approx(association(pd.crosstab(rows.c, rows.d)))
    assert list(summary.Flags[:2]) == ["correlated: b", "correlated: a"]


def test_a_column_of_the_model_need_not_be_an_input():
    points = dependence(lambda r: r.a + r.b, normal("ab"), {"input": "a"}, variables="b")[
        "partial_dependence"
    ]
    np.testing.assert_allclose(points.MeanPrediction, points.Number + normal("ab").a.mean())


def test_dummy_columns_move_together():
    rows = pd.DataFrame({"u": [1, 0, 0], "v": [0, 1, 1]})
    keys = {"input": [{"variables": ["u", "v"], "oneHot": "kind"}]}
    points = dependence(lambda r: r.u + 10 * r.v, rows, keys)["partial_dependence"]
    assert list(points.MeanPrediction) == [1, 10]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": "agee"}, "did you mean age"),
        ({"variables": [["age", "AGE"]]}, "two different inputs"),
        ({"variables": [["age", "b", "job"]]}, "at most 2"),
        ({"variables": "age", "grid": {"b": [1]}}, "has a grid but no curve"),
        ({"grid": {"age": ["old"]}}, "old is not a number"),
        ({"grid": {"age": ["inf"]}}, "not a legal value"),
        ({"grid": {"job": ["Slef"]}}, "did you mean Self"),
        ({"variables": [["age", "b"]], "nBins": 300}, "at most 40,000 grid points"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(SpecError, match=message):
        dependence(lambda r: r.age, normal(["age", "b"]).assign(job="Self"), **options)


def test_a_value_that_the_model_refuses_is_traced_to_its_curve():
    with pytest.raises(ModelError, match="Partial dependence on a failed"):
        run(lambda r: r.a.where(r.a < 9), normal("ab"), partialDependence={"grid": {"a": [1, 10]}})


@pytest.mark.parametrize("grid", ["quantile", "uniform"])
@pytest.mark.parametrize("spelling", [None, "%d/%m/%Y"])
def test_a_curve_along_dates_spans_them_in_order(grid, spelling):
    days = pd.date_range("2020-01-01", periods=1000)
    rows = pd.DataFrame({"opened": days.strftime(spelling) if spelling else days})

    def age(frame):
        return (pd.to_datetime(frame["opened"], format=spelling) - days[0]).dt.days

    options = {"grid": grid, "nBins": 10, "sampleSize": 5}
    result = run(age, rows, rows[500:501], partialDependence=options, whatIf={"variables": ["opened"]})
    expected = np.arange(0, 1000, 111) if grid == "uniform" else np.arange(50, 1000, 100)
    assert list(result["partial_dependence"].MeanPrediction) == pytest.approx(expected, abs=1)
    assert result["dependence_summary"].LeftOutShare[0] == 0
    assert result["what_if"].Prediction.is_monotonic_increasing


def test_the_console_shows_both_ends_of_a_curve_and_its_missing_point():
    rows = pd.DataFrame({"a": [*range(1001, 1041), np.nan]})
    shown = answers.dependence(dependence(lambda frame: frame["a"].fillna(0) * 0, rows)).replace(",", "")
    assert all(value in shown for value in ("1001", "1040", "(missing)", "12 of 41 points"))
