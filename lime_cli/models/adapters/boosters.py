"""XGBoost and LightGBM models, where they do not behave as scikit-learn estimators."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from lime_cli.errors import UsageError
from lime_cli.models.base import VOTES_ONLY, Model
from lime_cli.models.settings import libraries


def booster_of(estimator: Any) -> Any:
    """The Booster inside one of scikit-learn's manner, or the Booster itself."""
    if hasattr(estimator, "get_booster"):
        return estimator.get_booster()
    return getattr(estimator, "booster_", estimator)


def adapt_xgboost(booster: Any) -> Model:
    import xgboost

    learner = json.loads(booster.save_config())["learner"]
    objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
    names = tuple(booster.feature_names or ()) or None

    def predict(frame: pd.DataFrame) -> Any:
        data = frame if names else frame.to_numpy(float)
        missing = getattr(booster, "missing", np.nan)
        matrix = xgboost.DMatrix(data, missing=missing, enable_categorical=True, nthread=1)
        if objective == "multi:softmax":  # its own prediction is the number of a class
            return softmax(booster.predict(matrix, output_margin=True), axis=1)
        return booster.predict(matrix)

    width = None if names else booster.num_features()
    model = Model("XGBoost Booster", predict, booster, columns=names, width=width, is_classifier=False)
    if booster.attr("best_iteration") not in (None, str(booster.num_boosted_rounds() - 1)):
        note = (
            "The Booster is scored with all its trees, as by its own predict. "
            "If production stops at the best iteration, save booster[: booster.best_iteration + 1]."
        )
        model = replace(model, notes=(note,))
    if objective.startswith("multi:"):
        return _numbered_classes(model, int(sizes["num_class"]))
    if (targets := int(sizes.get("num_target", 1))) > 1:
        return _numbered_classes(model, targets) if objective == "binary:logistic" else model
    return _with_two_classes(model, objective)


def _with_two_classes(model: Model, objective: str) -> Model:
    if objective == "binary:logistic":
        return model.as_two_classes()
    if objective == "reg:logistic":  # it is used for classes and for rates alike
        return replace(model.as_two_classes(), usual_output=1)
    if objective == "binary:hinge":
        return replace(model.as_two_classes(), is_classifier=False, notes=(*model.notes, VOTES_ONLY))
    if objective == "binary:logitraw":
        return model.with_both_signs(("0", "1")).as_decision_function()
    return model


def with_missing(loaded: Any, missing: float | str | None) -> Any:
    """XGBoost's own files, and a Booster, do not record the value that stood for missing in training."""
    if missing is not None:
        if "xgboost" not in libraries(loaded):
            raise UsageError(
                "model.missing is for an XGBoost model on its own, and has no effect here; remove it"
            )
        loaded.missing = float(missing)  # where the wrappers keep it
    return loaded


def likely_missing_code(estimator: Any, reference: pd.DataFrame) -> float | None:
    """A code such as -999, if the trees learnt from missing values and the reference has no other kind."""
    lowest = reference.select_dtypes(float).min()
    codes = [code for code in lowest if re.fullmatch(r"-9{2,}\.0", str(code))]
    if not codes or reference.isna().any(axis=None):
        return None
    booster = booster_of(estimator)
    # Without missing values in training, every split sends them the same way.
    splits = re.findall(r"<[^\]]*\] yes=(\d+),no=\d+,missing=(\d+)", "".join(booster.get_dump()))
    return float(min(codes)) if len({yes == missing for yes, missing in splits}) > 1 else None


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
