"""Exact Shapley values of trees, against every subset scored by the model itself."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.tree import DecisionTreeRegressor

from lime_cli.models.exact import exact_trees
from lime_cli.models.fast.steps import Unsupported
from lime_cli.rows import Rows
from tests.models.support import AMOUNT, BAD, NATIVE, NUMERIC, PLAIN, TIER, load, prepared

TWO_AMOUNTS = np.column_stack([AMOUNT, AMOUNT**2])
WEIGHTS = np.random.default_rng(1).integers(0, 4, 25).astype(float)


def xgboost(task, **options):
    return getattr(pytest.importorskip("xgboost"), f"XGB{task}")(n_estimators=12, n_jobs=1, **options)


def lightgbm(task, **options):
    options = {"n_estimators": 12, "min_child_samples": 3, "min_data_per_group": 3, **options}
    return getattr(pytest.importorskip("lightgbm"), f"LGBM{task}")(n_jobs=1, verbose=-1, **options)


def sparse_one_hot(final_step):
    pipeline = prepared(final_step)
    return pipeline.set_params(
        columntransformer__levels__sparse_output=True, columntransformer__sparse_threshold=1
    )


# The estimator, its data, the outputs wanted, and whether as log-odds.
MODELS = {
    "xgboost": (lambda: xgboost("Classifier", enable_categorical=True), NATIVE, BAD, [1, 0], True),
    "xgboost, sparse": (lambda: sparse_one_hot(xgboost("Regressor")), PLAIN, AMOUNT, [0], False),
    "xgboost, two targets": (lambda: prepared(xgboost("Regressor")), PLAIN, TWO_AMOUNTS, [1], False),
    "xgboost, softmax of two": (
        lambda: prepared(xgboost("Classifier", objective="multi:softprob", num_class=2)),
        *(PLAIN, BAD, [0, 1], True),
    ),
    "lightgbm": (lambda: lightgbm("Classifier"), NATIVE, BAD, [0], True),
    "lightgbm, zeros": (
        lambda: prepared(lightgbm("Regressor", zero_as_missing=True)),
        *(PLAIN, AMOUNT, [0], False),
    ),
    "histograms": (
        lambda: HistGradientBoostingClassifier(max_iter=10, categorical_features=["grade", "branch"]),
        *(NATIVE, BAD, [1], True),
    ),
    "boosting": (lambda: prepared(GradientBoostingClassifier(n_estimators=10)), PLAIN, BAD, [1], True),
    "forest": (lambda: prepared(RandomForestClassifier(5, random_state=0)), PLAIN, TIER, [2, 0], False),
    "extra trees": (
        lambda: prepared(ExtraTreesRegressor(3, random_state=0)),
        *(PLAIN, TWO_AMOUNTS, [0, 1], False),
    ),
}
PLAYERS = {
    "single": [[name] for name in PLAIN],
    "groups": [["owner"], ["grade", "ratio"], ["branch", "loan size"]],
    "held": [["ratio", "owner"], ["grade"]],
}


def read(estimator, frame, outputs=(0,), is_log_odds=False):
    return exact_trees(load(estimator).respell(frame), outputs, Rows.from_frame(frame), is_log_odds)


def shares_of(trees, reference, queries, players=None, weights=None):
    weights = np.ones(len(reference)) if weights is None else weights
    explain = trees.shapley(Rows.from_frame(reference), weights, players or [[name] for name in reference])
    return explain(Rows.from_frame(queries))


def enumerated(predict, reference, weights, queries, players):
    """Shapley's own formula, as (queries, outputs, players)."""
    subsets = np.array(list(itertools.product([False, True], repeat=len(players))))
    subset, query, row = np.indices((len(subsets), len(queries), len(reference))).reshape(3, -1)
    mixed = queries.iloc[query].reset_index(drop=True)
    for player, names in enumerate(players):
        for name in names:
            mixed[name] = mixed[name].where(subsets[subset, player], reference[name].iloc[row].array)
    scores = np.reshape(predict(mixed), (len(subsets), len(queries), len(reference), -1))
    worth = np.average(scores, axis=2, weights=weights)
    others = subsets.sum(axis=1, keepdims=True) - subsets
    orders = len(players) * np.vectorize(math.comb)(len(players) - 1, others)
    return np.einsum("sqo,sp->qop", worth, np.where(subsets, 1, -1) / orders)


