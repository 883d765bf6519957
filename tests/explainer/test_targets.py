"""The score that is explained is that of the target asked for."""

import os

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import IsolationForest, StackingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC, OneClassSVM

from lime_cli.errors import UsageError
from tests.explainer.support import assert_scores, explain
from tests.models.support import AMOUNT, BAD, NUMERIC, PLAIN, STATUS, TIER, prepared

FEW = NUMERIC[:6]
MATRIX = NUMERIC.to_numpy("float32")


def onnx_scores(folder, model, target, **options):
    to_onnx = pytest.importorskip("skl2onnx").to_onnx
    exported = to_onnx(
        model,
        MATRIX[:1],
        options={id(model): options} if options else None,
        target_opset={"": 17, "ai.onnx.ml": 3},
    )
    (path := folder.path / "model.onnx").write_bytes(exported.SerializeToString())
    result = explain(str(path), FEW, NUMERIC, input=list(NUMERIC), predictedTarget=str(target))
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    return result.explainer_fidelity["ModelPrediction"]


@pytest.mark.parametrize("labels", [BAD + 1, STATUS], ids=["numbers", "words"])
@pytest.mark.parametrize(
    ("model", "zipmap"),
    [
        (KNeighborsClassifier(), False),
        (StackingClassifier([("first", LogisticRegression())], cv=2), False),
        (CalibratedClassifierCV(LinearSVC(dual=False), cv=2), False),
        (LogisticRegression(), "columns"),
    ],
)
def test_onnx_probabilities_are_in_the_order_of_the_classes(folder, model, zipmap, labels):
    first = model.fit(MATRIX, labels).classes_[0]
    expected = model.predict_proba(MATRIX[:6])[:, 0]
    np.testing.assert_allclose(onnx_scores(folder, model, first, zipmap=zipmap), expected, atol=1e-5)


@pytest.mark.parametrize("labels", [STATUS, TIER], ids=["two", "three"])
@pytest.mark.parametrize(
    "model", [LinearSVC(dual=False), RidgeClassifier(), SVC(), SGDClassifier(random_state=0)]
)
def test_onnx_without_probabilities_is_explained_on_its_decision_function(folder, model, labels):
    margins = model.fit(MATRIX, labels).decision_function(MATRIX[:6])
    expected = -margins if margins.ndim == 1 else margins[:, 0]
    np.testing.assert_allclose(onnx_scores(folder, model, model.classes_[0]), expected, atol=1e-4)


def test_an_outlier_detector_in_onnx_follows_the_target(folder):
    model = OneClassSVM().fit(MATRIX)
    np.testing.assert_allclose(
        onnx_scores(folder, model, -1), -model.decision_function(MATRIX[:6]), atol=1e-3
    )


@pytest.mark.parametrize(
    "detector",
    [IsolationForest(n_estimators=5, random_state=0), OneClassSVM(), LocalOutlierFactor(novelty=True)],
)
def test_an_outlier_detector_follows_the_target(detector):
    model = make_pipeline(StandardScaler(), detector).fit(NUMERIC)
    for target in (-1, 1):
        assert_scores(
            explain(model, FEW, NUMERIC, predictedTarget=target), target * model.decision_function(FEW)
        )
    with pytest.raises(UsageError, match="-1 for how unusual"):
        explain(model, FEW, NUMERIC, predictedTarget="anomaly")


@pytest.mark.parametrize(
    ("objective", "total"), [("reg:logistic", 1), ("binary:hinge", 1), ("binary:logitraw", 0)]
)
def test_class_0_of_a_booster_is_the_opposite_of_its_output(objective, total):
    xgboost = pytest.importorskip("xgboost")
    booster = xgboost.train({"objective": objective}, xgboost.DMatrix(NUMERIC, BAD), 4)
    own = booster.predict(xgboost.DMatrix(FEW)).astype(float)
    assert_scores(explain(booster, FEW, NUMERIC, predictedTarget="P_BAD0"), total - own)
    assert_scores(
        explain(booster, FEW, NUMERIC, predictedTarget="loss rate" if "reg" in objective else 1), own
    )


def test_a_classifier_of_raw_margins_is_explained_on_them():
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=4, objective="binary:logitraw")
    margins = model.fit(NUMERIC, BAD).predict(FEW, output_margin=True)
    assert_scores(explain(model, FEW, NUMERIC, predictedTarget=0), -margins)


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_booster_file_is_told_its_missing_value(folder, is_bare):
    coded = NUMERIC.assign(ratio=NUMERIC.ratio.mask(BAD & (TIER == 2) == 1, -999))
    model = pytest.importorskip("xgboost").XGBRegressor(n_estimators=8, missing=-999)
    model.fit(coded, AMOUNT + 5 * coded.ratio.abs().clip(upper=1))
    (model.get_booster() if is_bare else model).save_model(path := str(folder.path / "model.json"))
    assert_scores(explain({"path": path, "missing": -999}, coded[:30], coded), model.predict(coded[:30]))
    with pytest.raises(UsageError, match=r"set model\.missing to -999"):
        explain(path, FEW, coded)
    model.set_params(missing=np.nan).fit(coded, AMOUNT).save_model(path)
    assert_scores(explain(path, coded[:30], coded), model.predict(coded[:30]))
    with pytest.raises(UsageError, match="no effect"):
        explain({"path": lambda f: f.ratio, "missing": -999}, FEW, NUMERIC)


def test_catboost_rankers_and_sums_of_models_are_explained():
    catboost = pytest.importorskip("catboost")
    quiet = {"iterations": 4, "verbose": 0, "allow_writing_files": False}
    ranker = catboost.CatBoostRanker(**quiet).fit(NUMERIC, TIER, group_id=np.arange(300) // 10)
    assert_scores(explain(ranker, FEW, NUMERIC), ranker.predict(FEW))
    counts = catboost.CatBoostRegressor(loss_function="Poisson", **quiet).fit(NUMERIC, TIER)
    assert_scores(explain(catboost.sum_models([counts] * 2, [0.5] * 2), FEW, NUMERIC), counts.predict(FEW))
    risk = catboost.CatBoostClassifier(**quiet).fit(NUMERIC, STATUS)
    result = explain(catboost.sum_models([risk] * 2, [0.5] * 2), FEW, NUMERIC, predictedTarget="bad")
    assert_scores(result, risk.predict_proba(FEW)[:, 0])


def test_a_fixed_threshold_on_a_fitted_model_needs_no_fitting():
    if not hasattr(model_selection, "FixedThresholdClassifier"):
        pytest.skip("needs a newer scikit-learn")
    fitted = prepared(LogisticRegression()).fit(PLAIN, STATUS)
    model = model_selection.FixedThresholdClassifier(fitted, threshold=0.2)
    assert_scores(
        explain(model, PLAIN[:4], PLAIN, predictedTarget="bad"), fitted.predict_proba(PLAIN[:4])[:, 0]
    )
