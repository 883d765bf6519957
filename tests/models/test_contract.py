"""Whatever the library and the file, the score is the model's own on the same rows."""

import pickle
from dataclasses import dataclass, field
from typing import Any

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor, VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tests.models.support import AMOUNT, BAD, NATIVE, NUMERIC, PLAIN, STATUS, TIER, load, prepared, score

need = pytest.importorskip
CASES = {}
TWO, THREE, WORDS = ("0", "1"), ("0", "1", "2"), ("bad", "good")


@dataclass
class Case:
    expected: Any
    outputs: tuple = ()
    frame: pd.DataFrame = field(default_factory=PLAIN.copy)
    options: dict = field(default_factory=dict)
    tolerance: float = 1e-7


def case(*variants):
    """Register a function that saves a model to a path, once for each variant."""

    def register(build):
        for variant in variants or [None]:
            name = f"{build.__name__}-{variant}" if variant else build.__name__
            CASES[name] = (build, [variant] if variant else [])
        return build

    return register


def both_classes(second):
    return np.column_stack([1 - second, second])


def save(model, path, suffix):
    """Save in the library's own format under a name that gives nothing away, or else as a pickle."""
    if suffix == "pickle":
        path.write_bytes(pickle.dumps(model))
    else:
        model.save_model(str(path.with_suffix(f".{suffix}")))
        path.with_suffix(f".{suffix}").rename(path)


@case("plain", "compressed", "search", "calibrated", "voting", "skops")
def pipeline(path, variant):
    model = prepared(LogisticRegression())
    model = {
        "search": GridSearchCV(model, {"logisticregression__C": [0.1, 1]}, cv=2),
        "calibrated": CalibratedClassifierCV(model, cv=2),
        "voting": VotingClassifier([("a", model), ("b", prepared(LogisticRegression(C=0.1)))], voting="soft"),
    }.get(variant, model).fit(PLAIN, STATUS)
    if variant == "skops":
        need("skops.io").dump(model, path)
        trusted = need("skops.io").get_untrusted_types(file=path)
        return Case(model.predict_proba(PLAIN), WORDS, options={"trusted": trusted})
    joblib.dump(model, path, compress=3 if variant == "compressed" else 0)
    assert load(path).levels == {"grade": ("A", "B", "C"), "branch": (2, 5, 9)}
    return Case(model.predict_proba(PLAIN), WORDS)


@case()
def positional(path):
    model = make_pipeline(StandardScaler(), LinearRegression()).fit(NUMERIC.to_numpy(), AMOUNT)
    joblib.dump(model, path)
    return Case(model.predict(NUMERIC.to_numpy()), frame=NUMERIC)


@case()
def multi_output(path):
    model = prepared(RandomForestRegressor(3, n_jobs=2, verbose=1)).fit(PLAIN, np.c_[AMOUNT, BAD])
    joblib.dump(model, path)
    return Case(model.predict(PLAIN))


@case()
def transformed_target(path):
    model = TransformedTargetRegressor(prepared(LinearRegression()), func=np.log, inverse_func=np.exp)
    joblib.dump(model.fit(PLAIN, np.exp(AMOUNT)), path)
    return Case(model.predict(PLAIN))


@case()
def histogram_boosting(path):
    model = HistGradientBoostingClassifier(max_iter=5, categorical_features=["branch"])
    joblib.dump(model.fit(PLAIN.drop(columns="grade"), TIER), path)
    return Case(model.predict_proba(PLAIN.drop(columns="grade")), THREE)


@case()
def one_against_one_without_probabilities(path):
    model = SVC(decision_function_shape="ovo").fit(NUMERIC, TIER)
    joblib.dump(model, path)
    return Case(model.set_params(decision_function_shape="ovr").decision_function(NUMERIC), THREE, NUMERIC)


