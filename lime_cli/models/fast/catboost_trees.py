"""Reading CatBoost's symmetric trees.

It keeps only hashes of its levels. So each split on a nominal input becomes a feature of its own, 0 or 1,
which the model itself works out once for each level.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.models.adapters.catboost_models import with_catboost_columns
from lime_cli.models.base import Model
from lime_cli.models.fast import links
from lime_cli.models.fast.ensembles import Ensemble, Tree, single_at_most
from lime_cli.models.fast.steps import Feature, Features, OwnStep, Unsupported
from lime_cli.rows import Floats

_NOWHERE = 0, 31  # a tree and a bit of its leaf numbers that is always 0
_LINKS: dict[str, links.Link] = {
    **dict.fromkeys(("RMSE", "MultiRMSE", "MAE", "MAPE", "Quantile", "Huber", "Expectile"), links.identity),
    **dict.fromkeys(("Poisson", "Tweedie"), links.exponential),
    **dict.fromkeys(("Logloss", "CrossEntropy", "MultiClass"), links.probabilities),
}


def read_catboost(model: Any, sparse: bool) -> Ensemble:
    loss = model.get_all_params().get("loss_function", "").partition(":")[0]
    if loss not in _LINKS:
        raise Unsupported(f"the objective {loss} is not known")
    content = _export(model)
    splits = _number_splits(content)
    splits += [(len(model.feature_names_) + at, 0.5, True) for at in range(len(_level_splits(content)))]
    features, borders, missing_left = map(np.array, zip(*splits, (0, 0.0, True), strict=True))
    thresholds = single_at_most(borders.astype(np.float32))
    scale, intercepts = content["scale_and_bias"]
    trees = []
    for tree in content["oblivious_trees"]:
        # The last split gives the highest bit of a leaf's number.
        by_depth = [*(split["split_index"] for split in (tree["splits"] or [])[::-1]), -1]
        nodes = np.arange((1 << len(by_depth)) - 1)
        chosen = np.take(by_depth, np.frexp(nodes + 1)[1] - 1)
        left, right = (np.where(chosen < 0, -1, 2 * nodes + side) for side in (1, 2))
        leaves = np.reshape(tree["leaf_values"], (len(nodes) // 2 + 1, -1)) * scale
        values = np.vstack([np.zeros_like(leaves[1:]), leaves])
        tests = features[chosen], thresholds[chosen], missing_left[chosen]
        trees.append(Tree(left, right, *tests, values, is_symmetric=True))
    return Ensemble(trees, np.zeros(trees[0].values.shape[1]) + intercepts, _LINKS[loss])


def _export(model: Any) -> Mapping[str, Any]:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unsupported("the model reads texts or embeddings")
    with TemporaryDirectory() as folder:  # it writes its trees only to a file
        model.save_model(str(file := Path(folder, "model.json")), format="json")
        content: Mapping[str, Any] = json.loads(file.read_text(encoding="utf-8"))
    if "oblivious_trees" not in content:
        raise Unsupported("only CatBoost's symmetric trees are known")
    return content


def _number_splits(content: Mapping[str, Any]) -> list[tuple[int, float, bool]]:
    """The first splits in CatBoost's numbering: feature, border, and whether missing values go left."""
    return [
        (feature["flat_feature_index"], border, feature["nan_value_treatment"] != "AsTrue")
        for feature in content["features_info"].get("float_features", ())
        for border in feature.get("borders") or ()
    ]


def _level_splits(content: Mapping[str, Any]) -> list[int]:
    """The input of each of the other splits: first the one-hot ones, then those on a level's statistics."""
    nominal = content["features_info"].get("categorical_features", ())
    inputs = [feature["flat_feature_index"] for feature in nominal for _ in feature.get("values") or ()]
    for statistic in content["features_info"].get("ctrs", ()):
        first, *others = statistic["elements"]
        if others:
            raise Unsupported("CatBoost has combined nominal inputs (max_ctr_complexity is above 1)")
        inputs += [nominal[first["cat_feature_index"]]["flat_feature_index"]] * len(statistic["borders"])
    return inputs


class LevelSplits(OwnStep):
    """Puts the sides of the splits on nominal inputs after the inputs, and blanks the nominal ones."""

    def __init__(self, model: Any) -> None:
        content = _export(model)
        self._nominal = model.get_cat_feature_indices()
        self._inputs = _level_splits(content)
        places = {
            split["split_index"]: (at, bit)
            for at, tree in enumerate(content["oblivious_trees"])
            for bit, split in enumerate(tree["splits"] or ())
        }
        first = len(_number_splits(content))
        self._places = [places.get(first + at, _NOWHERE) for at in range(len(self._inputs))]
        leaves = Model("", partial(model.calc_leaf_indexes, thread_count=1))
        self._leaves = with_catboost_columns(leaves, model).predict

    def trace(self, features: Features) -> Features:
        kept = [Feature(f.source, None) if at in self._nominal else f for at, f in enumerate(features)]
        return kept + [kept[at] for at in self._inputs]

    def transform(self, data: Any) -> Floats:
        frame = pd.DataFrame(data)
        leaves = self._leaves(frame)
        blank = np.zeros(len(frame))
        inputs = [blank if at in self._nominal else values for at, (_, values) in enumerate(frame.items())]
        sides = [leaves[:, tree] >> bit & 1 for tree, bit in self._places]
        return np.array([*inputs, *sides], np.float64).T
