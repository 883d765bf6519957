"""The reference profile: what the reference data says about each input."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.dummies import Dummies
from lime_cli.data.inputs import Input, Interval, Nominal, label
from lime_cli.data.parsing.columns import Need
from lime_cli.data.rules import Rules
from lime_cli.data.special import find_codes
from lime_cli.errors import DataError, listing
from lime_cli.rows import Codes, Column, Floats, Numbers, Objects, Rows
from lime_cli.spec.base import matches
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
    rules: Rules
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
        columns = {**rows.columns, **self.rules.derive(rows.columns)}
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
        row = reference.index[bad.argmax()] + 1
        raise DataError(f"The {key} column {name} is negative or infinite in reference row {row}; correct it")
    return np.asarray(values)


def profile(column: pd.Series, group: InputGroup, frequencies: Floats, weights: Floats) -> Input:
    is_interval = column.dtype == np.float64
    is_present = np.isfinite(column.to_numpy()) if is_interval else column.notna().to_numpy()
    if not is_present.any():
        raise DataError(f"{column.name} has no values in the reference data; remove it from input")
    codes, distinct = pd.factorize(column.to_numpy()[is_present], sort=is_interval)
    masses, counts = (np.bincount(codes, by_row[is_present]) for by_row in (weights, frequencies))
    missing_share = float(weights[column.isna().to_numpy()].sum() / weights.sum())
    if not is_interval:
        order = _order(str(column.name), distinct, group)
        shares = masses[order] / weights[is_present].sum()
        return Nominal(str(column.name), distinct[order], shares, missing_share, group.level == "ordinal")
    special = _special(distinct, counts.astype(float), group)
    is_amount = ~np.isin(distinct, list(special))
    if not is_amount.any():
        raise DataError(f"{column.name} has only special codes in the reference data; give it level: nominal")
    total = weights[is_present][is_amount[codes]].sum()
    item = _interval(
        str(column.name), distinct[is_amount], masses[is_amount] / total, counts[is_amount].sum(), group
    )
    # No value between a code and the amounts can occur.
    low = item.values[0] if np.isinf(item.min) and min(special, default=np.inf) < item.values[0] else item.min
    high = (
        item.values[-1]
        if np.isinf(item.max) and max(special, default=-np.inf) > item.values[-1]
        else item.max
    )
    shares_of_codes = dict(
        zip(distinct[~is_amount].tolist(), masses[~is_amount] / weights.sum(), strict=True)
    )
    return replace(
        item, missing_share=missing_share, min=low, max=high, special=special, special_shares=shares_of_codes
    )


def _interval(name: str, values: Floats, shares: Floats, count: float, group: InputGroup) -> Interval:
    if max(-values[0], values[-1]) > 1e150:
        raise DataError(f"{name} has a huge reference value; if it means missing, list it in `missing`")
    mean = float(shares @ values)
    variance = shares @ (values - mean) ** 2 * (count / (count - 1) if count > 1 else 1)
    sd = math.sqrt(variance) if len(values) > 1 else 0.0
    low = _bound(group.min, values[0], -np.inf)
    high = _bound(group.max, values[-1], np.inf)
    if group.integer:
        low, high = float(np.ceil(low)), float(np.floor(high))
    if low > high:
        raise DataError(f"No value of {name} lies between its min and its max; widen them")
    is_continuous = "integer" in group.model_fields_set and not group.integer
    return Interval(
        name, values, shares, mean, sd, 0, low, high, group.integer, _is_stepped(values, count), is_continuous
    )


def _special(values: Floats, counts: Floats, group: InputGroup) -> dict[float, str]:
    """The stated codes or, without any, those that are found outside what the spec gives as the range."""
    if group.special is not None:
        return (
            dict(sorted(group.special.items()))
            if isinstance(group.special, dict)
            else dict.fromkeys(sorted(group.special), "")
        )
    middle = values[len(values) // 2]
    return {
        code: ""
        for code in find_codes(values, counts)
        if not (isinstance(group.min, float) and group.min <= code < middle)
        and not (isinstance(group.max, float) and middle < code <= group.max)
    }


def _order(name: str, levels: Objects, group: InputGroup) -> list[int]:
    places = range(len(levels))
    if not group.levels:
        if group.level == "ordinal" and any(isinstance(level, str) for level in levels):
            raise DataError(f"{name} is ordinal, so list its levels in order: {listing(map(label, levels))}")
        return sorted(places, key=lambda place: _sort_key(levels[place]))
    listed = [text.removesuffix(".0") for text in group.levels]
    found = [matches(label(level).removesuffix(".0"), listed) for level in levels]
    if unlisted := [label(level) for level, texts in zip(levels, found, strict=True) if len(texts) != 1]:
        raise DataError(
            f"{name} has levels that `levels` does not list ({listing(unlisted)}); add them in their places"
        )
    return sorted(places, key=lambda place: listed.index(found[place][0]))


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
        else (item.name, "ordinal" if item.is_ordered else "nominal", np.nan, np.nan, np.nan, np.nan)
        for item in inputs
    ]
    cells = [
        (*row, len(item.shares), item.missing_share, *_codes(item))
        for row, item in zip(rows, inputs, strict=True)
    ]
    return dict(zip(INPUTS.columns, np.array(cells, dtype=object).T, strict=True))


def _codes(item: Input) -> tuple[str, float]:
    if not isinstance(item, Interval):
        return "", 0.0
    named = (f"{label(code)}: {text}" if text else label(code) for code, text in item.special.items())
    return "; ".join(named), sum(item.special_shares.values())
