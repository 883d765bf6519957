"""The categories that boosting libraries split on. A wrong order would give wrong scores silently."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.errors import ModelError, UsageError, did_you_mean, listing
from lime_cli.models.base import Model
from lime_cli.spec.base import matches

# XGBoost's numbers for the types of array that it stores.
_XGBOOST_TYPES = dict(enumerate(["f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=7))
_REMEDY = "List each one's categories in training order, as in model.categories: {%s: [first, second]}"


def xgboost_categories(booster: Any) -> dict[int, pd.Index]:
    """The categories by feature position. They are empty where the model does not record them."""
    positions = [position for position, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    if not positions or not booster.feature_names:  # without names it was trained on the codes themselves
        return {}
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    stored = trees.get("gbtree", trees)["model"].get("cats", {}).get("enc")
    return {position: _xgboost_column(stored[position]) if stored else pd.Index([]) for position in positions}


def _xgboost_column(stored: Mapping[str, Any]) -> pd.Index:
    if "type" in stored:
        return pd.Index(np.array(stored["values"]).astype(_XGBOOST_TYPES[stored["type"]]))
    if not all(0 <= byte < 128 for byte in stored["values"]):
        return pd.Index([])  # XGBoost cuts UTF-8 bytes at the offsets of characters, and loses the end
    text = bytes(stored["values"]).decode()
    return pd.Index([text[start:end] for start, end in pairwise(stored["offsets"])])


def lightgbm_categories(
    booster: Any, stated: Collection[int]
) -> tuple[dict[int, pd.Index], dict[int, list[int]]]:
    """By feature position: the categories of pandas categoricals, and the codes of other nominal features."""
    names = booster.feature_name()
    infos = booster.dump_model(num_iteration=1)["feature_infos"]
    seen = [infos.get(name, {}) for name in names]  # a constant feature has no entry
    listed = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or ()
    nominal = {at: sorted(set(info.get("values", ())) - {-1}) for at, info in enumerate(seen)}
    nominal = {at: codes for at, codes in nominal.items() if codes or at in list(listed)}
    orders = booster.pandas_categorical or []

    def is_declared(at: int, order: Sequence[Any]) -> bool:
        return at in nominal and max(nominal[at], default=0) < max(len(order), 1)

    def is_declared_or_ordered(at: int, order: Sequence[Any]) -> bool:
        span = seen[at].get("min_value"), seen[at].get("max_value")
        return is_declared(at, order) if at in nominal else span == (0, len(order) - 1)

    # The model keeps the lists of categories in column order, but not whose they are.
    tests = (
        [lambda at, _: at in stated] if len(stated) == len(orders) else [is_declared, is_declared_or_ordered]
    )
    owners = next(filter(None, (_only_fit(orders, len(names), test) for test in tests)), [])
    if len(owners) < len(orders):
        raise ModelError(
            f"The LightGBM model does not show which {len(orders)} columns were pandas categoricals. "
            + _REMEDY % "COLUMN"
        )
    categories = {at: pd.Index(order) for at, order in zip(owners, orders, strict=True)}
    return categories, {at: codes for at, codes in nominal.items() if at not in categories}


def _only_fit(orders: Sequence[Any], width: int, fits: Callable[[int, Any], bool]) -> list[int]:
    """Rising positions that fit the lists, if the earliest and the latest choice are the same."""

    def first_fit(lists: Sequence[Any], positions: range) -> list[int]:
        rest = iter(positions)
        return [next((at for at in rest if fits(at, order)), -1) for order in lists]

    earliest = first_fit(orders, range(width))
    latest = first_fit(orders[::-1], range(width)[::-1])
    return earliest if earliest == latest[::-1] and -1 not in earliest else []


def with_stated_categories(model: Model, stated: Mapping[str, Sequence[str]]) -> Model:
    """The model with the spec's `model.categories`, which must supply every order that it does not record."""
    categorical = dict(model.categorical)
    for name, order in stated.items():
        column = _column(model, name)
        recorded = [str(level) for level in categorical.get(column, ())]
        if recorded and recorded != list(order):
            raise UsageError(
                f"The model records the categories of {column} as {listing(recorded)}; state those"
            )
        if not recorded:
            whole = all(re.fullmatch(r"0|-?[1-9][0-9]*", level) for level in order)
            categorical[column] = pd.Index([int(level) for level in order] if whole else list(order))
    if unknown := [column for column, order in categorical.items() if order.empty]:
        raise ModelError(
            f"The model takes {listing(unknown)} as categories but does not record them in full. "
            + _REMEDY % unknown[0]
        )
    levels = {column: tuple(order.tolist()) for column, order in categorical.items()}
    return replace(model, categorical=categorical, levels={**model.levels, **levels})


def _column(model: Model, name: str) -> str:
    if model.width:
        raise UsageError("The model takes an array, so model.categories has no effect; remove it")
    if model.columns is None:
        return name
    found = matches(name, model.columns) or matches(name.replace(" ", "_"), model.columns)
    if len(found) != 1:
        raise UsageError(
            f"model.categories names {name}, which the model lacks{did_you_mean(name, model.columns)}"
        )
    return found[0]