@case("pickle", "json", "ubj")
def xgboost_wrapper_stopped_early(path, suffix):
    model = need("xgboost", "3.1").XGBClassifier(enable_categorical=True, early_stopping_rounds=3, n_jobs=1)
    model.fit(NATIVE[:200], BAD[:200], eval_set=[(NATIVE[200:], BAD[200:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    save(model, path, suffix)
    return Case(model.predict_proba(NATIVE), TWO)


@case("binary:logistic", "multi:softprob", "multi:softmax", "count:poisson")
def xgboost_booster(path, objective):
    xgboost = need("xgboost", "3.1")
    multi = objective.startswith("multi")
    frame = NATIVE.astype({"branch": pd.CategoricalDtype(np.array([9, 2, 5], dtype=np.int32))})
    matrix = xgboost.DMatrix(frame, TIER if multi else BAD, enable_categorical=True)
    settings = {"objective": objective, "nthread": 1, "num_class": 3 if multi else 0}
    booster = xgboost.train(settings, matrix, 4)
    save(booster, path, "json")
    if multi:
        return Case(
            xgboost.train({**settings, "objective": "multi:softprob"}, matrix, 4).predict(matrix),
            THREE,
            tolerance=1e-6,
        )
    scores = booster.predict(matrix)
    return Case(both_classes(scores), TWO) if objective.startswith("binary") else Case(scores)


@case("xgboost", "lightgbm")
def categories_passed_through_a_pipeline(path, library):
    final = {
        "xgboost": lambda: need("xgboost", "3.1").XGBRegressor(
            n_estimators=4, enable_categorical=True, n_jobs=1
        ),
        "lightgbm": lambda: need("lightgbm").LGBMRegressor(n_estimators=4, verbose=-1, n_jobs=1),
    }[library]()
    scale = ColumnTransformer([("scale", StandardScaler(), ["ratio"])], remainder="passthrough")
    model = make_pipeline(scale.set_output(transform="pandas"), final).fit(NATIVE, AMOUNT)
    joblib.dump(model, path)
    return Case(model.predict(NATIVE))


@case("categories", "ordered", "codes", "calibrated", "array")
def lightgbm_wrapper(path, variant):
    model = need("lightgbm").LGBMClassifier(n_estimators=4, verbose=-1, n_jobs=1, min_data_per_group=5)
    frame = {
        "ordered": NATIVE.assign(grade=NATIVE.grade.cat.as_ordered()),
        "codes": NATIVE.assign(branch=PLAIN.branch),
        "array": NUMERIC.to_numpy(),
    }.get(variant, NATIVE)
    declared = {"categorical_feature": ["grade", "branch"]} if variant == "codes" else {}
    model = CalibratedClassifierCV(model, cv=2) if variant == "calibrated" else model
    joblib.dump(model.fit(frame, STATUS, **declared), path)
    return Case(model.predict_proba(frame), WORDS, NUMERIC if variant == "array" else PLAIN)


@case("binary", "multiclass", "regression")
def lightgbm_file_with_windows_line_ends(path, objective):
    lightgbm = need("lightgbm")
    multi = objective == "multiclass"
    settings = {"objective": objective, "num_class": 3 if multi else 1, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(NATIVE, TIER if multi else BAD), 4)
    path.write_bytes(booster.model_to_string().replace("\n", "\r\n").encode())
    scores = booster.predict(NATIVE)
    return Case(both_classes(scores), TWO) if objective == "binary" else Case(scores, THREE if multi else ())


CATBOOST = {"iterations": 4, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


@case("pickle", "cbm")
def catboost_classifier(path, suffix):
    model = (
        need("catboost").CatBoostClassifier(cat_features=["grade", "branch"], **CATBOOST).fit(PLAIN, STATUS)
    )
    save(model, path, suffix)
    return Case(model.predict_proba(PLAIN), WORDS, PLAIN.astype({"branch": float}))


@case("text", "own types")
def catboost_levels(path, spelling):
    frame = PLAIN.assign(branch=PLAIN.branch.mask(PLAIN.branch == 2) * 1000) if spelling == "text" else PLAIN
    as_text = {name: frame[name].map(str) for name in ("branch", "owner") if spelling == "text"}
    settings = {**CATBOOST, "iterations": 20, "cat_features": ["grade", "branch", "owner"]}
    model = need("catboost").CatBoostRegressor(**settings).fit(frame.assign(**as_text), AMOUNT)
    save(model, path, "cbm")
    return Case(model.predict(frame.assign(**as_text)), frame=frame)


@case("cbm", "json")
def catboost_counts(path, form):
    model = need("catboost").CatBoostRegressor(loss_function="Poisson", **CATBOOST).fit(NUMERIC, TIER)
    model.save_model(str(path), format=form)
    return Case(model.predict(NUMERIC), frame=NUMERIC)


@case()
def catboost_in_a_pipeline(path):
    model = make_pipeline(StandardScaler(), need("catboost").CatBoostClassifier(**CATBOOST)).fit(
        NUMERIC, TIER
    )
    joblib.dump(model, path)
    return Case(model.predict_proba(NUMERIC), THREE, NUMERIC)


FORMULA = "y ~ Q('loan size') + np.exp(Q('loan size')) + C(branch, Treatment(reference=5)) + grade * owner"


@case("ols", "logit", "mnlogit", "glm")
def statsmodels_formula(path, kind):
    target = {"ols": AMOUNT, "logit": BAD, "mnlogit": TIER, "glm": STATUS}[kind]
    family = {"family": need("statsmodels.api").families.Binomial()} if kind == "glm" else {}
    frame = NATIVE.assign(branch=PLAIN.branch, y=target, reference=1, exp=2)
    results = getattr(need("statsmodels.formula.api"), kind)(FORMULA, frame, **family).fit()
    results.save(path)
    assert load(path).columns == ("loan size", "branch", "grade", "owner")
    scores = results.predict(frame).to_numpy()
    if kind in ("logit", "glm"):
        assert np.corrcoef(scores, BAD)[0, 1] > 0.3
        return Case(both_classes(scores), TWO if kind == "logit" else ("good", "bad"))
    return Case(scores, THREE if kind == "mnlogit" else ())


@case("frame", "array")
def statsmodels_matrix(path, form):
    api = need("statsmodels.api")
    design = api.add_constant(NUMERIC.to_numpy() if form == "array" else NUMERIC, prepend=form != "array")
    results = api.Probit(BAD, design).fit()
    expected = both_classes(results.predict(design))
    results.save(path)
    return Case(expected, TWO, NUMERIC)


@case("zipmap", "matrix")
def onnx_with_named_inputs(path, form):
    frame = PLAIN.drop(columns="owner").astype({"loan size": "float32", "ratio": "float32"})
    model = prepared(LogisticRegression()).fit(frame, STATUS)
    graph = need("skl2onnx").to_onnx(model, frame[:1], options={"zipmap": form == "zipmap"}, target_opset=17)
    path.write_bytes(graph.SerializeToString())
    assert set(load(path).levels) == {"grade", "branch"}
    return Case(model.predict_proba(frame), WORDS, tolerance=1e-5)


@case()
def onnx_with_an_integer_input(path):
    frame = PLAIN[["branch", "loan size"]].astype({"loan size": "float32"})
    branches = [(name, StandardScaler(), [name]) for name in frame]
    model = make_pipeline(ColumnTransformer(branches), LinearRegression()).fit(frame, AMOUNT)
    path.write_bytes(need("skl2onnx").to_onnx(model, frame[:1], target_opset=17).SerializeToString())
    assert not load(path).levels
    return Case(model.predict(frame), frame=PLAIN.assign(branch=PLAIN.branch - 0.2), tolerance=1e-5)


@case(1, "any")
def onnx_with_one_matrix(path, batch):
    model = LinearRegression().fit(NUMERIC.to_numpy(), AMOUNT)
    shape = need("skl2onnx.common.data_types").FloatTensorType([1 if batch == 1 else None, 2])
    graph = need("skl2onnx").to_onnx(model, initial_types=[("x", shape)], target_opset=17)
    path.write_bytes(graph.SerializeToString())
    return Case(model.predict(NUMERIC.to_numpy()), frame=NUMERIC, tolerance=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_the_score_is_the_models_own(name, tmp_path, capfd):
    build, arguments = CASES[name]
    known = build(tmp_path / "model", *arguments)
    expected = np.reshape(known.expected, (len(PLAIN), -1))
    capfd.readouterr()
    model = load(tmp_path / "model", **known.options)
    assert model.outputs == known.outputs
    assert not model.mismatch
    one_level_each = ((PLAIN.grade == "B") & (PLAIN.branch == 5)).to_numpy()
    for rows in (np.ones(len(PLAIN), dtype=bool), one_level_each):
        np.testing.assert_allclose(score(model, known.frame[rows]), expected[rows], atol=known.tolerance)
    assert capfd.readouterr() == ("", "")
