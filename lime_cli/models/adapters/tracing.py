"""Following a model's columns through its pipeline, to learn their levels and which are never read."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from lime_cli.models.adapters.boosters import booster_of
from lime_cli.models.adapters.categories import lightgbm_categories, xgboost_categories
from lime_cli.models.adapters.encoders import (
    boosting_machine_levels,
    category_encoder_levels,
    untouched_columns,
)
from lime_cli.models.adapters.records import is_dict_vectorizer, record_levels
from lime_cli.models.base import Model
from lime_cli.models.pipelines import Walker, kept_columns, leaves, members
from lime_cli.models.settings import libraries
from lime_cli.rows import Ints
from lime_cli.spec.base import matches

Key = str | int
# For each column that reaches a step, the model's column whose values it still holds, or None.
Sources = Sequence[Key | None]


def traced(model: Model, stated_categorical: Collection[str]) -> Model:
    """The model with what its steps reveal about its columns."""
    trace = Trace(stated_categorical)
    keys: list[Key] = [*(model.columns or range(model.width or 0))]
    trace.read.update(trace.follow(model.estimator, keys))
    later, sure = Trace(), {}
    for step in leaves(model.estimator):
        if is_dict_vectorizer(step):
            sure.update(record_levels(step))
        elif (
            isinstance(step, ColumnTransformer) or hasattr(step, "categories_") or _is_category_encoder(step)
        ):
            later.follow(step, list(getattr(step, "feature_names_in_", ())))
    # A user's step may have made the levels from other values, but not their padding.
    sure.update({name: known for name, known in later.levels.items() if any(map(_is_padded, known))})
    return replace(
        model,
        levels=sure | trace.levels,
        later_levels=later.levels,
        categorical=trace.categorical,
        none_for_missing=frozenset(trace.none_for_missing),
        numeric=frozenset(key for key in keys if key in trace.boosted and key not in trace.levels),
        unused=frozenset(model.columns or ()) - trace.read,
    )


def _is_category_encoder(step: Any) -> bool:
    return "category_encoders" in libraries(step) and hasattr(step, "cols")


def _is_padded(level: object) -> bool:
    return isinstance(level, str) and level.strip() not in (level, "")


@dataclass
class Trace(Walker[Key | None]):
    """What the steps of a model reveal. A column is followed only while its values are unchanged."""

    stated: Collection[str] = ()  # the columns that the spec calls categorical
    levels: dict[Key, tuple[Any, ...]] = field(default_factory=dict)
    categorical: dict[Key, pd.Index] = field(default_factory=dict)
    none_for_missing: set[Key] = field(default_factory=set)
    boosted: set[Key | None] = field(default_factory=set)  # what reaches XGBoost or LightGBM unchanged
    read: set[Key | None] = field(default_factory=set)
    reached: list[tuple[Any, Sources]] = field(default_factory=list)  # each step with what it was given
    exact = False

    def visit(self, step: Any, sources: Sources) -> Sources:
        """Learn from a step, and return the sources of its output. Columns past the end have none."""
        if all(source is None for source in sources):
            return sources
        if not (parts := members(step)):
            self.read.update(sources)
            self.reached.append((step, sources))
            return self._leaf(step, sources)
        if getattr(step, "passthrough", False):  # a stack's last estimator gets the columns too
            self.read.update(sources)
        for part in parts:
            self.read.update(self.follow(part, sources))
        return []

    def pick(self, sources: Sources, positions: Sequence[int] | Ints) -> list[Key | None]:
        return [_at(sources, at) for at in positions]

    def join(self, transformer: Any, branch: str, sources: Sources) -> Sources:
        place = transformer.output_indices_[branch]
        return self.pick(sources, range(place.stop - place.start))

    def _leaf(self, step: Any, sources: Sources) -> Sources:
        if (kept := kept_columns(step)) is not None:
            return self.pick(sources, kept)
        if _is_category_encoder(step):
            self._learn(sources, category_encoder_levels(step))
            return [None if at is None else _at(sources, at) for at in untouched_columns(step)]
        self._estimator(step, sources)
        return []

    def _estimator(self, step: Any, sources: Sources) -> None:
        owners = libraries(step)
        if "xgboost" in owners or "lightgbm" in owners:
            self.boosted.update(sources)
        if "xgboost" in owners:
            self._xgboost(booster_of(step), sources)
        elif "lightgbm" in owners:
            self._lightgbm(booster_of(step), sources)
        elif "catboost" in owners:  # it keeps only hashes of its levels
            self._learn(sources, dict.fromkeys(step.get_cat_feature_indices(), ()))
        elif "interpret" in owners and hasattr(step, "bins_"):
            self._learn(sources, boosting_machine_levels(step))
        elif type(step).__module__.startswith("sklearn."):
            self._learn(sources, dict(enumerate(getattr(step, "categories_", ()))))
            self.follow(getattr(step, "_preprocessor", None), sources)  # histogram boosting's own encoder

    def _xgboost(self, booster: Any, sources: Sources) -> None:
        flags = [at for at, kind in enumerate(booster.feature_types or ()) if kind == "i"]
        self._learn(sources, dict.fromkeys(flags, (False, True)))
        self._learn_order(sources, xgboost_categories(booster))

    def _lightgbm(self, booster: Any, sources: Sources) -> None:
        spellings = [*self.stated, *(name.replace(" ", "_") for name in self.stated)]
        stated = [at for at, source in enumerate(sources) if matches(str(source), spellings)]
        categories, codes = lightgbm_categories(booster, stated)
        self._learn(sources, codes)
        self._learn_order(sources, categories)

    def _learn_order(self, sources: Sources, orders: dict[int, pd.Index]) -> None:
        for at, order in orders.items():
            if (key := _at(sources, at)) is not None:
                self.categorical[key] = order

    def _learn(self, sources: Sources, levels: dict[int, Any]) -> None:
        for at, values in levels.items():
            if (key := _at(sources, at)) is None:
                continue
            found = pd.Series(
                values, dtype=object if np.asarray(values).dtype.kind in "OU" else None
            ).tolist()
            if [str(value) for value in found if pd.isna(value)] == ["None"]:
                self.none_for_missing.add(key)
            present = (value for value in found if not pd.isna(value))
            self.levels[key] = tuple(dict.fromkeys([*self.levels.get(key, ()), *present]))


def _at(sources: Sources, position: int) -> Key | None:
    return sources[position] if position < len(sources) else None
