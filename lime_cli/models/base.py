"""What the rest of the program knows about a model."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from lime_cli.models.outages import Availability
from lime_cli.rows import Floats, Rows

UNSEEN_LEVEL = "a level that no model was trained on"
VOTES_ONLY = (
    "The model gives only a class, so the score is 1 where it predicts the target and 0 elsewhere. "
    "For a finer explanation, use a model that gives probabilities."
)


@dataclass(frozen=True, eq=False)
class Model:
    """A loaded model of any library."""

    description: str
    # From a frame of the model's columns to (rows,) or (rows, outputs) numbers: a classifier's probabilities.
    predict: Callable[[pd.DataFrame], Any]
    # The library's own object, for the fast paths. None for a function.
    estimator: Any = None
    # The columns it takes, in order. None if it does not name them.
    columns: tuple[str, ...] | None = None
    # How many columns a model without names takes by position. None for a function, which gets them all.
    width: int | None = None
    # By column name, the dtype that it had in training. Other numbers are float64, or int64 if `whole`.
    dtypes: Mapping[str, np.dtype[Any]] = field(default_factory=dict)
    # Dtypes that it states itself. They override those of the reference data in `dtypes`.
    declared: Mapping[str, np.dtype[Any]] = field(default_factory=dict)
    # The levels it was trained on, in their own types, by column name or (without names) by position.
    levels: Mapping[str | int, tuple[Any, ...]] = field(default_factory=dict)
    # What an encoder knows under a column's name, behind a step of the user's own that may have changed it.
    later_levels: Mapping[str | int, tuple[Any, ...]] = field(default_factory=dict)
    # The columns that it wants as pandas categoricals, with the categories in training order.
    categorical: Mapping[str | int, pd.Index] = field(default_factory=dict)
    # The columns whose text it reads alike from a categorical, which spares it a search for the levels.
    quicker_as_categorical: frozenset[str | int] = frozenset()
    # The columns in which it knows a missing value as None. Its encoders would take NaN for a new level.
    none_for_missing: frozenset[str | int] = frozenset()
    # The columns that go unchanged to a library that refuses text, even if it spells a number.
    numeric: frozenset[str | int] = frozenset()
    # Nominal columns that it does use, but of whose levels it keeps only hashes.
    hashed: frozenset[str | int] = frozenset()
    # Columns that it was trained beside but never reads, such as an id that a ColumnTransformer drops.
    unused: frozenset[str] = frozenset()
    # An XGBoost model that does not record which value stood for missing, and has not been told.
    forgot_missing: bool = False
    # Class labels or output names, as text. Empty for a regressor or a function until it has been tried.
    outputs: tuple[str, ...] = ()
    # None where it cannot be known, as for a function.
    is_classifier: bool | None = None
    # The output that any other label than a class means, for a model that may as well be a regressor.
    usual_output: int | None = None
    # Its outputs are -1 for how unusual a row is, and 1 for how usual.
    is_outlier_detector: bool = False
    # A classifier without probabilities, whose scores are on a scale of its own.
    is_decision_function: bool = False
    notes: tuple[str, ...] = ()
    # A sentence naming both releases if another one saved it: a note, and the likely cause of any failure.
    mismatch: str = ""
    # Whether its library stored the column `loan amount` as `loan_amount`. See `respell`.
    mangles_names: bool = False
    # Code of the user's own may have passing faults, as a library's model does not.
    runs_own_code: bool = True
    batch_size: int | None = None  # the most rows in one call
    availability: Availability = field(default_factory=Availability)

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtypes", {**self.dtypes, **self.declared})

    @property
    def is_function(self) -> bool:
        """Whether it says nothing about its columns, and so gets them all."""
        return self.columns is None and self.width is None

    @property
    def used_columns(self) -> list[str]:
        return [name for name in self.columns or () if name not in self.unused]

    def as_two_classes(self, labels: tuple[str, str] = ("0", "1")) -> Model:
        """The classifier of which this model predicts only the second class's probability."""

        def predict(frame: pd.DataFrame) -> Floats:
            second = np.asarray(self.predict(frame), dtype=np.float64)
            return np.column_stack([1 - second, second])

        return replace(self, predict=predict, outputs=labels, is_classifier=True)

    def with_both_signs(self, labels: tuple[str, ...]) -> Model:
        """This model's one score speaks for the second class, and its negative for the first."""

        def predict(frame: pd.DataFrame) -> Floats:
            second = np.asarray(self.predict(frame), dtype=np.float64)
            return np.column_stack([-second, second]) if second.size == len(second) else second

        return replace(self, predict=predict, outputs=labels, is_classifier=False)

    def as_decision_function(self) -> Model:
        return replace(self, is_classifier=False, is_decision_function=True)

    def as_outlier_detector(self) -> Model:
        """The detector whose one score, as in scikit-learn, is higher for a more usual row."""
        return replace(self.with_both_signs(("-1", "1")), is_outlier_detector=True)

    def respell(self, names: Iterable[str]) -> Model:
        """This model with the data's names for the columns that its library renamed."""
        if not (self.mangles_names and self.columns):
            return self
        names = list(dict.fromkeys(names))
        spelling: dict[Any, Any] = {column: _original(column, names) for column in self.columns}
        return replace(
            self,
            columns=tuple(spelling.values()),
            levels={spelling[column]: levels for column, levels in self.levels.items()},
            categorical={spelling[column]: order for column, order in self.categorical.items()},
            declared={spelling[column]: dtype for column, dtype in self.declared.items()},
            numeric=frozenset(spelling[column] for column in self.numeric),
        )


def _original(column: str, names: list[str]) -> str:
    """The one name that a library would have turned into `column`, or else `column` itself."""
    if any(name.casefold() == column.casefold() for name in names):
        return column
    found = [name for name in names if mangled(name) == mangled(column)]
    return found[0] if len({name.casefold() for name in found}) == 1 else column


def mangled(name: str) -> str:
    return re.sub(r"\W", "_", name).casefold()


class Scorer(Protocol):
    """Scores rows for some of a model's outputs. A fast path is one more Scorer."""

    @property
    def path(self) -> str:
        """How it scores, in a few words for the plan and the run record."""

    @property
    def is_quick(self) -> bool:
        """Whether it never waits for the model's own predict, which may take any time."""

    def score(self, rows: Rows) -> Floats:
        """An array (queries, samples, outputs). `rows` holds the model's columns, in its order."""
