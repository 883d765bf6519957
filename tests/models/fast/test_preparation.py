"""Traced preprocessing against the steps' own output, and the estimators that need no trees."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import linear_model, preprocessing, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

from lime_cli.models.fast import choose_scorer
from lime_cli.models.fast.preparation import Preparation, as_matrix
from tests.models.fast.cases import (
    LONG_RUN,
    NOMINAL,
    NUMERIC,
    adapt,
    as_rows,
    assert_agrees,
    customers,
    fit,
    strangers,
    usual_steps,
)

TRAINING = customers()


def numbers(*steps, columns=NUMERIC, **settings):
    return ColumnTransformer([("numbers", make_pipeline(SimpleImputer(), *steps), columns)], **settings)


def levels(encoder, **settings):
    return ColumnTransformer([("levels", encoder, NOMINAL), ("debt", SimpleImputer(), ["debt"])], **settings)


STEPS = {
    "usual": usual_steps(),
    "sparse": usual_steps(sparse=True),
    "scaled afterwards": make_pipeline(usual_steps(), "passthrough", StandardScaler(), SelectKBest(k=9)),
    "sparse, scaled afterwards": make_pipeline(usual_steps(sparse=True), StandardScaler(with_mean=False)),
    "frames": levels(OneHotEncoder(sparse_output=False, handle_unknown="ignore")).set_output(
        transform="pandas"
    ),
    "indicators": ColumnTransformer(
        [
            ("filled", SimpleImputer(strategy="constant", fill_value=-1, add_indicator=True), NUMERIC),
            ("flags", MissingIndicator(features="all"), slice(0, 2)),
            ("nothing", StandardScaler(), []),
        ]
    ),
    "remainder and weights": make_pipeline(
        ColumnTransformer(
            [("job", OneHotEncoder(handle_unknown="ignore"), ["job"]), ("debt", "drop", ["debt"])],
            remainder="passthrough",
            sparse_threshold=0,
            transformer_weights={"job": 3, "remainder": 0.1},
        ),
        SimpleImputer(),
    ),
    "one input, scaled and encoded": ColumnTransformer(
        [
            ("a", OneHotEncoder(handle_unknown="ignore"), ["visits"]),
            ("b", SimpleImputer(), ["visits", "grade"]),
        ]
    ),
    "min-max": numbers(preprocessing.MinMaxScaler((-1, 3), clip=True)),
    "max-abs": numbers(preprocessing.MaxAbsScaler()),
    "robust": numbers(preprocessing.RobustScaler()),
    "uncentred": numbers(StandardScaler(with_mean=False), StandardScaler(with_std=False)),
    "logarithm": numbers(FunctionTransformer(np.log1p), StandardScaler(), columns=["income"]),
    "yeo-johnson": numbers(preprocessing.PowerTransformer()),
    "box-cox": numbers(preprocessing.PowerTransformer("box-cox"), columns=["income"]),
    "quantiles": numbers(preprocessing.QuantileTransformer(n_quantiles=50, output_distribution="normal")),
    "bins": numbers(preprocessing.KBinsDiscretizer(strategy="uniform", encode="ordinal")),
    "one-hot bins": numbers(preprocessing.KBinsDiscretizer(strategy="uniform")),
    "rare levels": levels(
        OneHotEncoder(drop="first", max_categories=4, handle_unknown="infrequent_if_exist")
    ),
    "ordinal": levels(
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2)
    ),
    "target": levels(preprocessing.TargetEncoder()),
}


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("name", STEPS)
def test_features_are_equal_to_the_last_bit(name):
    pipeline = fit(make_pipeline(STEPS[name], KNeighborsRegressor()), TRAINING)
    preparation = Preparation(adapt(pipeline), [pipeline[0]], list(TRAINING))
    assert not preparation.obstacle
    for frame in (TRAINING, strangers(), strangers().astype({"grade": float, "debt": object})):
        prepared = preparation.prepare(as_rows(frame))
        expected = as_matrix(pipeline[0].transform(frame.astype({"debt": float})))
        np.testing.assert_array_equal(prepared.dense(), expected)
        np.testing.assert_array_equal(prepared.sparse().toarray(), expected)


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("visits", ["float32", "float64", "int8"])
@pytest.mark.parametrize("name", STEPS)
def test_features_of_single_precision_data_are_equal_to_the_last_bit(name, visits):
    if name == "yeo-johnson":
        pytest.importorskip("sklearn", "1.4", "the oldest releases cannot fit it in single precision")
    dtypes = {"income": np.dtype("float32"), "debt": np.dtype("float32"), "visits": np.dtype(visits)}
    pipeline = fit(make_pipeline(clone(STEPS[name]), KNeighborsRegressor()), TRAINING.astype(dtypes))
    preparation = Preparation(replace(adapt(pipeline), dtypes=dtypes), [pipeline[0]], list(TRAINING))
    frame = customers(seed=4)
    expected = as_matrix(pipeline[0].transform(frame.astype(dtypes)))
    np.testing.assert_array_equal(preparation.prepare(as_rows(frame)).dense(), expected)


@pytest.mark.parametrize(
    ("estimator", "path"),
    [
        (linear_model.Ridge(), "coefficients"),
        (MLPRegressor(hidden_layer_sizes=5, max_iter=5), "network"),
        (HistGradientBoostingRegressor(max_iter=5), "trees"),
        (KNeighborsRegressor(), "estimator's own"),
    ],
)
def test_models_of_single_precision_data(estimator, path):
    pytest.importorskip("numba")
    single, rows = TRAINING[NUMERIC].astype("float32"), as_rows(strangers()[NUMERIC])
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), estimator)
    fit(pipeline, TRAINING.assign(**single), "regression", NUMERIC)
    scorer, reason = choose_scorer(replace(adapt(pipeline), dtypes=dict(single.dtypes)), [0], rows, LONG_RUN)
    assert path in scorer.path, reason
    expected = pipeline.predict(strangers()[NUMERIC].astype("float32"))
    np.testing.assert_allclose(scorer.score_fast(rows).ravel(), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("estimator", "task", "path"),
    [
        (linear_model.LogisticRegression(), "binary", "coefficients"),
        (linear_model.LogisticRegression(), "multiclass", "coefficients"),
        (linear_model.Ridge(fit_intercept=False), "regression", "coefficients"),
        (linear_model.PoissonRegressor(), "regression", "coefficients"),
        (MLPClassifier(9, max_iter=20), "binary", "compiled network"),
        (MLPClassifier(70, max_iter=20), "multiclass", "compiled network"),
        (MLPRegressor(hidden_layer_sizes=64, max_iter=20), "regression", "compiled network"),
        (MLPClassifier((5, 70, 19), max_iter=5), "binary", "compiled network"),
        (MLPClassifier((70, 9), activation="tanh", max_iter=5), "multiclass", "compiled network"),
        (MLPClassifier((5, 20), activation="logistic", max_iter=5), "binary", "compiled network"),
        (MLPRegressor(hidden_layer_sizes=(3, 3), activation="identity", max_iter=5), "regression", "network"),
        (MLPClassifier((), max_iter=5), "multiclass", "compiled network"),
        (linear_model.RidgeClassifier(), "binary", "coefficients"),
        (svm.SVC(), "binary", "support vectors"),
        (svm.SVC(probability=True, random_state=0), "binary", "support vectors"),
        (svm.NuSVC(nu=0.5), "binary", "support vectors"),
        (svm.SVR(), "regression", "support vectors"),
        (svm.SVC(kernel="poly"), "binary", "own predict"),
        (svm.SVC(), "multiclass", "own predict"),
        (CalibratedClassifierCV(svm.LinearSVC(dual=False), cv=2), "multiclass", "coefficients"),
        (make_pipeline(TruncatedSVD(3), linear_model.Ridge()), "regression", "own predict"),
    ],
    ids=str,
)
@pytest.mark.parametrize("steps", ["usual", "sparse", "frames"])
def test_final_estimators(steps, estimator, task, path):
    if "network" in path:
        pytest.importorskip("numba")
    assert_agrees(fit(make_pipeline(STEPS[steps], estimator), TRAINING, task), path, TRAINING, strangers())


def test_a_search_over_a_pipeline():
    search = GridSearchCV(make_pipeline(usual_steps(), linear_model.Ridge()), {"ridge__alpha": [1, 99]}, cv=2)
    assert_agrees(fit(search, TRAINING, "regression"), "coefficients", TRAINING, strangers())


def test_a_model_without_column_names():
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), linear_model.LogisticRegression())
    pipeline.fit(TRAINING[NUMERIC].to_numpy(), TRAINING.grade)
    assert_agrees(pipeline, "coefficients", TRAINING[NUMERIC], strangers()[NUMERIC])
