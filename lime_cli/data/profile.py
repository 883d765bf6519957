"""What the reference data says about each input."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from lime_cli.data.inputs import Input, Interval, Nominal
from lime_cli.errors import DataError
from lime_cli.rows import Floats
from lime_cli.spec.options import Bound, InputGroup
from lime_cli.tables import INPUTS, Piece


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
