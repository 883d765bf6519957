"""Rows as the DataFrame that a model saw in training: its own order, its own types."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.errors import ModelError
from lime_cli.models.base import Model
from lime_cli.rows import Codes, Column, Numbers, Objects, Rows

# Kinds of value whose dtype has no room for a missing one.
_EXACT_KINDS = {"integer", "boolean"}
_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float"}
# The resolution in which pandas reads dates from text or a workbook. It depends on the release.
_USUAL_DATES = pd.to_datetime(["2000-01-01"]).dtype
Shape = tuple[int, int]


def build_frame(model: Model, rows: Rows) -> pd.DataFrame:
    """One row for each sample, query after query. The frame is new, so the model may write to it."""
    columns = {
        name: _build_column(model, position if model.width else name, name, rows)
        for position, name in enumerate(model.columns or rows.columns)
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(rows.shape[0] * rows.shape[1]), copy=False)


def _build_column(model: Model, key: str | int, name: str, rows: Rows) -> Any:
    column, shape, dtype = rows.columns[name], rows.shape, model.dtypes.get(name)
    if key in model.categorical:
        return _categorical(column, shape, model.categorical[key])
    if isinstance(column, Numbers):
        if dtype is None or dtype.kind == "M":
            dtype = np.dtype(np.int64 if column.whole else np.float64)
        return _spread(as_trained(column.values, dtype), shape)
    used = _without_unused(column)
    if key in model.numeric and _kind(used.levels) == "string":
        return _spread(_as_numbers(key, used.levels)[used.codes], shape)
    if key in model.quicker_as_categorical and _kind(used.levels) == "string":
        places, texts = pd.factorize(used.levels)
        return pd.Categorical.from_codes(_spread(places[used.codes], shape), pd.Index(texts, dtype=object))
    # A column that is missing throughout shows no type of its own.
    examples = [*model.levels.get(key, ()), *column.levels] if pd.isna(used.levels).all() else used.levels
    levels = _typed(used.levels, _kind(examples), None if key in model.none_for_missing else np.nan)
    if levels.dtype.kind == "M":
        with suppress(ValueError):  # a date that does not fit keeps its own resolution
            unit = np.datetime_data(dtype if dtype is not None and dtype.kind == "M" else _USUAL_DATES)[0]
            cast = levels.dt.as_unit(unit)
            levels = cast if (cast == levels)[levels.notna()].all() else levels
    elif dtype is not None and dtype.kind != "M" and levels.dtype.kind in "fi":
        levels = pd.Series(as_trained(levels.to_numpy(), dtype))
    values = levels.to_numpy() if isinstance(levels.dtype, np.dtype) else levels.array  # NumPy takes faster
    return pd.Series(values.take(np.broadcast_to(used.codes, shape).ravel()), dtype=levels.dtype, copy=False)


def _as_numbers(key: str | int, levels: Objects) -> NDArray[Any]:
    """Codes like 01, which pandas read as numbers for the training."""
    try:
        return levels.astype(np.float64)
    except ValueError:
        raise ModelError(
            f"The model takes column {key} as numbers, but it holds text; code it as it was coded in "
            "training, in the data or in a function (model.code and model.function)"
        ) from None


def as_trained(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Numbers in their training dtype, or in a wider one if it cannot hold them all."""
    with np.errstate(invalid="ignore", over="ignore"):
        if dtype.kind == "f":
            return values.astype(dtype, copy=False)
        for integer in (dtype, np.int64):
            if ((cast := values.astype(integer)) == values).all():
                return cast
        # With blanks, small integers become float32: a wider type would change the other rows' arithmetic.
        if dtype.itemsize < 4 and np.array_equal(np.rint(values, dtype=np.float32), values, equal_nan=True):
            return values.astype(np.float32)
    return values


def _spread(grid: NDArray[Any], shape: Shape) -> NDArray[Any]:
    return np.broadcast_to(grid, shape).flatten()


def _without_unused(column: Codes) -> Codes:
    """Drop the levels that no row has: a missing one would turn integers into floats."""
    used = np.zeros(len(column.levels), dtype=bool)
    used[column.codes] = True
    return column if used.all() else Codes((np.cumsum(used) - 1)[column.codes], column.levels[used])


def _kind(values: Any) -> str:
    levels = np.asarray(values, dtype=object)
    return str(pd.api.types.infer_dtype(levels[~pd.isna(levels)]))


def _typed(levels: Objects, kind: str, blank: Any) -> pd.Series:
    missing = pd.isna(levels)
    if kind in _EXACT_KINDS and not missing.any():
        return pd.Series(levels.tolist())
    if kind == "datetime":
        return pd.Series(pd.to_datetime(levels))
    numeric = kind in _NUMBER_KINDS and blank is not None
    return pd.Series(np.where(missing, blank, levels), dtype=np.float64 if numeric else object)


def _categorical(column: Column, shape: Shape, categories: pd.Index) -> pd.Categorical:
    """A value that the model has never seen becomes missing, as it does when pandas sets categories."""
    if isinstance(column, Numbers):
        codes, values = pd.factorize(column.values.ravel(), use_na_sentinel=False)
        column = Codes(codes.reshape(column.values.shape), values)
    # By spelling as well as by value: a file holds the bins of pandas.cut, for one, only as text.
    places = {key: place for keys in (map(str, categories), categories) for place, key in enumerate(keys)}
    found = np.array(
        [places.get(level, places.get(str(level), -1)) for level in column.levels], dtype=np.int32
    )
    return pd.Categorical.from_codes(_spread(found[column.codes], shape), categories)
