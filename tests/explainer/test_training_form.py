"""The model gets what it got in training, and is never altered."""

import hashlib
import importlib
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor, StackingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from lime_cli.errors import DataError, ModelError, UsageError
from lime_cli.models.frames import as_trained
from lime_cli.scaffold import propose_spec
from tests.explainer.support import assert_scores, explain
from tests.models.support import AMOUNT, NUMERIC, PLAIN, TIER

RANDOM = np.random.default_rng(3)
LOANS = pd.DataFrame(RANDOM.normal([5, 45, 90_000], [1, 9, 8000], (200, 3)), columns=["rate", "age", "pay"])
RISK = (LOANS / LOANS.std()).sum(axis=1)
BACKWARDS = ["pay", "age", "rate"]


@pytest.mark.parametrize("as_array", [False, True])
def test_float32_is_not_widened_before_a_step_that_rounds(as_array):
    frame = LOANS.astype("float32")
    training = frame.to_numpy() if as_array else frame
    model = make_pipeline(StandardScaler(), LinearRegression()).fit(training, RISK)
    result = explain(model, frame[:20], frame, input=list(frame))
    assert result.explainer_fidelity["ModelPrediction"].tolist() == model.predict(training[:20]).tolist()


@pytest.mark.parametrize("stored", ["frame", "parquet"])
def test_every_column_has_the_dtype_of_the_reference(folder, stored):
    frame = pd.DataFrame({"x": LOANS.rate.astype("float32"), "n": np.arange(200, dtype="int16")})
    frame["long"] = np.arange(200)
    frame["at"] = pd.date_range("2021-03-01", periods=200, tz="UTC").as_unit("ms")
    reference, seen = frame, set()
    if stored == "parquet":
        pytest.importorskip("pyarrow")
        frame.to_parquet(reference := str(folder.path / "reference.parquet"))
    inputs = ["x", {"variables": ["n"], "integer": True}]
    queries = frame[:2].astype({"x": float, "n": int})
    explain(lambda f: seen.add(tuple(f.dtypes)) or f.x + f.n, queries, reference, input=inputs)
    assert seen == {tuple(frame.dtypes)}


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([1, 2], "int8"), ([1, 300], "int64"), ([1, np.nan], "float32"), ([1, 2.5], "float64")],
)
def test_a_value_that_the_training_dtype_cannot_hold_is_kept(values, dtype):
    found = as_trained(np.array(values, dtype=float), np.dtype("int8"))
    assert found.dtype == dtype
    np.testing.assert_array_equal(found, values)


def test_dates_from_a_workbook_have_the_resolution_that_pandas_gives(folder):
    pytest.importorskip("python_calamine")
    book = str(folder.path / "loans.xlsx")
    LOANS[:30].assign(opened=pd.date_range("2019-05-01", periods=30)).to_excel(book, index=False)

    def score(frame):
        return frame["rate"] + frame["opened"].astype("int64") / 1e15

    assert_scores(explain(score, book, book, input=["rate"]), score(pd.read_excel(book)))


def test_a_machine_inside_a_stack_keeps_its_settings():
    stack = StackingClassifier([("svc", SVC(decision_function_shape="ovo"))], cv=2).fit(NUMERIC, TIER)
    result = explain(stack, NUMERIC[:5], NUMERIC, predictedTarget=2)
    assert_scores(result, stack.predict_proba(NUMERIC[:5])[:, 2])


def test_a_model_without_names_needs_its_order_stated():
    model = LinearRegression().fit(LOANS.to_numpy(), RISK)
    with pytest.raises(UsageError, match=r"training order in model\.columns"):
        explain(model, LOANS[:2], LOANS)
    with pytest.raises(UsageError, match="takes 3 columns"):
        explain({"path": model, "columns": ["rate"]}, LOANS[:2], LOANS)
    shuffled = LOANS[BACKWARDS]
    result = explain({"path": model, "columns": list(LOANS)}, shuffled[:2], shuffled, input=["pay"])
    assert_scores(result, RISK[:2])


def remembering(name):
    trees = {
        "xgboost": lambda: pytest.importorskip(name).XGBRegressor(n_estimators=5),
        "lightgbm": lambda: pytest.importorskip(name).LGBMRegressor(n_estimators=5, verbose=-1),
        "catboost": lambda: pytest.importorskip(name).CatBoostRegressor(
            5, verbose=0, allow_writing_files=False
        ),
    }
    return trees[name]() if isinstance(name, str) else name


@pytest.mark.parametrize(
    "estimator",
    [
        *(make_pipeline(step(), LinearRegression()) for step in (StandardScaler, MinMaxScaler, RobustScaler)),
        DecisionTreeRegressor(random_state=0),
        RandomForestRegressor(3, random_state=0),
        HistGradientBoostingRegressor(max_iter=3),
        *("xgboost", "lightgbm", "catboost"),
    ],
)
def test_an_order_that_the_model_contradicts_is_refused_but_a_special_reference_is_not(estimator):
    model = remembering(estimator).fit(LOANS.to_numpy(), RISK)
    with pytest.raises(UsageError, match="looks like rate, age, pay"):
        explain(model, LOANS[:1], LOANS, input=BACKWARDS)
    special = LOANS.query("rate > 5 and age > 45")
    assert_scores(explain(model, LOANS[:1], special, input=list(LOANS)), model.predict(LOANS.to_numpy()[:1]))


