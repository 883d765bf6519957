"""CatBoost models, which keep only a hash of each level's spelling."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.errors import ModelError
from lime_cli.models.base import Model

_CLASSIFIERS = (
    "Logloss",
    "CrossEntropy",
    "MultiClass",
    "MultiLogloss",
    "MultiCrossEntropy",
    "Focal",
)
_UNSEEN = "a level that no model was trained on"
_COMMON_CODES = range(12)


def adapt_catboost(estimator: Any) -> Model:
    if not estimator.is_fitted():
        raise ModelError("The CatBoost model has not been fitted; save it after calling fit")
    loss = estimator.get_all_params().get("loss_function", "")
    labels = tuple(map(str, estimator.classes_))
    classifies = loss.startswith(_CLASSIFIERS) or bool(labels)
    # A file does not say which class saved it, so each loss gets the scale that its estimator would give.
    scale = "Exponent" if loss.startswith(("Poisson", "Tweedie")) else "RawFormulaVal"
    scale = "Probability" if classifies else loss if loss == "RMSEWithUncertainty" else scale
    predict = partial(estimator.predict, prediction_type=scale)
    outputs = labels or (("0", "1") if classifies else ())
    model = Model("CatBoost model", predict, estimator, outputs=outputs, is_classifier=classifies)
    return with_catboost_columns(model, estimator)


def with_catboost_columns(model: Model, estimator: Any) -> Model:
    names, speller = tuple(estimator.feature_names_), _Speller(estimator)

    def predict(frame: pd.DataFrame) -> Any:
        frame = frame.set_axis(list(names), axis=1)
        for at in estimator.get_cat_feature_indices():
            frame[names[at]] = speller.column(at, frame[names[at]])
        return model.predict(frame)

    if names == tuple(map(str, range(len(names)))):
        return replace(model, predict=predict, width=len(names))
    return replace(model, predict=predict, columns=names)


class _Speller:
    """Finds how a level was spelt in training. CatBoost would take any other spelling for a new level.

    It refuses floats and missing values as levels, so people train on `astype(str)`, which gives "2.0" and
    "nan". A spelling is known if it leads to other leaves than a made-up level does.
    """

    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator
        words = {*estimator.get_cat_feature_indices(), *estimator.get_text_feature_indices()}
        self._row = [_UNSEEN if at in words else 0.0 for at in range(len(estimator.feature_names_))]
        self._is_known = cache(self._probe)

    def column(self, at: int, values: pd.Series) -> pd.Categorical:
        codes, levels = pd.factorize(values, use_na_sentinel=False)
        places, spellings = pd.factorize(np.array([self._spell(at, level) for level in levels], dtype=object))
        return pd.Categorical.from_codes(places[codes], spellings)

    def _spell(self, at: int, level: Any) -> str:
        if pd.isna(level):
            if known := [word for word in ("nan", "None", "<NA>") if self._is_known(at, word)]:
                return known[0]
            raise ModelError(
                f"CatBoost takes no missing value in {self._estimator.feature_names_[at]}; "
                "fill it in the data as in training"
            )
        if isinstance(level, bool | np.bool_):
            words = (str(level), str(level).lower(), str(level).upper())
            return next((word for word in words if self._is_known(at, word)), str(int(level)))
        if isinstance(level, int | float | np.integer | np.floating) and level % 1 == 0:
            as_float = any(self._is_known(at, f"{int(code)}.0") for code in (*_COMMON_CODES, level))
            return f"{int(level)}.0" if as_float else str(int(level))
        # After ", " in a file, pandas leaves the space on each level, and our reading takes it off.
        return next((word for word in (str(level), f" {level}") if self._is_known(at, word)), str(level))

    def _probe(self, at: int, spelling: str) -> bool:
        changed = [*self._row[:at], spelling, *self._row[at + 1 :]]
        leaves = self._estimator.calc_leaf_indexes([self._row, changed], thread_count=1)
        return bool((leaves[0] != leaves[1]).any())
