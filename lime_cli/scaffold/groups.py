"""The `input` groups that the values of a model's columns suggest."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.special import find_codes

# How often unrelated flags would be on together, for their never being so to prove that they are dummies.
_EXPECTED_OVERLAPS = 20
Group = dict[str, Any]


def input_groups(
    frame: pd.DataFrame, nominal: Collection[str], codes: Mapping[str, list[float]], in_order: bool
) -> list[Group]:
    """Columns that are treated alike share a group; `in_order`, only those that are neighbours."""
    settings = {name: {"level": "nominal"} if name in nominal else _settings(frame[name]) for name in frame}
    for name in settings.keys() & codes.keys():
        settings[name] |= {"special": [int(code) if code.is_integer() else code for code in codes[name]]}
    flags = [name for name in frame if _is_flag(frame[name]) and frame[name].notna().all()]
    for name, columns in _dummy_sets(frame[flags] == 1, 0):
        places = frame.columns.get_indexer(columns)
        if not in_order or np.all(np.diff(places) == 1):
            stored = {"level": "nominal", "oneHot": f"{name} (dummies)" if name in frame else name}
            settings.update(dict.fromkeys(columns, stored))
    kinds = list(settings.values())
    names = list(settings) if in_order else sorted(settings, key=lambda name: kinds.index(settings[name]))
    return [{"variables": list(alike), **shared} for shared, alike in groupby(names, settings.__getitem__)]


def special_codes(frame: pd.DataFrame, nominal: Collection[str]) -> dict[str, list[float]]:
    numbers = {name: frame[name].to_numpy() for name in frame.select_dtypes(float) if name not in nominal}
    counted = {
        name: np.unique(values[np.isfinite(values)], return_counts=True) for name, values in numbers.items()
    }
    return {
        name: codes
        for name, (values, counts) in counted.items()
        if (codes := find_codes(values, counts.astype(float)))
    }


def _settings(column: pd.Series) -> Group:
    return {"level": "interval" if column.dtype == np.float64 else "nominal"}


def _is_flag(column: pd.Series) -> bool:
    return bool(column.dropna().isin([0, 1, False, True]).all())


def _dummy_sets(flags: pd.DataFrame, depth: int) -> Iterator[tuple[str, list[str]]]:
    """Flags named like job_Sales and job_Office that are surely one input. Short prefixes are tried first."""
    families: dict[str, list[str]] = {}
    for name in flags:
        cuts = [separator.start() for separator in re.finditer(r"(?<=.)[_=:. ]+(?=.)", name)]
        if len(cuts) > depth:
            families.setdefault(name[: cuts[depth]], []).append(name)
    for prefix, names in families.items():
        deeper = list(_dummy_sets(flags[names], depth + 1))
        if deeper and deeper[0][1] == names:
            yield deeper[0]  # marital_status, not marital
        elif len(names) > 1 and _exclude_each_other(flags[names]):
            yield prefix, names
        else:
            yield from deeper


def _exclude_each_other(flags: pd.DataFrame) -> bool:
    shares = flags.mean()
    by_chance = len(flags) * (shares.sum() ** 2 - (shares**2).sum()) / 2
    return bool(flags.sum(axis=1).max() == 1 and by_chance >= _EXPECTED_OVERLAPS)