def test_init_proposes_the_order_that_the_model_remembers(folder):
    model = make_pipeline(StandardScaler(), LinearRegression()).fit(LOANS.to_numpy(), RISK)
    spec = propose_spec({"model": folder.model(model), "referenceData": folder.table(LOANS[BACKWARDS])})
    inputs = spec.partition("input:")[2]
    assert inputs.index("rate") < inputs.index("age") < inputs.index("pay")


def test_a_function_gets_only_the_stated_columns_and_they_are_the_inputs():
    seen = set()
    model = {"path": lambda f: seen.add(tuple(f)) or f.PAY + f.rate, "columns": ["PAY", "rate"]}
    result = explain(model, LOANS[:2], LOANS)
    assert seen == {("PAY", "rate")}
    assert set(result.parameter_estimates["Variable"]) == {"Intercept", "PAY", "rate"}


def test_a_column_is_never_filled_from_its_twin_in_another_case():
    frame = LOANS.rename(columns={"age": "RATE"})
    model = LinearRegression().fit(frame, RISK)
    assert_scores(explain(model, frame[:2], frame), RISK[:2])
    with pytest.raises(DataError, match="has no column RATE"):
        explain(model, frame[:2].drop(columns="RATE"), frame)


@pytest.mark.parametrize("model", [LinearRegression().fit(LOANS, RISK), lambda f: f.rate * f.age])
def test_the_spelling_of_the_queries_header_does_not_reach_the_results(model):
    usual, shouted = (explain(model, q, LOANS) for q in (LOANS[:2], LOANS[:2].rename(columns=str.upper)))
    pd.testing.assert_frame_equal(usual.parameter_estimates, shouted.parameter_estimates)


@pytest.mark.parametrize("pickled_as", ["rules", "elsewhere"])
def test_no_namesake_runs_in_place_of_the_code(folder, monkeypatch, pickled_as):
    helper = f"{pickled_as}_factors"
    source = f"from {helper} import K\nclass Rule:\n    def predict(self, f):\n        return f.rate * K * "
    (folder.path / "named").mkdir()
    folder.text(f"{pickled_as}.py", source + "7")
    folder.text(f"{helper}.py", "K = 5")
    folder.text(f"named/{helper}.py", "K = 2")
    monkeypatch.syspath_prepend(folder.path)
    theirs = importlib.import_module(pickled_as)
    try:
        model = {"path": folder.model(theirs.Rule()), "code": folder.text("named/rules.py", source + "3")}
        assert_scores(folder.run(model, LOANS[:2], LOANS), 6 * LOANS.rate[:2])
        assert sys.modules[helper].K == 5
    finally:
        del sys.modules[pickled_as], sys.modules[helper]


def test_a_pinned_model_needs_its_code_pinned(folder):
    path, code = folder.model(LinearRegression().fit(LOANS, RISK)), folder.text("own.py", "K = 1")
    model = {"path": path, "code": code}
    model["sha256"] = hashlib.sha256((folder.path / "model.joblib").read_bytes()).hexdigest()
    pin = hashlib.sha256(b"K = 1").hexdigest()
    with pytest.raises(UsageError, match=f"codeSha256: {pin}"):
        folder.run(model, LOANS[:1], LOANS)
    assert_scores(folder.run({**model, "codeSha256": pin}, LOANS[:1], LOANS), RISK[:1])
    folder.text("own.py", "raise SystemExit")
    with pytest.raises(ModelError, match=r"not loaded.*codeSha256"):
        folder.run({**model, "codeSha256": pin}, LOANS[:1], LOANS)


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("name", ["Target", "Ordinal", "CatBoost", "OneHot", "Hashing", "machine"])
def test_whole_numbers_that_an_encoder_knows_as_categories_are_levels(name, as_array):
    frame = PLAIN[["loan size", "branch"]]
    training = frame.to_numpy() if as_array else frame
    if name == "machine":
        options = {"outer_bags": 1, "max_rounds": 5, "interactions": 0, "n_jobs": 1}
        machine = pytest.importorskip("interpret.glassbox").ExplainableBoostingRegressor
        model = machine(feature_types=["continuous", "nominal"], **options)
    else:
        encoder = getattr(pytest.importorskip("category_encoders"), f"{name}Encoder")
        model = make_pipeline(
            encoder(cols=[1 if as_array else "branch"], return_df=not as_array), LinearRegression()
        )
    result = explain(model.fit(training, AMOUNT), frame[:4], frame, input=list(frame))
    assert_scores(result, model.predict(training[:4]))
    levels = set(result.parameter_estimates.query("Variable == 'branch'")["Level"])
    if name == "machine" and as_array and np.__version__.startswith("1."):  # there, levels are spelled 2.0
        levels = {level.removesuffix(".0") for level in levels}
    assert levels <= {"2", "5", "9"}


def test_a_boosting_machine_scores_text_blanks_and_new_levels_as_it_does_itself():
    machine = pytest.importorskip("interpret.glassbox").ExplainableBoostingRegressor
    jobs = pd.Series(np.resize(np.array(["clerk", "nan", None, "cook"], object), 200), dtype=object)
    frame = pd.DataFrame({"age": np.arange(200.0), "job": jobs})
    pay = frame["age"] / 100 + np.resize([1, 5, -3, 2], 200)
    model = machine(outer_bags=1, max_rounds=50, interactions=0, n_jobs=1).fit(frame, pay)
    queries = frame[:5].assign(job=pd.Series([*jobs[:4], "pilot"], dtype=object))
    assert_scores(explain(model, queries, frame), model.predict(queries))
