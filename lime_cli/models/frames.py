"""Rows as the DataFrame that a model saw in training: its own order, its own types."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.models.base import Model
from lime_cli.rows import Codes, Column, Numbers, Rows

# What pandas would have made of a column whose values are all of one kind, and none missing.
_PLAIN_TYPES = {"integer": np.int64, "boolean": np.bool_}
_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float"}


def build_frame(model: Model, rows: Rows) -> pd.DataFrame:
    """One row for each sample, query after query. The frame is new, so the model may write to it."""
    columns = {}
    for position, name in enumerate(model.columns or rows.columns):
        key = name if model.columns else position
        categories = model.levels[key] if key in model.categorical else None
        columns[name] = build_column(rows.columns[name], rows.shape, categories)
    return pd.DataFrame(columns, index=pd.RangeIndex(rows.shape[0] * rows.shape[1]), copy=False)


def build_column(
    column: Column, shape: tuple[int, int], categories: tuple[Any, ...] | None = None
) -> pd.Series:
    """A column's value in every row: as a pandas categorical if the model has `categories` for it."""
    if categories is not None:
        return pd.Series(_categorical(column, shape, categories), copy=False)
    if isinstance(column, Numbers):
        whole = column.whole and np.array_equal(column.values, np.rint(column.values))
        return pd.Series(
            _spread(column.values.astype(np.int64) if whole else column.values, shape), copy=False
        )
    used, codes = _used_levels(column)
    levels = _typed(used)
    return pd.Series(levels.array.take(_spread(codes, shape)), dtype=levels.dtype, copy=False)


def _spread(grid: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    return np.broadcast_to(grid, shape).flatten()


def _used_levels(column: Codes) -> tuple[NDArray[Any], NDArray[Any]]:
    """Drop the levels that no row has: a missing one would turn integers into floats."""
    used = np.zeros(len(column.levels), dtype=bool)
    used[column.codes] = True
    if used.all():
        return column.levels, column.codes
    return column.levels[used], (np.cumsum(used) - 1)[column.codes]


def _typed(levels: NDArray[Any]) -> pd.Series:
    kind = pd.api.types.infer_dtype(levels, skipna=True)
    missing = pd.isna(levels)
    if kind in _PLAIN_TYPES and not missing.any():
        return pd.Series(levels.astype(_PLAIN_TYPES[kind]))
    if kind in _NUMBER_KINDS:
        return pd.Series(np.where(missing, np.nan, levels).astype(np.float64))
    if kind == "datetime":
        return pd.Series(pd.to_datetime(levels))
    return pd.Series(levels, dtype=object)


def _categorical(column: Column, shape: tuple[int, int], categories: tuple[Any, ...]) -> pd.Categorical:
    """A value that the model has never seen becomes missing, as the boosting libraries treat it."""
    known = pd.Index(list(categories))
    if isinstance(column, Numbers):
        codes = known.get_indexer(column.values.ravel()).reshape(column.values.shape)
    else:
        codes = known.astype(object).get_indexer(pd.Index(column.levels, dtype=object))[column.codes]
    return pd.Categorical.from_codes(_spread(codes, shape), known)
