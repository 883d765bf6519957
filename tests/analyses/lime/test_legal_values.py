import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from lime_cli.errors import LimeError, SpecError
from tests.analyses.lime.explaining import Recorder, estimates, explain, fidelity, normal_frame

COUNTS = normal_frame("x").assign(count=np.random.default_rng(0).poisson(1.5, 400).clip(0, 10))


@pytest.mark.parametrize(
    "options", [{}, {"sampling": "random"}, {"representation": "bins"}, {"exponentialKernel": 0.5}]
)
def test_a_count_stays_whole_and_within_bounds(options):
    model = Recorder(lambda d: np.log1p(d["count"]) + d["x"])
    inputs = ["x", {"variables": "count", "min": 0, "max": 10, "integer": True}]
    result = explain(model, COUNTS, pd.DataFrame({"x": 0.0, "count": [0, 1, 10]}), input=inputs, **options)
    assert model.seen["count"].dtype == np.int64
    assert set(model.seen["count"]) <= set(range(11))
    assert len(result["explainer_fidelity"]) == 3


def test_without_bounds_the_error_names_the_input_and_the_key():
    logged = FunctionTransformer(np.log1p)
    model = make_pipeline(logged, LinearRegression()).fit(COUNTS.assign(x=COUNTS["x"] + 50), COUNTS["x"])
    with pytest.raises(LimeError, match="set min for count"):
        explain(model, COUNTS.assign(x=COUNTS["x"] + 50), {"x": 50.0, "count": 0}, exponentialKernel=1)


def test_draws_are_truncated_not_piled_on_the_bound():
    model = Recorder(lambda d: d["x"])
    options = {"sampling": "random", "exponentialKernel": 1}
    explain(model, normal_frame("x"), {"x": 0.5}, input={"variables": "x", "min": 0, "max": 2}, **options)
    assert stats.kstest(model.sample["x"], stats.truncnorm(-0.5, 1.5, loc=0.5).cdf).pvalue > 0.01
    assert model.sample["x"].nunique() == 5000


def test_a_stated_bound_rejects_a_query_and_a_reference_bound_gives_way():
    queries, model = pd.DataFrame({"x": [0.0, 9.0]}), Recorder(lambda d: d["x"])
    stated = explain(model, normal_frame("x"), queries, input={"variables": "x", "max": 5})
    assert stated["rejected_rows"].to_numpy().tolist() == [
        ["2", "the value of x is above its max; correct it or raise max"]
    ]
    assert model.seen["x"].max() <= 5
    learnt = explain(model, normal_frame("x"), queries[1:], input={"variables": "x", "max": "reference"})
    assert estimates(learnt)["x"] == pytest.approx(1)
    assert model.seen["x"].max() == 9


def test_a_rare_whole_number_still_varies():
    reference = normal_frame("x").assign(flag=[1] + [0] * 399)
    inputs = ["x", {"variables": "flag", "min": 0, "max": 1, "integer": True}]
    result = explain(lambda d: d["x"] + 3 * d["flag"], reference, reference[1:2], input=inputs)
    assert estimates(result)["flag"] == pytest.approx(3)


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("kind", [int, bool, float])
def test_dummy_columns_are_one_input(drop_first, kind):
    regions = pd.Series(["east", "north", "south", "west"][int(not drop_first) :] * 140)[:400]
    dummies = pd.get_dummies(regions, drop_first=drop_first, dtype=kind)
    reference = normal_frame("x").join(dummies)
    model = Recorder(lambda d: d["x"] + 2.0 * d["north"] + 5.0 * d["west"])
    inputs = ["x", {"variables": list(dummies), "level": "nominal", "oneHot": "region"}]
    result = explain(model, reference, reference[2:3], input=inputs)
    assert set(model.seen[list(dummies)].sum(axis=1)) == ({0, 1} if drop_first else {1})
    assert (model.seen["north"].dtype == bool) == (kind is bool)
    expected = {"region north": -3, "region south": -5, "region west": 0}
    expected |= {"region (none)": -5} if drop_first else {}
    assert estimates(result).filter(like="region").to_dict() == pytest.approx(expected)


