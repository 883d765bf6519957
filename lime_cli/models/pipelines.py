"""The one walk through scikit-learn's pipelines, column transformers and wrappers.

A user's subclass of these may do anything. It is opened to learn what a model probably does, and stays
closed for whoever must be `exact`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from lime_cli.rows import Ints

Column = TypeVar("Column")

# The attribute that holds the fitted estimator, in the wrappers that pass its scores on unchanged.
_HOLDERS = {
    "BaseSearchCV": "best_estimator_",
    "BaseThresholdClassifier": "estimator_",
    "FrozenEstimator": "estimator",
}
# The attribute that holds the fitted members, in the other wrappers that hand them their own input.
_MEMBERS = {
    "CalibratedClassifierCV": "calibrated_classifiers_",
    "_CalibratedClassifier": "estimator",
    "TransformedTargetRegressor": "regressor_",
    "_BaseHeterogeneousEnsemble": "estimators_",
    "_MultiOutputEstimator": "estimators_",
    "OneVsRestClassifier": "estimators_",
}


def kind(step: Any) -> str:
    """A step's library and class. A user's subclass belongs to another library."""
    return f"{type(step).__module__.partition('.')[0]}.{type(step).__name__}"


def _classes(step: Any, exact: bool = False) -> list[str]:
    """The names of scikit-learn's classes that a step is an instance of."""
    if exact and not kind(step).startswith("sklearn."):
        return []
    return [each.__name__ for each in type(step).__mro__ if each.__module__.startswith("sklearn.")]


def flatten(estimator: Any, exact: bool = True) -> list[Any]:
    """The steps that act on a row, out of their pipelines and the wrappers that change no score."""
    classes = _classes(estimator, exact)
    if "Pipeline" in classes:
        return [inner for _, step in estimator.steps for inner in flatten(step, exact)]
    if holder := next((_HOLDERS[name] for name in classes if name in _HOLDERS), None):
        # A fixed threshold may stand on an estimator that was fitted beforehand.
        return flatten(getattr(estimator, holder if hasattr(estimator, holder) else "estimator"), exact)
    is_identity = "FunctionTransformer" in classes and estimator.func is None
    is_idle = estimator is None or (isinstance(estimator, str) and estimator == "passthrough")
    return [] if is_identity or is_idle else [estimator]


def members(step: Any) -> list[Any]:
    """The estimators that are each handed the whole of a step's input. Empty for most steps."""
    classes = _classes(step)
    if "FeatureUnion" in classes:
        return [part for _, part in step.transformer_list]
    inner: Any = next((getattr(step, _MEMBERS[name]) for name in classes if name in _MEMBERS), [])
    return inner if isinstance(inner, list) else [inner]


def leaves(estimator: Any) -> list[Any]:
    """The steps inside all pipelines and wrappers, in order."""
    return [
        leaf
        for step in flatten(estimator, exact=False)
        for leaf in ([inner for member in members(step) for inner in leaves(member)] or [step])
    ]


def kept_columns(step: Any) -> Ints | None:
    """The positions of the columns that an imputer or a selector passes on. None for other steps."""
    classes = _classes(step)
    if "SimpleImputer" in classes:
        return np.flatnonzero(~pd.isna(step.statistics_) | step.keep_empty_features)
    return np.flatnonzero(step.get_support()) if "SelectorMixin" in classes else None


class Walker(ABC, Generic[Column]):
    """Carries something that is known of each column from step to step."""

    exact: bool

    def follow(self, estimator: Any, columns: Sequence[Column]) -> Sequence[Column]:
        for step in flatten(estimator, self.exact):
            is_branching = "ColumnTransformer" in _classes(step, self.exact)
            columns = self._branches(step, columns) if is_branching else self.visit(step, columns)
        return columns

    def _branches(self, step: Any, columns: Sequence[Column]) -> list[Column]:
        output: list[Column] = []
        for name, branch, _ in step.transformers_:
            positions = step._transformer_to_input_indices[name]
            if len(positions) and not (isinstance(branch, str) and branch == "drop"):
                output += self.join(step, name, self.follow(branch, self.pick(columns, positions)))
        return output

    def pick(self, columns: Sequence[Column], positions: Sequence[int] | Ints) -> list[Column]:
        return [columns[position] for position in positions]

    @abstractmethod
    def visit(self, step: Any, columns: Sequence[Column]) -> Sequence[Column]:
        """The output of a step that is no pipeline and no column transformer."""

    @abstractmethod
    def join(self, transformer: Any, branch: str, columns: Sequence[Column]) -> Sequence[Column]:
        """A branch's output, as a part of its column transformer's."""
