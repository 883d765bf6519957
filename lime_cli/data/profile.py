"""The reference profile: what the reference data says about each input."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.dummies import Dummies
from lime_cli.data.inputs import Input, Interval, Nominal
from lime_cli.data.parsing.columns import Need
from lime_cli.errors import DataError
from lime_cli.rows import Codes, Column, Floats, Numbers, Rows
from lime_cli.spec.options import Bound, InputGroup
from lime_cli.tables import INPUTS, Piece

_MISSING = Numbers(np.full((1, 1), np.nan))


@dataclass(frozen=True, eq=False)
class Profile:
    """The reference data, and all that is known about each column."""

    # From the model's name for a column to ours; to None for one that it never reads and the data lacks.
    arguments: dict[str, str | None]
    needs: dict[str, Need]  # how to read each column of the queries
    optional: frozenset[str]  # of those, the ones that the model may not read
    twins: frozenset[str]  # in lower case, the names that stand for two columns, like rate and RATE
    groups: dict[str, InputGroup]  # by input, in the order of the spec
    dummies: tuple[Dummies, ...]
    whole: frozenset[str]  # columns that the model gets as integers
    prediction: str | None
    # In an order that does not depend on the order of the spec or of the files, so draws do not either.
    inputs: tuple[Input, ...]
    # By column, the reference levels that the model was not trained on.
    foreign_levels: dict[str, frozenset[Any]]
    fills: dict[str, float]  # what `impute` puts in place of a missing value
    # Typed like the queries: float64 numbers and object levels, NaN for missing. Rows of no weight are gone,
    # and the index holds each row's place in the file, from 0.
    reference: pd.DataFrame
    frequencies: Floats  # `freq` of each reference row
    weights: Floats  # `freq` x `weight`

    def model_rows(self, rows: Rows) -> Rows:
        """The model's columns, under its names and in its order."""
        columns = dict(rows.columns)
        for dummies in self.dummies:
            levels = columns[dummies.name]
            assert isinstance(levels, Codes)
            columns.update(dummies.expand(levels))

        def argument(name: str | None) -> Column:
            column = _MISSING if name is None else columns[name]
            return column.as_whole() if name in self.whole and isinstance(column, Numbers) else column

        # A function gets the columns that the rows have, which differ between the queries and the reference.
        given = {theirs: ours for theirs, ours in self.arguments.items() if ours is None or ours in columns}
        return Rows(rows.shape, {theirs: argument(ours) for theirs, ours in given.items()})

    def arguments_of(self, inputs: Collection[str]) -> list[str]:
        """The model's columns that hold some inputs."""
        stored = [column for dummies in self.dummies if dummies.name in inputs for column in dummies.columns]
        return [theirs for theirs, ours in self.arguments.items() if ours in inputs or ours in stored]

    def holds_columns(self, queries: Rows) -> bool:
        """Whether the model gets columns that are not inputs, and so keep each query's values."""
        idle = {
            self.prediction,
            *self.groups,
            *(name for dummies in self.dummies for name in dummies.columns),
        }
        return not idle.issuperset(queries.columns)


def row_weights(reference: pd.DataFrame, name: str | None, key: str) -> Floats:
    """A `freq` or `weight` column. As in SAS, a row without a value does not count."""
    if name is None:
        return np.ones(len(reference))
    values = reference[name].fillna(0).to_numpy(np.float64)
    if (bad := ~np.isfinite(values) | (values < 0)).any():
        raise DataError(
            f"The {key} column {name} is negative or infinite in reference row {bad.argmax() + 1}; correct it"
        )
    return np.asarray(values)


def profile(column: pd.Series, group: InputGroup, frequencies: Floats, weights: Floats) -> Input:
    is_interval = column.dtype == np.float64
    is_present = np.isfinite(column.to_numpy()) if is_interval else column.notna().to_numpy()
    if not is_present.any():
        raise DataError(f"{column.name} has no values in the reference data; remove it from input")
    codes, distinct = pd.factorize(column.to_numpy()[is_present], sort=is_interval)
    shares = np.bincount(codes, weights[is_present]) / weights[is_present].sum()
    missing_share = float(weights[column.isna().to_numpy()].sum() / weights.sum())
    if not is_interval:
        order = sorted(range(len(distinct)), key=lambda place: _sort_key(distinct[place]))
        return Nominal(str(column.name), distinct[order], shares[order], missing_share)
    if max(-distinct[0], distinct[-1]) > 1e150:
        raise DataError(
            f"{column.name} has a huge reference value; if it means missing, list it in `missing`"
        )
    mean, count = float(shares @ distinct), frequencies[is_present].sum()
    variance = shares @ (distinct - mean) ** 2 * (count / (count - 1) if count > 1 else 1)
    sd = math.sqrt(variance) if len(distinct) > 1 else 0.0
    low, high = _bound(group.min, distinct[0], -np.inf), _bound(group.max, distinct[-1], np.inf)
    if group.integer:
        low, high = float(np.ceil(low)), float(np.floor(high))
    if low > high:
        raise DataError(f"No value of {column.name} lies between its min and its max; widen them")
    is_continuous = "integer" in group.model_fields_set and not group.integer
    legal = low, high, group.integer, _is_stepped(distinct, count), is_continuous
    return Interval(str(column.name), distinct, shares, mean, sd, missing_share, *legal)


def _is_stepped(distinct: Floats, rows: float) -> bool:
    """Few values, each seen often. Counts do not qualify: one that happens to be absent is still possible."""
    return len(distinct) <= min(20, rows / 20) and not (np.diff(distinct) == 1).any()


def _sort_key(level: object) -> tuple[str, object]:
    return ("" if isinstance(level, int | float) else type(level).__name__), level


def _bound(bound: Bound | None, in_reference: float, unbounded: float) -> float:
    return unbounded if bound is None else float(in_reference if bound == "reference" else bound)


def describe(inputs: list[Input]) -> Piece:
    """The Inputs table."""
    rows = [
        (item.name, "interval", item.mean, item.sd, item.values[0], item.values[-1])
        if isinstance(item, Interval)
        else (item.name, "nominal", np.nan, np.nan, np.nan, np.nan)
        for item in inputs
    ]
    cells = [(*row, len(item.shares), item.missing_share) for row, item in zip(rows, inputs, strict=True)]
    return dict(zip(INPUTS.columns, np.array(cells, dtype=object).T, strict=True))
