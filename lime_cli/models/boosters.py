"""XGBoost and LightGBM models, where they do not behave as scikit-learn estimators."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from scipy.special import softmax

from lime_cli.models.base import Model


def adapt_xgboost(booster: Any) -> Model:
    import xgboost

    learner = json.loads(booster.save_config())["learner"]
    objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
    names = tuple(booster.feature_names or ()) or None

    def predict(frame: pd.DataFrame) -> Any:
        matrix = xgboost.DMatrix(
            frame if names else frame.to_numpy(float), enable_categorical=True, nthread=1
        )
        if objective == "multi:softmax":  # its own prediction is the number of a class
            return softmax(booster.predict(matrix, output_margin=True), axis=1)
        return booster.predict(matrix)

    width = None if names else booster.num_features()
    model = Model("XGBoost Booster", predict, booster, columns=names, width=width, is_classifier=False)
    if booster.attr("best_iteration") not in (None, str(booster.num_boosted_rounds() - 1)):
        note = "The Booster is scored with all its trees, as by its own predict, not to its best iteration."
        model = replace(model, notes=(note,))
    if objective == "binary:logistic":
        return _numbered_classes(model, int(sizes.get("num_target", 1)))
    return _numbered_classes(model, int(sizes["num_class"])) if objective.startswith("multi:") else model


def adapt_lightgbm(booster: Any) -> Model:
    objective = booster.dump_model(num_iteration=1).get("objective", "").partition(" ")[0]
    model = Model("LightGBM Booster", partial(booster.predict, num_threads=1), booster, is_classifier=False)
    if objective in ("binary", "cross_entropy", "multiclass", "multiclassova"):
        model = _numbered_classes(model, booster.num_model_per_iteration())
    return with_lightgbm_columns(model, booster)


def with_lightgbm_columns(model: Model, booster: Any) -> Model:
    names = booster.feature_name()
    if names == [f"Column_{at}" for at in range(len(names))]:
        return replace(model, width=len(names), predict=lambda frame: model.predict(frame.to_numpy(float)))
    # A wrapper around it may have kept the names with their spaces.
    columns = tuple(map(str, getattr(model.estimator, "feature_names_in_", names)))

    def predict(frame: pd.DataFrame) -> Any:
        return model.predict(frame.set_axis(list(columns), axis=1))

    return replace(model, columns=columns, predict=predict, mangles_names=True)


def _numbered_classes(model: Model, count: int) -> Model:
    """A booster knows its classes by number, and of two it gives only the second one's probability."""
    if count > 1:
        return replace(model, outputs=tuple(map(str, range(count))), is_classifier=True)
    return model.as_two_classes()
