"""Compiled trees against each library's own predictions."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import ensemble, tree
from sklearn.pipeline import make_pipeline

from lime_cli.models.fast.ensembles import single_at_most, single_below
from tests.models.fast.cases import (
    NUMERIC,
    as_rows,
    assert_agrees,
    customers,
    fit,
    scorers,
    strangers,
    target,
    usual_steps,
)

pytest.importorskip("numba")
lightgbm = pytest.importorskip("lightgbm")
xgboost = pytest.importorskip("xgboost")

COMPILED = "compiled trees"
TRAINING = customers()
FEW = {"n_estimators": 12, "random_state": 0}
LIGHTGBM = {**FEW, "verbose": -1, "n_jobs": 1, "min_child_samples": 5}
XGBOOST = {**FEW, "n_jobs": 1}
FAMILIES = {
    "tree": (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor, {"random_state": 0}),
    "forest": (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor, FEW),
    "extra": (ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor, {**FEW, "min_samples_leaf": 3}),
    "boosting": (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor, FEW),
    "histogram": (
        ensemble.HistGradientBoostingClassifier,
        ensemble.HistGradientBoostingRegressor,
        {"max_iter": 12},
    ),
    "xgboost": (xgboost.XGBClassifier, xgboost.XGBRegressor, XGBOOST),
    "lightgbm": (lightgbm.LGBMClassifier, lightgbm.LGBMRegressor, LIGHTGBM),
}
TASKS = ("binary", "multiclass", "regression")


def build(family, task="regression", **settings):
    classifier, regressor, usual = FAMILIES[family]
    return (regressor if task == "regression" else classifier)(**{**usual, **settings})


def split_points(estimator):
    """Every threshold of every feature, read without the code under test."""
    if isinstance(estimator, xgboost.XGBModel):
        trees = json.loads(estimator.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"][
            "trees"
        ]
        return np.float32([value for member in trees for value in member["split_conditions"]])
    if isinstance(estimator, lightgbm.LGBMModel):
        return estimator.booster_.trees_to_dataframe().threshold.dropna()
    if hasattr(estimator, "_predictors"):
        return np.concatenate([stage[0].nodes["num_threshold"] for stage in estimator._predictors])
    return np.concatenate(
        [member.tree_.threshold for member in np.ravel(getattr(estimator, "estimators_", estimator))]
    )


def around(points):
    """The points, their neighbours in both precisions, and the numbers at which rounding changes its mind."""
    points = np.unique(np.asarray(points, dtype=np.float64))
    single = points[np.abs(points) < 1e30].astype(np.float32)
    sides = [np.nextafter(single, np.float32(way)).astype(np.float64) for way in (-np.inf, np.inf)]
    centres = np.concatenate(
        [points[np.abs(points) < 1e30], single, *sides, *((side + single) / 2 for side in sides), [0]]
    )
    return np.concatenate([centres, np.nextafter(centres, -np.inf), np.nextafter(centres, np.inf)])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("family", FAMILIES)
def test_behind_a_pipeline(family, task):
    pipeline = fit(make_pipeline(usual_steps(), build(family, task)), TRAINING, task)
    assert_agrees(pipeline, COMPILED, TRAINING, strangers())


@pytest.mark.parametrize("family", ["forest", "xgboost", "lightgbm"])
def test_behind_a_sparse_pipeline(family):
    pipeline = make_pipeline(usual_steps(sparse=True), build(family))
    pipeline[0].transformers[0] = ("numbers", "passthrough", ["visits"])  # its zeros are absent too
    assert_agrees(
        fit(pipeline, TRAINING, "regression"), COMPILED, TRAINING, strangers().fillna({"visits": 0})
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_values_on_and_beside_split_points(family):
    complete = customers(160, missing=False)
    estimator = fit(build(family), complete, "regression", NUMERIC)
    values = around(split_points(estimator))
    frames = [
        complete[NUMERIC]
        .sample(4 * len(values), replace=True, random_state=0)
        .assign(**{name: np.tile(values, 4)})
        for name in NUMERIC
    ]
    assert_agrees(estimator, COMPILED, complete[NUMERIC], *frames)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("tree", {}),
        ("histogram", {}),
        ("xgboost", {}),
        ("xgboost", {"missing": 2.0}),
        ("lightgbm", {}),
        ("lightgbm", {"zero_as_missing": True}),
        ("lightgbm", {"use_missing": False}),
    ],
)
def test_missing_values_that_reach_the_trees(family, settings):
    estimator = fit(build(family, **settings), TRAINING, "regression", NUMERIC)
    assert_agrees(estimator, COMPILED, TRAINING[NUMERIC], strangers()[NUMERIC])


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("histogram", {"categorical_features": ["job", "grade"]}),
        ("xgboost", {"enable_categorical": True, "max_cat_to_onehot": 6}),
        ("lightgbm", {"min_data_per_group": 5, "cat_smooth": 1}),
    ],
)
def test_native_categories(family, settings, task):
    if family == "histogram":
        pytest.importorskip("sklearn", "1.4", "histogram boosting takes text categories from 1.4")
    typed = TRAINING.astype({"job": pd.CategoricalDtype(list("gfabcde")), "grade": "category"})
    estimator = fit(build(family, task, **settings), typed, task)
    assert_agrees(estimator, COMPILED, TRAINING, strangers(), strangers().astype({"grade": float}))


@pytest.mark.parametrize("family", ["xgboost", "lightgbm"])
def test_categories_written_as_numbers(family):
    inputs = TRAINING[["debt", "grade"]].to_numpy()
    if family == "xgboost":
        estimator = build(family, enable_categorical=True, feature_types=["q", "c"]).fit(
            inputs, target(TRAINING)
        )
    else:
        estimator = build(family, min_data_per_group=5).fit(inputs, target(TRAINING), categorical_feature=[1])
    odd = np.resize([*around([0, 1, 2, 5, 40, 41, -1]), -0.5, 1.5, 1e6, np.nan], 2000)
    frame = pd.DataFrame({"debt": np.resize(inputs[:, 0], len(odd)), "grade": odd})
    assert_agrees(estimator, COMPILED, frame)


@pytest.mark.parametrize(
    ("family", "task", "settings"),
    [
        ("forest", "multiclass", {"class_weight": "balanced", "max_leaf_nodes": 20}),
        ("tree", "binary", {"min_samples_split": 1000}),
        ("boosting", "binary", {"loss": "exponential"}),
        ("boosting", "regression", {"loss": "huber", "init": "zero"}),
        ("histogram", "regression", {"loss": "poisson"}),
        ("xgboost", "regression", {"objective": "reg:tweedie"}),
        ("xgboost", "regression", {"tree_method": "exact", "gamma": 20}),
        ("xgboost", "multiclass", {"num_parallel_tree": 2, "subsample": 0.5, "objective": "multi:softmax"}),
        ("lightgbm", "regression", {"objective": "gamma"}),
        ("lightgbm", "binary", {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}),
        ("lightgbm", "binary", {"boosting_type": "dart"}),
        ("lightgbm", "binary", {"min_child_samples": 1000}),
    ],
)
def test_other_settings(family, task, settings):
    pipeline = fit(make_pipeline(usual_steps(), build(family, task, **settings)), TRAINING, task)
    assert_agrees(pipeline, COMPILED, TRAINING, strangers())


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("boosting", {"init": tree.DecisionTreeRegressor(max_depth=1)}),
        ("xgboost", {"booster": "dart", "rate_drop": 0.5}),
        ("xgboost", {"booster": "gblinear"}),
        ("lightgbm", {"linear_tree": True}),
        ("lightgbm", {"reg_sqrt": True}),
    ],
)
def test_settings_that_are_not_plain_trees_are_left_to_the_library(family, settings):
    pipeline = fit(make_pipeline(usual_steps(), build(family, **settings)), TRAINING, "regression")
    assert_agrees(pipeline, "own predict", TRAINING)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("binary", {}),
        ("binary", {"nan_mode": "Max", "depth": 8}),
        ("multiclass", {"depth": 3}),
        ("regression", {"depth": 1, "iterations": 300}),
        ("regression", {"loss_function": "Poisson"}),
    ],
)
def test_catboost(task, settings):
    catboost = pytest.importorskip("catboost")
    family = catboost.CatBoostRegressor if task == "regression" else catboost.CatBoostClassifier
    quiet = {"iterations": 12, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
    estimator = fit(family(**{**quiet, **settings}), TRAINING, task, NUMERIC)
    borders = around(np.concatenate(list(estimator.get_borders().values())))
    beside = pd.DataFrame({name: np.tile(borders, 4) for name in NUMERIC})
    assert_agrees(estimator, COMPILED, TRAINING[NUMERIC], beside, strangers()[NUMERIC])


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ({"one_hot_max_size": 10}, COMPILED),
        ({"one_hot_max_size": 5, "max_ctr_complexity": 1}, COMPILED),
        ({"max_ctr_complexity": 3}, "own predict"),
    ],
)
def test_catboost_with_nominal_inputs(settings, path):
    catboost = pytest.importorskip("catboost")
    quiet = {"iterations": 40, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
    frame, others = (each.fillna({"job": "none"}).iloc[:, ::-1] for each in (TRAINING, strangers()))
    estimator = fit(catboost.CatBoostClassifier(cat_features=["job", "grade"], **quiet, **settings), frame)
    if path == COMPILED:
        assert_agrees(estimator, COMPILED, frame, others)
    else:
        assert "combined nominal inputs" in scorers(estimator, frame)[2]


def test_best_iteration():
    inputs, others = TRAINING[NUMERIC], customers(seed=3)
    validation = [(others[NUMERIC], target(others))]
    stopping = {"n_estimators": 60, "learning_rate": 0.8, "early_stopping_rounds": 5}
    wrapper = build("xgboost", "binary", **stopping).fit(
        inputs, target(TRAINING), eval_set=validation, verbose=False
    )
    assert wrapper.best_iteration + 1 < wrapper.get_booster().num_boosted_rounds()
    booster = lightgbm.train(
        {**stopping, "objective": "binary", "verbose": -1},
        lightgbm.Dataset(inputs, target(TRAINING)),
        valid_sets=[lightgbm.Dataset(*validation[0])],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.current_iteration()
    for estimator in (wrapper, wrapper.get_booster(), booster):
        assert_agrees(estimator, COMPILED, inputs)


@pytest.mark.parametrize("outputs", [[1], [2, 0]])
def test_a_forest_large_enough_to_sort_its_rows(outputs):
    inputs = customers(4000, missing=False)[NUMERIC]
    noise = np.random.default_rng(0).integers(3, size=len(inputs))
    forest = ensemble.ExtraTreesClassifier(20, random_state=0).fit(inputs, noise)
    assert sum(member.tree_.node_count for member in forest) > 100_000
    assert_agrees(forest, COMPILED, customers(9000, seed=1, missing=False)[NUMERIC], outputs=outputs)


def test_a_score_does_not_depend_on_the_other_rows():
    pipeline = fit(make_pipeline(usual_steps(), build("lightgbm")), TRAINING, "regression")
    scorer, _, _ = scorers(pipeline, TRAINING)
    rows = as_rows(strangers(9000))
    np.testing.assert_array_equal(scorer.score(rows)[2:3], scorer.score(rows.take(slice(2, 3))))


@given(st.floats(-1e38, 1e38))
def test_thresholds_in_single_precision(threshold):
    for limit, holds in (
        (single_at_most(threshold), lambda value: float(np.float32(value)) <= threshold),
        (single_below(threshold), lambda value: np.float32(value) < np.float32(threshold)),
    ):
        assert holds(limit)
        assert not holds(np.nextafter(limit, np.inf))