def normal_frame(rows, inputs, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, inputs))).add_prefix("x")


@pytest.mark.parametrize("name", MODELS)
def test_shares_equal_enumeration(name):
    make, training, target, outputs, is_log_odds = MODELS[name]
    if name == "histograms":
        pytest.importorskip("sklearn", "1.4", reason="earlier releases take no named levels")
    estimator = make().fit(training, target)
    trees = read(estimator, PLAIN, outputs, is_log_odds)
    reference, queries = slice(0, 25), [30, 31, 32, *np.flatnonzero(PLAIN.ratio.isna())[-2:]]

    def predict(frame):
        scores = getattr(estimator, "predict_proba", estimator.predict)(frame).astype(float)
        return (logit(scores) if is_log_odds else scores).reshape(len(frame), -1)[:, outputs]

    for players in PLAYERS.values():
        expected = enumerated(predict, training[reference], WEIGHTS, training.iloc[queries], players)
        found = shares_of(trees, PLAIN[reference], PLAIN.iloc[queries], players, WEIGHTS)
        assert np.abs(expected).max() > 0.05
        np.testing.assert_allclose(found, expected, atol=1e-5 if "xgboost" in name else 1e-11)


def lopsided_tree(frame):
    """One long branch, with a condition on every input."""
    targets = np.column_stack([(frame < 1.2).all(axis=1), (frame < 1.2).all(axis=1) * -2.0])
    tree = DecisionTreeRegressor(random_state=0).fit(frame, targets)
    assert tree.get_depth() == frame.shape[1]
    return tree


@pytest.mark.parametrize("held", [0, 1])
def test_long_paths_equal_enumeration(held):
    frame = normal_frame(3000, 14)
    tree, players = lopsided_tree(frame), [[name] for name in frame][held:]
    reaching = frame[(frame < 1.2).all(axis=1)][:1]
    reference = pd.concat([frame[:5], reaching])
    queries = pd.concat([frame[5:7], reaching, reaching.assign(x0=2.0), reaching.assign(x3=2.0, x9=2.0)])
    weights = np.arange(1.0, 7)
    expected = enumerated(tree.predict, reference, weights, queries, players)
    found = shares_of(read(tree, frame, [0, 1]), reference, queries, players, weights)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_a_split_that_repeats_along_a_path_counts_once():
    """Symmetric trees have such paths, and so leaves that no row can reach."""
    frame = normal_frame(500, 3)
    tree = DecisionTreeRegressor(max_depth=6, random_state=0).fit(frame, frame.sum(axis=1))
    tree.tree_.threshold[:] = tree.tree_.threshold.round()
    expected = enumerated(tree.predict, frame[:25], WEIGHTS, frame[25:45], [[name] for name in frame])
    found = shares_of(read(tree, frame), frame[:25], frame[25:45], weights=WEIGHTS)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_many_inputs_agree_with_shap():
    shap = pytest.importorskip("shap")
    frame = normal_frame(600, 60).astype(np.float32).astype(float)
    forest = RandomForestRegressor(10, max_depth=7, max_features=5, random_state=0)
    forest.fit(frame, frame.sum(axis=1) + 3 * frame.x0 * frame.x1)
    peer = shap.TreeExplainer(forest, frame[:50], feature_perturbation="interventional")
    found = shares_of(read(forest, frame), frame[:50], frame[50:70])
    np.testing.assert_allclose(found[:, 0], peer.shap_values(frame[50:70]), atol=1e-5)


