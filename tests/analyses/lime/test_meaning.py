"""Situations in which an explanation could be unrepeatable, or mean something else than it seems to."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from lime_cli.errors import DataError, SpecError
from tests.analyses.lime.explaining import Recorder, estimates, explain, fidelity, normal_frame


@pytest.fixture(scope="module")
def customers():
    generator = np.random.default_rng(3)
    frame = normal_frame("abc").assign(
        job=generator.choice(["clerk", "mgr", "self", None], 400, p=[0.6, 0.3, 0.02, 0.08]),
        times=generator.integers(1, 4, 400),
        share=generator.uniform(0.1, 3, 400),
    )
    frame.loc[::7, "a"] = np.nan
    return frame


def risk(d):
    score = d["a"].fillna(1) + d["b"] * (d["job"] == "mgr") + 0.3 * np.sin(3 * d["b"]) + d["job"].isna()
    return 1 / (1 + np.exp(-score))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sampling": "random"},
        {"sampling": "reference"},
        {"exponentialKernel": "auto"},
        {"representation": "bins"},
        {"input": [{"variables": ["a", "b"], "min": "reference"}, "job"]},
    ],
    ids=str,
)
def test_a_query_gets_the_same_digits_alone_last_and_shuffled(customers, options):
    queries = customers[:50].assign(key=[f"k{n}" for n in range(50)])
    queries.loc[[3, 49], "job"] = ["pilot", "nurse"]
    options = {"input": ["a", "b", "c", "job"], "sampleSize": 1000, **options}

    def last_query(rows):
        result = explain(risk, customers, {}, **options | {"data": {"path": rows, "id": "key"}})
        tables = (result[name] for name in ("parameter_estimates", "explainer_fidelity"))
        return [table[table["QueryID"] == "k49"].to_csv(index=False) for table in tables]

    assert (
        last_query(queries[49:]) == last_query(queries) == last_query(queries.sample(frac=1, random_state=0))
    )


def test_the_order_of_inputs_and_columns_changes_no_number(customers):
    first = explain(risk, customers, customers[1:2], input=["a", "b", "job"])
    second = explain(risk, customers.iloc[:, ::-1], customers.iloc[1:2, ::-1], input=["JOB", "b", "A"])
    assert estimates(second).index[1] == "job clerk"
    assert estimates(first).to_dict() == estimates(second).to_dict()


def test_contributions_add_up_to_the_surrogates_prediction(customers):
    result = explain(risk, customers, customers[:60], sampleSize=500)
    table = result["parameter_estimates"]
    rebuilt = (table["Estimate"] * table["QueryValue"]).groupby(table["QueryID"], sort=False).sum()
    assert rebuilt.tolist() == pytest.approx(
        result["explainer_fidelity"]["ExplainerPrediction"].tolist(), abs=1e-9
    )
    assert table["Contribution"].tolist() == pytest.approx(
        (table["Estimate"] * table["QueryValue"]).tolist(), nan_ok=True
    )


def test_a_missing_value_reaches_the_model_and_is_a_term():
    model = Recorder(lambda d: 0.1 + 0.4 * d["x1"].isna() + 0.05 * d["x2"])
    result = explain(model, normal_frame(["x1", "x2"]), {"x1": np.nan, "x2": 1.0})
    assert estimates(result)["x1 (missing)"] == pytest.approx(0.4)
    assert estimates(result, "CenteredContribution").abs().idxmax() == "x1 (missing)"
    assert model.seen["x1"].isna().any()


@pytest.mark.parametrize("sampling", ["sobol", "random", "reference"])
def test_gaps_in_the_reference_are_kept_from_a_model_that_refuses_them(customers, sampling):
    reference = customers[["a", "b", "job"]].copy()
    reference.loc[[0, 5], "b"] = [np.inf, -np.inf]
    model = Recorder(lambda d: d["a"] + d["b"] + d["job"].str.len())
    result = explain(model, reference, {"a": 0.0, "b": 0.0, "job": "mgr"}, sampling=sampling)
    # Only the few rows that ask whether the model takes a missing value have one.
    work = pd.concat(frame for frame in model.frames if len(frame) > 3)
    assert np.isfinite(work[["a", "b"]]).all(axis=None) and work["job"].notna().all()
    assert not np.isinf(model.seen[["a", "b"]]).any(axis=None)
    assert estimates(result, "StandardizedEstimate")["b"] == pytest.approx(reference["b"].drop([0, 5]).std())


def test_a_query_that_the_model_refuses_is_listed_and_the_rest_explained():
    def model(d):
        if (d["id"] == 4).any():
            raise ValueError("no such branch")
        return d["x"]

    queries = normal_frame("x", 10).assign(id=range(10))
    result = explain(model, normal_frame("x"), queries, input="x")
    assert result["explainer_fidelity"]["QueryID"].tolist() == ["1", "2", "3", "4", "6", "7", "8", "9", "10"]
    assert result["rejected_rows"]["QueryID"].tolist() == ["5"]
    assert "no such branch" in result["rejected_rows"]["Cause"].iloc[0]


def test_a_query_whose_neighbourhood_fails_is_in_no_other_table():
    queries = pd.DataFrame({"x": [100.0, 1.0, 200.0]})
    result = explain(lambda d: d["x"].where(d["x"] > 0), normal_frame("x") + 9, queries, exponentialKernel=1)
    assert set(result["parameter_estimates"]["QueryID"]) == {"1", "3"}
    assert "set min for x" in result["rejected_rows"]["Cause"].iloc[0]


def test_a_constant_input_is_held():
    model = Recorder(lambda d: d["x"] * d["c"])
    result = explain(model, normal_frame("x").assign(c=7), {"x": 1.0, "c": 7})
    assert set(model.seen["c"]) == {7}
    assert estimates(result)[["x", "c"]].tolist() == [pytest.approx(7), 0]


def test_a_query_outside_the_reference_is_explained_there_and_flagged():
    result = explain(lambda d: d["x"] ** 2, normal_frame("x"), {"x": 6.0})
    assert estimates(result)["x"] == pytest.approx(11.5, abs=0.5)
    assert fidelity(result)["Flags"] == "outside the reference range: x"


def test_a_pure_interaction_is_a_poor_fit():
    reference = normal_frame(["a", "b", *(f"u{n}" for n in range(38))])
    assert "poor fit" in fidelity(explain(lambda d: d["a"] * d["b"], reference, reference[:1] * 0))["Flags"]


@pytest.mark.parametrize("options", [{}, {"selection": "none"}, {"exponentialKernel": 1e-6}])
def test_a_tiny_kernel_is_never_shown_as_a_good_fit(options):
    reference = normal_frame([f"x{n}" for n in range(50)])
    options = {"sampling": "random", "exponentialKernel": 0.1, **options}
    row = fidelity(explain(lambda d: np.sin(d).sum(axis=1), reference, reference[:1], **options))
    assert "few effective samples" in row["Flags"]
    assert not row["RSquare"] > 0.5


@pytest.mark.parametrize("width", [0.01, 0.16, 3])
def test_sobol_keeps_its_effective_size_at_any_width(customers, width):
    result = explain(risk, customers, customers[:3], exponentialKernel=width)
    assert (result["explainer_fidelity"]["EffectiveSampleSize"] > 1250).all()


def test_a_flat_model_is_flagged_and_has_no_r_square():
    result = explain(lambda d: d["x"] * 0 + 0.3, normal_frame("x"), {"x": 0.0})
    assert estimates(result).tolist() == [pytest.approx(0.3), 0]
    assert fidelity(result)["Flags"] == "flat model"
    assert np.isnan(fidelity(result)["RSquare"])


def test_columns_that_are_not_inputs_keep_the_querys_values():
    reference = normal_frame([f"x{n}" for n in range(20)])
    model = Recorder(lambda d: d.sum(axis=1))
    result = explain(
        model, reference, reference[7:8], input=list(reference)[:5], diagnostics={"samples": True}
    )
    assert (model.sample.iloc[:, 5:] == reference.iloc[7, 5:]).all(axis=None)
    assert result["samples"].columns[5:].tolist() == list(reference)[:5]
    assert fidelity(result)["Baseline"] == pytest.approx(reference.iloc[7, 5:].sum())
    assert estimates(result, "CenteredContribution")[1:].tolist() == pytest.approx(
        reference.iloc[7, :5].tolist()
    )


def test_classes_are_matched_through_the_models_own():
    reference = normal_frame("ab")
    grades = pd.qcut(reference["a"], 5, ["poor", "bad", "fair", "good", "top"]).astype(str)
    model = LogisticRegression().fit(reference, grades)
    result = explain(model, reference, reference[:1], predictedTarget=["TOP", "P_gradebad"])
    own = dict(zip(model.classes_, model.predict_proba(reference[:1])[0], strict=True))
    assert result["explainer_fidelity"]["ModelPrediction"].tolist() == pytest.approx([own["top"], own["bad"]])
    with pytest.raises(SpecError, match=r"bad, fair, good, poor, top.*did you mean good"):
        explain(model, reference, reference[:1], predictedTarget="goood")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"sampleSize": 900}),
        ({}, {"seed": 2}),
        ({}, {"seed": -1}),
        ({}, {"exponentialKernel": 0.5}),
        ({}, {"mixedDistanceWeight": 4}),
        ({}, {"sampling": "random"}),
        ({}, {"sampling": "reference"}),
        ({}, {"selection": "none"}),
        ({}, {"minEffects": 4}),
        ({}, {"maxEffects": 1}),
        ({}, {"includeMissing": True}),
        ({}, {"impute": "mean"}),
        ({"weight": "share", "impute": "mean"}, {"impute": "weightedMean"}),
        ({}, {"freq": "times"}),
        ({}, {"weight": "share"}),
        ({}, {"scale": "logOdds"}),
        ({}, {"representation": "bins"}),
    ],
    ids=str,
)
def test_each_option_changes_the_result(customers, before, after):
    options = {"input": ["a", "b", "c", "job"], "sampleSize": 1000, **before}
    first, second = (explain(risk, customers, customers[:3], **o) for o in (options, options | after))
    assert estimates(first).fillna(0).tolist() != estimates(second).fillna(0).tolist()


def test_freq_is_the_same_as_repeating_rows(customers):
    repeated = customers.loc[customers.index.repeat(customers["times"])]
    options = {"input": ["a", "b", "job"], "includeMissing": True}
    counted = explain(risk, customers, customers[:2], freq="times", **options)
    spelled_out = explain(risk, repeated, customers[:2], **options)
    pd.testing.assert_frame_equal(counted["parameter_estimates"], spelled_out["parameter_estimates"])


def test_weights_shape_the_reference_whatever_their_scale():
    reference = pd.DataFrame({"x": [0.0, 10.0, 99.0], "w": [300.0, 100.0, 0.0]})
    result = explain(lambda d: d["x"], reference, {"x": 4.0}, weight="w")
    assert estimates(result, "CenteredContribution")["x"] == pytest.approx(4 - 2.5)
    assert estimates(result, "StandardizedEstimate")["x"] == pytest.approx(np.sqrt(18.75 * 2))
    with pytest.raises(DataError, match="negative"):
        explain(lambda d: d["x"], reference.assign(w=-1.0), {"x": 4.0}, weight="w")


def test_an_imputed_value_is_flagged(customers):
    result = explain(risk, customers, customers[:1], impute="mean")
    assert estimates(result, "QueryValue")["a"] == pytest.approx(customers["a"].mean())
    assert "imputed value: a" in fidelity(result)["Flags"]


def test_a_rare_level_is_drawn_often_enough_to_estimate():
    reference = normal_frame("x", 2000).assign(job=["rare"] + ["usual"] * 1999)
    model = Recorder(lambda d: d["x"] + 2 * (d["job"] == "rare"))
    result = explain(model, reference, {"x": 0.0, "job": "rare"})
    assert estimates(result)["job rare"] == pytest.approx(2)


def test_an_effect_that_was_never_drawn_is_empty():
    reference = normal_frame("x").assign(job=["a", "b"] * 200)
    result = explain(
        lambda d: d["x"] + (d["job"] == "b"), reference, {"x": 0.0, "job": "a"}, exponentialKernel=0.05
    )
    assert np.isnan(estimates(result)["job b"])
    assert estimates(result, "Contribution").sum() == pytest.approx(0, abs=1e-12)


def test_inputs_that_repeat_each_other_in_the_reference_are_flagged():
    reference = normal_frame("a").assign(b=lambda d: 2 * d["a"])
    result = explain(lambda d: d["a"] + d["b"], reference, reference[:1], sampling="reference")
    assert estimates(result)[["a", "b"]].tolist() == pytest.approx([3, np.nan], nan_ok=True)
    assert "collinear inputs" in fidelity(result)["Flags"]


@pytest.mark.parametrize(("in_queries", "in_reference"), [("AGE", "age"), ("age", "AGE"), ("AGE", "Age")])
def test_a_function_gets_its_own_spelling_whichever_file_has_another(in_queries, in_reference):
    result = explain(lambda d: 2 * d["age"], normal_frame([in_reference]), {in_queries: 1.0}, input="age")
    assert estimates(result)[in_reference] == pytest.approx(2)
