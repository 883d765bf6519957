"""CatBoost models, which keep only a hash of each level's spelling."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.errors import ModelError
from lime_cli.models.base import UNSEEN_LEVEL, Model

_CLASSIFIERS = (
    "Logloss",
    "CrossEntropy",
    "MultiClass",
    "MultiLogloss",
    "MultiCrossEntropy",
    "Focal",
)
_COMMON_CODES = range(12)
_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")


def adapt_catboost(estimator: Any) -> Model:
    import catboost

    if not estimator.is_fitted():
        raise ModelError("The CatBoost model has not been fitted; save it after calling fit")
    loss = _loss(estimator)
    labels = tuple(map(str, estimator.classes_))
    classifies = loss.startswith(_CLASSIFIERS) or bool(labels)
    # A file does not say which class saved it, so each loss gets the scale that its estimator would give.
    scale = "Exponent" if loss.startswith(("Poisson", "Tweedie")) else "RawFormulaVal"
    scale = "Probability" if classifies else loss if loss == "RMSEWithUncertainty" else scale
    # A ranker's own predict takes no scale.
    own = partial(catboost.CatBoost.predict, estimator, thread_count=1)
    predict = partial(
        own if isinstance(estimator, catboost.CatBoostRanker) else estimator.predict, prediction_type=scale
    )
    outputs = labels or (("0", "1") if classifies else ())
    model = Model("CatBoost model", predict, estimator, outputs=outputs, is_classifier=classifies)
    return with_catboost_columns(model, estimator)


def _loss(estimator: Any) -> str:
    metadata = estimator.get_metadata()
    if "params" in metadata:
        return str(estimator.get_all_params().get("loss_function", ""))
    return str(json.loads(metadata.get("loss_function", "{}")).get("type", ""))  # a sum of models


def with_catboost_columns(model: Model, estimator: Any) -> Model:
    names, speller = tuple(estimator.feature_names_), _Speller(estimator)

    def predict(frame: pd.DataFrame) -> Any:
        frame = frame.set_axis(list(names), axis=1)
        for at in estimator.get_cat_feature_indices():
            frame[names[at]] = speller.column(at, frame[names[at]])
        return model.predict(frame)

    has_names = names != tuple(map(str, range(len(names))))
    keys: Sequence[str | int] = names if has_names else range(len(names))
    return replace(
        model,
        predict=predict,
        columns=names if has_names else None,
        width=None if has_names else len(names),
        hashed=frozenset(keys[at] for at in _used_nominals(estimator)),
        quicker_as_categorical=frozenset(keys[at] for at in estimator.get_cat_feature_indices()),
    )


def _used_nominals(estimator: Any) -> list[int]:
    with suppress(Exception):  # a model without leaf weights cannot tell
        if nominal := estimator.get_cat_feature_indices():
            weights = estimator.get_feature_importance(type="PredictionValuesChange", thread_count=1)
            return [at for at in nominal if weights[at] > 0]
    return []


class _Speller:
    """Finds how a level was spelt in training. CatBoost would take any other spelling for a new level.

    It refuses floats and missing values as levels, so people train on `astype(str)`, which gives "2.0" and
    "nan"; and pandas reads 01 as 1, where we keep the zero. A spelling is known if it leads to other
    leaves than a made-up level does.
    """

    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator
        words = {*estimator.get_cat_feature_indices(), *estimator.get_text_feature_indices()}
        self._row = [UNSEEN_LEVEL if at in words else 0.0 for at in range(len(estimator.feature_names_))]
        self._known = cache(self._probe)
        self._spell = lru_cache(maxsize=None, typed=True)(self._find)

    def column(self, at: int, values: pd.Series) -> pd.Categorical:
        codes, levels = pd.factorize(values, use_na_sentinel=False)
        places, spellings = pd.factorize(np.array([self._spell(at, level) for level in levels], dtype=object))
        return pd.Categorical.from_codes(places[codes], spellings)

    def _find(self, at: int, level: Any) -> str:
        name = self._estimator.feature_names_[at]
        if pd.isna(level):
            if known := self._known(at, "nan", "None", "<NA>"):
                return known[0]
            raise ModelError(f"CatBoost takes no missing value in {name}; fill it in the data as in training")
        if isinstance(level, bool | np.bool_):
            words = (str(level), str(level).lower(), str(level).upper())
            return (*self._known(at, *words), str(int(level)))[0]
        # After ", " in a file, pandas leaves the space on each level, and our reading takes it off.
        if isinstance(level, str) and (known := self._known(at, level, f" {level}")):
            return known[0]
        usual = self._usual(at, level)
        known = self._known(at, *_spellings(usual))
        if len(known) > 1 and not isinstance(level, str):
            raise ModelError(
                f"The model tells apart levels of {name} that are the same number, as 1.1 and 1.10 are; "
                "give the data as Parquet, with that column as text"
            )
        return (*known, usual)[0]

    def _usual(self, at: int, level: Any) -> str:
        """The spelling for a level that shows in no leaf by itself, though it may beside another column's."""
        if isinstance(level, str) and level.isdecimal() and self._known(at, *"0123456789"):
            return str(int(level))
        if isinstance(level, int | float | np.integer | np.floating) and level % 1 == 0:
            as_float = self._known(at, *(f"{code}.0" for code in _COMMON_CODES))
            return f"{int(level)}.0" if as_float else str(int(level))
        return str(level)

    def _probe(self, at: int, *spellings: str) -> list[str]:
        changed = [[*self._row[:at], spelling, *self._row[at + 1 :]] for spelling in spellings]
        unseen, *leaves = self._estimator.calc_leaf_indexes([self._row, *changed], thread_count=1)
        return [word for word, its in zip(spellings, leaves, strict=True) if (its != unseen).any()]


def _spellings(text: str) -> list[str]:
    """The text, and if it is a number, that number with more or fewer zeros at either end."""
    if not _NUMBER.fullmatch(text):
        return [text]
    whole, _, decimals = text.partition(".")
    decimals = decimals.rstrip("0")
    padded = [] if decimals else [str(int(whole)).zfill(width) for width in range(1, 11)]
    whole = whole if whole.startswith("-") else str(int(whole))
    return list(dict.fromkeys([text, *padded, *(f"{whole}.{decimals:0<{n}}" for n in range(1, 5))]))