def test_a_query_with_two_dummies_on_is_rejected():
    reference = pd.DataFrame({"a": [1, 0] * 5, "b": [0, 1] * 5})
    queries = pd.DataFrame({"a": [1, 1], "b": [0, 1]})
    result = explain(lambda d: d["a"], reference, queries, input={"variables": ["a", "b"], "oneHot": "g"})
    assert result["rejected_rows"]["QueryID"].tolist() == ["2"]


def test_a_column_that_the_model_encodes_cannot_be_an_interval():
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LinearRegression())
    model.fit(COUNTS[["count"]], COUNTS["x"])
    with pytest.raises(SpecError, match="set level: nominal"):
        explain(model, COUNTS, COUNTS[:1], input={"variables": "count", "level": "interval"})


def test_levels_that_the_model_does_not_know_are_flagged_or_refused():
    training = pd.DataFrame({"region": ["north", "south"] * 10})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LinearRegression()).fit(
        training, [0, 1] * 10
    )
    reference = pd.DataFrame({"region": ["north", "south", "east", "north"]})
    result = explain(model, reference, reference[1:3])
    assert ["unseen level: region" in cell for cell in result["explainer_fidelity"]["Flags"]] == [False, True]
    assert any("25% of the reference rows" in note for note in result.notes)
    with pytest.raises(LimeError, match=r"No reference value of region.*north, south"):
        explain(model, pd.DataFrame({"region": ["N", "S"]}), {"region": "N"})


def test_thousands_of_levels_give_a_short_table():
    codes = [f"P{n:04}" for n in range(2000)]
    reference = normal_frame("x", 4000).assign(postcode=codes + codes[:20] * 100)
    queries = pd.DataFrame({"x": 0.0, "postcode": ["P1500", "ZZ9"]})
    result = explain(
        lambda d: d["x"] + d["postcode"].isin(["P1500", "ZZ9"]), reference, queries, exponentialKernel=1
    )
    for (_, rows), own in zip(
        result["parameter_estimates"].groupby("QueryID"), queries["postcode"], strict=True
    ):
        by_level = rows[rows["Variable"] == "postcode"].set_index("Level")
        assert len(by_level) == 22
        assert by_level.index[by_level["QueryValue"] == 1].tolist() == [own]
        assert by_level["Estimate"][own] - by_level["Estimate"]["(other)"] == pytest.approx(1, abs=0.01)
    assert result["explainer_fidelity"]["Flags"].tolist() == ["", "unseen level: postcode"]


@pytest.mark.parametrize("level", ["interval", "nominal"])
@pytest.mark.parametrize("most", [3, 10])
def test_three_real_inputs_are_found_among_many_rare_flags(level, most):
    flags = pd.DataFrame(np.random.default_rng(0).random((2000, 165)) < 0.02).astype(int).add_prefix("f")

    def model(d):
        return 1 / (1 + np.exp(2 - 2 * d["f7"] - 1.5 * d["f80"] + 2 * d["f164"]))

    result = explain(
        model, flags, flags[:1], input={"variables": list(flags), "level": level}, maxEffects=most
    )
    table = result["parameter_estimates"][1:]
    size = table["StandardizedEstimate"].abs().groupby(table["Variable"]).max()
    assert set(size.nlargest(3).index) == {"f7", "f80", "f164"}
    assert (size > 0).sum() <= most
    assert fidelity(result)["RSquare"] > 0.8


