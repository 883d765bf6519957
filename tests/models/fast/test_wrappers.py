"""Estimators that hold others, against their own predictions."""

import numpy as np
import pytest
import sklearn
from sklearn import ensemble, model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer

from tests.models.fast.cases import (
    NUMERIC,
    assert_agrees,
    customers,
    fit,
    patched_rows,
    scorers,
    strangers,
    usual_steps,
)

pytest.importorskip("numba")

TRAINING = customers()
FOREST = ensemble.RandomForestClassifier(4, random_state=0)
BOOSTING = ensemble.HistGradientBoostingClassifier(max_iter=5)
REGRESSORS = [("trees", ensemble.GradientBoostingRegressor(n_estimators=5)), ("line", Ridge())]
CLASSIFIERS = [("forest", FOREST), ("boosting", BOOSTING), ("line", LogisticRegression())]
BOTH = "compiled trees and the model's coefficients"


def behind_steps(estimator):
    return make_pipeline(usual_steps(), estimator)


def assert_wrapper_agrees(estimator, task, path):
    assert_agrees(fit(estimator, TRAINING, task), path, TRAINING, strangers())


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize("member", [behind_steps(FOREST), behind_steps(BOOSTING)], ids=["shares", "margins"])
def test_calibration(member, method, task):
    if method == "temperature":
        pytest.importorskip("sklearn", "1.8")
    assert_wrapper_agrees(CalibratedClassifierCV(member, method=method, cv=2), task, "and compiled trees")


@pytest.mark.parametrize(("method", "path"), [("sigmoid", "compiled trees"), ("isotonic", "own predict")])
def test_a_steep_calibration_of_single_precision_is_left_to_the_model(method, path):
    member = pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, n_jobs=1)
    calibrated = fit(CalibratedClassifierCV(member, method=method, cv=2), TRAINING, columns=NUMERIC)
    scorer, _, reason = scorers(calibrated, TRAINING[NUMERIC])
    assert path in scorer.path
    assert ("magnify" in reason) == (method == "isotonic")


def test_a_frozen_model_that_is_calibrated_and_given_a_threshold():
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator(
        fit(behind_steps(FOREST), customers(seed=5))
    )
    wrapper = model_selection.FixedThresholdClassifier(CalibratedClassifierCV(frozen), threshold=0.3)
    assert_wrapper_agrees(wrapper, "binary", "and compiled trees")


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(
    ("wrapper", "path"),
    [
        (
            ensemble.VotingClassifier([*CLASSIFIERS, ("no", "drop")], voting="soft", weights=[1, 2, 5, 9]),
            BOTH,
        ),
        (ensemble.VotingClassifier(CLASSIFIERS), "own predict"),
        (ensemble.StackingClassifier([("no", "drop"), *CLASSIFIERS], cv=2), BOTH),
        (ensemble.StackingClassifier(CLASSIFIERS, cv=2, passthrough=True), BOTH),
        (ensemble.StackingClassifier(CLASSIFIERS[1:], cv=2, stack_method="decision_function"), BOTH),
        (ensemble.StackingClassifier(CLASSIFIERS[:1], MLPClassifier(4, max_iter=5), cv=2), "network"),
        (ensemble.StackingClassifier(CLASSIFIERS[:1], BOOSTING, cv=2), "tables and the estimator's own"),
        (ensemble.StackingClassifier([("forest", FOREST), ("other", GaussianNB())], cv=2), "trees, the est"),
        (ensemble.BaggingClassifier(n_estimators=3), "and compiled trees"),
        (ensemble.BaggingClassifier(LogisticRegression(), 3, bootstrap_features=True), "coefficients"),
    ],
)
def test_classifiers_behind_shared_steps(wrapper, path, task):
    assert_wrapper_agrees(behind_steps(sklearn.clone(wrapper)), task, path)


@pytest.mark.parametrize(
    ("wrapper", "path"),
    [
        (ensemble.VotingRegressor([(name, behind_steps(each)) for name, each in REGRESSORS]), BOTH),
        (ensemble.StackingRegressor([(name, behind_steps(each)) for name, each in REGRESSORS], cv=2), BOTH),
        (behind_steps(ensemble.BaggingRegressor(n_estimators=3, max_features=0.5)), "and compiled trees"),
        (TransformedTargetRegressor(behind_steps(Ridge()), func=np.log1p, inverse_func=np.expm1), "coeff"),
        (
            behind_steps(
                TransformedTargetRegressor(
                    ensemble.VotingRegressor(REGRESSORS), transformer=PowerTransformer()
                )
            ),
            BOTH,
        ),
    ],
)
def test_regressors(wrapper, path):
    assert_wrapper_agrees(wrapper, "regression", path)


def test_a_stack_gives_a_query_the_same_digits_alone():
    stack = behind_steps(ensemble.StackingClassifier(CLASSIFIERS, cv=2, passthrough=True))
    scorer, _, _ = scorers(fit(stack, TRAINING, "multiclass"), TRAINING)
    rows = patched_rows(strangers())
    np.testing.assert_array_equal(scorer.score(rows)[2:3], scorer.score(rows.take(slice(2, 3))))
