"""Reading each library's trees, with its own rules for rounding, missing values and categories."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lime_cli.models.fast import links
from lime_cli.models.fast.catboost_trees import LevelSplits, read_catboost
from lime_cli.models.fast.ensembles import Ensemble, Tree, single_at_most, single_below
from lime_cli.models.fast.steps import Unsupported
from lime_cli.models.pipelines import kind
from lime_cli.rows import Bools, Floats

_LINKS: dict[str, links.Link] = {
    # Histogram boosting's losses
    **dict.fromkeys(("squared_error", "absolute_error", "quantile"), links.identity),
    "log_loss": links.probabilities,
    # LightGBM's objectives, and the losses of the same name
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "mape"), links.identity),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), links.exponential),
    **dict.fromkeys(("binary sigmoid:1", "multiclass"), links.probabilities),
    # XGBoost's objectives
    **dict.fromkeys(("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror"), links.identity),
    **dict.fromkeys(("reg:squaredlogerror", "reg:quantileerror"), links.identity),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), links.exponential),
    **dict.fromkeys(("binary:logistic", "multi:softprob", "multi:softmax"), links.probabilities),
}
# LightGBM reads anything this small as zero.
_LIGHTGBM_ZERO = float(np.float32(1e-35))


def _link(objective: str) -> links.Link:
    if objective not in _LINKS:
        raise Unsupported(f"the objective {objective} is not known")
    return _LINKS[objective]


def _sklearn_tree(estimator: Any, values: Floats, first_score: int = 0) -> Tree:
    tree = estimator.tree_
    thresholds = single_at_most(tree.threshold)
    missing_left = tree.missing_go_to_left.astype(bool)
    return Tree(
        tree.children_left, tree.children_right, tree.feature, thresholds, missing_left, values, first_score
    )


def _forest(forest: Any, sparse: bool) -> Ensemble:
    members = getattr(forest, "estimators_", [forest])
    classifies = hasattr(forest, "classes_")
    if classifies and forest.n_outputs_ > 1:
        raise Unsupported("the trees classify for several targets")
    trees = []
    for member in members:
        values = member.tree_.value.reshape(member.tree_.node_count, -1)
        values = values / values.sum(axis=1, keepdims=True) if classifies else values
        trees.append(_sklearn_tree(member, values / len(members)))
    return Ensemble(trees, np.zeros(trees[0].values.shape[1]), links.identity)


def _gradient_boosting(boosting: Any, sparse: bool) -> Ensemble:
    if boosting.init not in (None, "zero"):
        raise Unsupported("the boosting starts from another estimator")
    scale = 2 if boosting.loss == "exponential" else 1
    trees = [
        _sklearn_tree(member, member.tree_.value[:, 0] * boosting.learning_rate * scale, score)
        for stage in boosting.estimators_
        for score, member in enumerate(stage)
    ]
    intercepts = boosting._raw_predict_init(np.zeros((1, boosting.n_features_in_)))[0] * scale
    return Ensemble(
        trees, intercepts, links.probabilities if hasattr(boosting, "classes_") else links.identity
    )


def _histogram_boosting(boosting: Any, sparse: bool) -> Ensemble:
    if boosting.is_categorical_ is not None and not hasattr(boosting, "_preprocessor"):
        raise Unsupported("this release of scikit-learn encodes categories in another way")
    trees = [
        _histogram_tree(tree, score) for stage in boosting._predictors for score, tree in enumerate(stage)
    ]
    return Ensemble(trees, boosting._baseline_prediction.ravel(), _link(boosting.loss))


def _histogram_tree(predictor: Any, score: int) -> Tree:
    nodes, is_leaf = predictor.nodes, predictor.nodes["is_leaf"].astype(bool)
    swap = nodes["is_categorical"].astype(bool) & ~is_leaf  # its sets name the categories that go left
    members = np.unpackbits(predictor.raw_left_cat_bitsets.view(np.uint8), axis=1, bitorder="little")
    return Tree(
        np.where(is_leaf, -1, np.where(swap, nodes["right"], nodes["left"]).astype(int)),
        np.where(swap, nodes["left"], nodes["right"]).astype(int),
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["missing_go_to_left"].astype(bool) ^ swap,
        nodes["value"][:, None],
        score,
        {int(node): np.flatnonzero(members[nodes["bitset_idx"][node]]) for node in np.flatnonzero(swap)},
    )


def _xgboost(model: Any, sparse: bool) -> Ensemble:
    booster = model
    if hasattr(model, "get_booster"):  # unlike a bare Booster, it stops at its best iteration
        booster = model.get_booster()[: getattr(model, "best_iteration", -1) + 1 or None]
    learner = json.loads(booster.save_raw("json"))["learner"]
    if learner["gradient_booster"]["name"] != "gbtree":
        raise Unsupported(f"XGBoost's {learner['gradient_booster']['name']} booster is not plain trees")
    content, settings = learner["gradient_booster"]["model"], learner["learner_model_param"]
    link = _link(learner["objective"]["name"])
    count = max(int(settings["num_class"]), int(settings["num_target"]))
    base = np.broadcast_to(np.float32(json.loads(settings["base_score"])), count).astype(np.float64)
    if learner["objective"]["name"] == "binary:logistic":
        if count > 1:
            raise Unsupported("the trees classify for several targets")
        base = np.log(base / (1 - base))
    missing = np.float32(getattr(model, "missing", np.nan))

    def is_missing(values: Floats) -> Bools:
        found: Bools = (values.astype(np.float32) == missing) | ((values == 0) & sparse)
        return found

    return Ensemble(
        list(map(_xgboost_tree, content["trees"], content["tree_info"])),
        np.log(base) if link is links.exponential else base,
        link,
        is_missing if sparse or not np.isnan(missing) else None,
        below_category=single_below,
        tolerance=1e-5,  # it adds in single precision
    )


def _xgboost_tree(tree: Mapping[str, Any], score: int) -> Tree:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise Unsupported("the trees have several values in a leaf")
    conditions = np.array(tree["split_conditions"], dtype=np.float32)
    sets = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    return Tree(
        np.array(tree["left_children"]),
        np.array(tree["right_children"]),
        np.array(tree["split_indices"]),
        single_below(conditions),
        np.array(tree["default_left"], dtype=bool),
        conditions.astype(np.float64)[:, None],
        score,
        {node: np.array(tree["categories"][start : start + size]) for node, start, size in sets},
    )


def _lightgbm(model: Any, sparse: bool) -> Ensemble:
    booster = getattr(model, "booster_", model)
    if booster.params.get("pred_early_stop"):
        raise Unsupported("LightGBM stops early when it predicts")
    header, *sections = (
        dict(line.partition("=")[::2] for line in section.splitlines())
        for section in booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")
    )
    count = int(header["num_tree_per_iteration"])
    weight = count / len(sections) if "average_output" in header else 1
    trees = [_lightgbm_tree(section, at % count, weight) for at, section in enumerate(sections)]
    zero_is_missing = any(int(rule) >> 2 == 1 for tree in sections for rule in tree["decision_type"].split())
    if zero_is_missing and any(tree.categories for tree in trees):
        raise Unsupported("zero is both a category and a missing value")
    link = _link(header.get("objective", "custom").partition(" num_class:")[0])
    return Ensemble(trees, np.zeros(count), link, _is_lightgbm_zero if zero_is_missing else None)


def _is_lightgbm_zero(values: Floats) -> Bools:
    return np.abs(values) <= _LIGHTGBM_ZERO


def _lightgbm_tree(tree: Mapping[str, str], score: int, weight: float) -> Tree:
    if tree.get("is_linear") == "1":
        raise Unsupported("the trees have linear models in their leaves")
    leaves = np.array(tree["leaf_value"].split(), dtype=np.float64) * weight
    splits = len(leaves) - 1

    def column(name: str, dtype: type = int) -> Any:
        """The splits come first, then the leaves."""
        return np.concatenate([np.array(tree[name].split(), dtype=dtype), np.zeros(len(leaves), dtype)])

    left, right = (np.where(at < 0, splits + ~at, at) for at in (column("left_child"), column("right_child")))
    kinds, thresholds = column("decision_type"), column("threshold", float)
    swap = kinds & 1 == 1  # its sets name the categories that go left, and a missing value is in none
    words = np.array(tree.get("cat_threshold", "").split(), dtype="<u4")
    sets = np.split(words, np.array(tree.get("cat_boundaries", "").split(), dtype=int)[1:])
    around_zero = np.where(thresholds < 0, np.nextafter(-_LIGHTGBM_ZERO, -1), _LIGHTGBM_ZERO)
    return Tree(
        np.where(np.arange(len(left)) < splits, np.where(swap, right, left), -1),
        np.where(swap, left, right),
        column("split_feature"),
        np.where(_is_lightgbm_zero(thresholds), around_zero, thresholds),
        swap | np.where(kinds >> 2 == 0, thresholds >= 0, kinds & 2 == 2),  # with no rule, missing is zero
        np.append(np.zeros(splits), leaves)[:, None],
        score,
        {
            int(node): np.flatnonzero(
                np.unpackbits(sets[int(thresholds[node])].view(np.uint8), bitorder="little")
            )
            for node in np.flatnonzero(swap)
        },
    )


def inner_steps(estimator: Any) -> list[Any]:
    """The steps by which an estimator of `TREE_READERS` encodes its own categories."""
    if TREE_READERS.get(kind(estimator)) is read_catboost:
        return [LevelSplits(estimator)] if estimator.get_cat_feature_indices() else []
    encoder = getattr(estimator, "_preprocessor", None)  # histogram boosting's
    return [encoder] if encoder is not None and kind(estimator) in TREE_READERS else []


_FAMILIES = {
    "catboost.CatBoost": read_catboost,
    "sklearn.DecisionTree": _forest,
    "sklearn.ExtraTree": _forest,
    "sklearn.ExtraTrees": _forest,
    "sklearn.RandomForest": _forest,
    "sklearn.GradientBoosting": _gradient_boosting,
    "sklearn.HistGradientBoosting": _histogram_boosting,
    "xgboost.XGB": _xgboost,
    "xgboost.XGBRF": _xgboost,
    "lightgbm.LGBM": _lightgbm,
}
# By kind of estimator. The second argument says whether its features come as a sparse matrix.
TREE_READERS: dict[str, Callable[[Any, bool], Ensemble]] = {
    "xgboost.Booster": _xgboost,
    "lightgbm.Booster": _lightgbm,
    "catboost.CatBoost": read_catboost,
    **{family + task: read for family, read in _FAMILIES.items() for task in ("Classifier", "Regressor")},
}