def test_rows_whose_production_score_is_not_reproduced_are_rejected():
    queries = pd.DataFrame({"x": [1.0, 2.0, 3.0], "score": [2.00001, 4.1, np.nan]})
    result = explain(
        lambda d: 2 * d["x"], normal_frame("x"), {}, data={"path": queries, "prediction": "SCORE"}
    )
    assert result["explainer_fidelity"]["QueryID"].tolist() == ["1"]
    assert "does not reproduce" in result["rejected_rows"]["Cause"].iloc[0]
    assert "is missing" in result["rejected_rows"]["Cause"].iloc[1]


@pytest.mark.parametrize(
    ("model", "expected"),
    [(lambda d: d["x"] * d["day"].dt.month, 3), (lambda d: d["x"] * d["day"].str[:4].astype(int), 2021)],
)
def test_a_date_reaches_the_model_as_the_type_it_expects(tmp_path, model, expected):
    normal_frame("x").assign(day="2021-03-15").to_csv(tmp_path / "days.csv", index=False)
    result = explain(
        model, tmp_path / "days.csv", {}, data={"path": tmp_path / "days.csv", "rows": 1}, input="x"
    )
    assert estimates(result)["x"] == pytest.approx(expected)


def test_a_suggestion_keeps_to_the_few_values_that_an_input_takes():
    reference = pd.DataFrame({"term": [12, 24, 36, 60] * 50})
    goal = {"variables": "term", "goal": {"above": 30}}
    result = explain(lambda d: d["term"], reference, {"term": 12}, whatIf=goal)
    assert result["suggestions"]["Value"].tolist() == ["36"]


def test_a_model_with_thousands_of_levels_gets_few_rows_at_a_time():
    reference = normal_frame("x", 2000).assign(postcode=[f"P{n}" for n in range(2000)])
    model = Recorder(lambda d: d["x"])
    result = explain(model, reference, reference[:12], nThreads=1)
    assert len(model.sample) * 2000 <= 20_000_000
    assert result["explainer_fidelity"]["ExplainerPrediction"].tolist() == pytest.approx(reference["x"][:12])


@pytest.mark.parametrize("options", [{}, {"representation": "bins"}, {"sampling": "reference"}], ids=str)
def test_with_no_bounds_stated_the_model_sees_only_values_that_can_occur(options):
    generator = np.random.default_rng(1)
    reference = pd.DataFrame(
        {
            "count": generator.poisson(0.4, 800),
            "amount": generator.lognormal(7, 1, 800),
            "term": generator.choice([12, 24, 60], 800),
            "hundreds": 100 * generator.integers(5, 400, 800),
        }
    )
    model = Recorder(
        lambda d: np.log(d["amount"]) + np.sqrt(d["count"]) + d["term"] / 12 + d["hundreds"] / 1e4
    )
    result = explain(model, reference, reference[:20], **options)
    assert result.passed and set(model.seen["term"]) == {12, 24, 60}
    assert (model.seen["hundreds"] % 100 == 0).all() and model.seen["count"].dtype == np.int64
    assert (model.seen >= reference.min()).all(axis=None) and (model.seen <= reference.max()).all(axis=None)


def test_steps_come_back_from_a_bound_and_stated_keys_take_precedence():
    reference = pd.DataFrame({"x": np.arange(10.0, 60).repeat(4)})
    inputs = {"variables": "x", "min": 0, "integer": False}
    rows = explain(lambda d: d["x"], reference, {"x": 1.0}, input=inputs, diagnostics={"samples": True})
    moved = rows["samples"].query("Distance > 0")["x"]
    assert moved.is_unique and 0 < moved.min() < 0.5 and (moved % 1 > 0).all()


def test_a_few_extreme_values_do_not_set_the_size_of_a_step():
    reference = normal_frame("xz", 2000)
    reference.loc[:7, "x"] = -9e5
    slope = estimates(explain(lambda d: np.sin(d["x"]), reference, {"x": 0.0, "z": 0.0}))["x"]
    # For normal steps of half a standard deviation, the least-squares slope of a sine is exp(-1/8).
    assert slope == pytest.approx(np.exp(-1 / 8), rel=0.02)