@pytest.mark.parametrize("is_lopsided", [False, True])
def test_a_query_has_the_same_digits_in_any_batch_and_its_shares_add_up(is_lopsided):
    frame = normal_frame(5000, 20)
    booster = HistGradientBoostingRegressor(max_iter=15)
    model = (
        lopsided_tree(frame) if is_lopsided else booster.fit(frame, frame.x0 * np.sin(frame.x1 + frame.x2))
    )
    rows = Rows.from_frame(frame)
    explain = read(model, frame[:100]).shapley(rows, np.ones(5000), [[name] for name in frame])
    together, scores = explain(rows), model.predict(frame).reshape(5000, -1)[:, 0]
    np.testing.assert_allclose(together.sum(axis=2)[:, 0], scores - scores.mean(), atol=1e-12)
    for part in (slice(0, 1), slice(4999, 5000), slice(2000, 2100), slice(0, 0)):
        np.testing.assert_array_equal(explain(rows.take(part)), together[part])


def test_an_unused_input_and_one_that_never_differs_get_exactly_zero():
    frame = normal_frame(300, 4).assign(x3=0.0)
    forest = RandomForestRegressor(5, random_state=0).fit(frame, frame.x0 * frame.x1 + frame.x2)
    reference, queries = frame.assign(x1=0.3), normal_frame(20, 4, seed=1).assign(x1=0.3)
    found = shares_of(read(forest, frame), reference, queries)[:, 0]
    assert found[:, [0, 2]].all()
    assert not found[:, [1, 3]].any()


def test_a_constant_model_and_held_splits_give_zeros():
    constant = DecisionTreeRegressor().fit(NUMERIC, np.ones(300))
    assert shares_of(read(constant, NUMERIC), NUMERIC, NUMERIC[:2]).tolist() == [[[0, 0]]] * 2
    step = DecisionTreeRegressor().fit(NUMERIC, NUMERIC.ratio > 0.7)
    assert shares_of(read(step, NUMERIC), NUMERIC, NUMERIC[:2], [["loan size"]]).tolist() == [[[0]]] * 2


@pytest.mark.parametrize(
    ("estimator", "target", "is_log_odds"),
    [
        (LogisticRegression(), BAD, True),
        (GradientBoostingClassifier(n_estimators=3), BAD, False),
        (GradientBoostingClassifier(n_estimators=3), TIER, True),
        (RandomForestClassifier(3), BAD, True),
        (HistGradientBoostingRegressor(max_iter=3, loss="poisson"), TIER, False),
        (make_pipeline(Normalizer(), DecisionTreeRegressor()), AMOUNT, False),
    ],
)
def test_outputs_that_are_no_sum_of_trees_are_declined(estimator, target, is_log_odds):
    assert read(estimator.fit(NUMERIC, target), NUMERIC, [0], is_log_odds) is None


def test_trees_that_disagree_with_the_model_are_declined():
    model = load(DecisionTreeRegressor(max_depth=3).fit(NUMERIC, AMOUNT))
    clipped = replace(model, predict=lambda frame: model.predict(frame).clip(0))
    assert exact_trees(model, [0], Rows.from_frame(NUMERIC), False) is not None
    assert exact_trees(clipped, [0], Rows.from_frame(NUMERIC), False) is None


def test_a_deep_forest_is_left_to_sampling():
    frame = normal_frame(3000, 40)
    forest = ExtraTreesRegressor(20, max_features=1, random_state=0).fit(frame, frame.x0)
    trees = read(forest, frame[:20])
    assert trees.shapley(Rows.from_frame(frame), np.ones(3000), [[name] for name in frame]) is None


def test_rows_that_the_model_refuses_get_no_shares():
    pipeline = prepared(DecisionTreeRegressor(max_depth=4))
    pipeline.set_params(columntransformer__levels__handle_unknown="error").fit(PLAIN, AMOUNT)
    trees, unknown = read(pipeline, PLAIN), PLAIN.assign(grade="Z")
    for queries in (unknown, PLAIN.assign(ratio=np.inf)):
        with pytest.raises(Unsupported):
            shares_of(trees, PLAIN, queries)
    assert trees.shapley(Rows.from_frame(unknown), np.ones(300), PLAYERS["single"]) is None
    np.testing.assert_array_equal(
        shares_of(trees, unknown, PLAIN, [["loan size"]]), shares_of(trees, PLAIN, PLAIN, [["loan size"]])
    )
