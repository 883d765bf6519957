"""What the rest of the program knows about a model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import pandas as pd

from lime_cli.rows import Floats, Rows


@dataclass(frozen=True, eq=False)
class Model:
    """A loaded model of any library."""

    description: str
    # From a frame of the model's columns to an array (rows, outputs): probabilities for a classifier.
    predict: Callable[[pd.DataFrame], Floats]
    # The library's own object, for the fast paths. None for a function.
    estimator: Any = None
    # The columns it takes, in order. None if it does not name them.
    columns: tuple[str, ...] | None = None
    # How many columns a model without names takes by position. None for a function, which gets them all.
    width: int | None = None
    # The levels it was trained on, in their own types, by column name or (without names) by position.
    levels: Mapping[str | int, tuple[Any, ...]] = field(default_factory=dict)
    # The columns that it wants as pandas categoricals, whose categories are `levels` in that order.
    categorical: frozenset[str | int] = frozenset()
    # Columns that it was trained beside but never reads, such as an id that a ColumnTransformer drops.
    unused: frozenset[str] = frozenset()
    # Class labels or output names, as text. Empty for a function until it has been tried.
    outputs: tuple[str, ...] = ()
    # None where it cannot be known, as for a function.
    is_classifier: bool | None = None
    notes: tuple[str, ...] = ()


class Scorer(Protocol):
    """Scores rows for some of a model's outputs. A fast path is one more Scorer."""

    @property
    def path(self) -> str:
        """How it scores, in a few words for the plan and the run record."""

    def score(self, rows: Rows) -> Floats:
        """An array (queries, samples, outputs). `rows` holds the model's columns, in its order."""
