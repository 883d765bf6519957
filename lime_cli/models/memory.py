"""What a model remembers of its training data, which may contradict an order of columns or a scale."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from lime_cli.models.adapters.boosters import booster_of
from lime_cli.models.adapters.tracing import Trace
from lime_cli.models.base import Model
from lime_cli.models.settings import libraries
from lime_cli.rows import Floats

_FEWEST_ROWS = 30
_MOST_ROWS = 20_000
_TREES = 20  # enough to see where a column is split
# Distances, in standard deviations of the column.
_FITS, _MISFITS, _FAR = 0.4, 0.8, 10.0
# The statistic of each column that these attributes of scikit-learn's steps hold.
_STATISTICS = {
    "StandardScaler": {"mean_": "mean", "var_": "var"},
    "MinMaxScaler": {"data_min_": "min", "data_max_": "max"},
    "RobustScaler": {"center_": "median"},
    "PCA": {"mean_": "mean"},
}
# Attributes that hold training rows, or means of them.
_TRAINING_ROWS = ("support_vectors_", "_fit_X", "centroids_", "theta_", "means_")
_NO_SPLIT = 1e30  # a threshold past this only parts missing values from the others


@dataclass(frozen=True)
class _Memory:
    """A statistic of one training column, or as `splits` some values that lay within its range."""

    position: int
    statistic: str
    values: Any


def likelier_order(model: Model, reference: pd.DataFrame) -> list[str] | None:
    """Another order of the columns, if the model's memory fits it throughout and contradicts the given one.

    A misfit alone proves nothing, since the reference may be a special part of the training data.
    """
    if (model.width or 0) < 2 or len(reference) < _FEWEST_ROWS:
        return None
    sample = reference.iloc[:: max(len(reference) // _MOST_ROWS, 1)]
    numbers = sample.apply(pd.to_numeric, errors="coerce").astype(float).replace([np.inf, -np.inf], np.nan)
    summary = numbers.agg(["mean", "std", "min", "max", "median"])
    distances = np.zeros((reference.shape[1], reference.shape[1]))  # positions by columns
    for memory in _memories(model):
        distances[memory.position] = np.maximum(distances[memory.position], _distances(memory, summary))
    constant = np.flatnonzero(summary.loc["std"] == 0)
    distances[constant, constant] = 0
    positions, columns = linear_sum_assignment(distances - 1e-3 * np.eye(len(distances)))
    if (distances.diagonal() > _MISFITS).sum() < 2 or distances[positions, columns].max() > _FITS:
        return None
    return list(reference.columns[columns])


def remembered_range(model: Model) -> tuple[float, float] | None:
    """The least and the greatest value that it remembers of any column, if it remembers any."""
    trace, values = Trace(), []
    trace.follow(model.estimator, range(model.width or len(model.columns or ())))
    for step, _ in trace.reached:
        values += [np.ravel(value) for _, statistic, value in _remembered(step) if statistic != "var"]
        rows = (getattr(step, name, np.empty(0)) for name in _TRAINING_ROWS)
        values += [np.array([part.min(), part.max()]) for part in rows if np.size(part) > 1]
    found = np.concatenate([[], *values])
    found = found[np.abs(found) < _NO_SPLIT]
    return (float(found.min()), float(found.max())) if found.size else None


def _distances(memory: _Memory, summary: pd.DataFrame) -> Floats:
    """How far each reference column is from the remembered one."""
    if memory.statistic == "splits":
        meets = (summary.loc["min"] <= max(memory.values)) & (summary.loc["max"] >= min(memory.values))
        return np.where(meets, 0.0, _FAR)
    statistic, value = memory.statistic, memory.values
    if statistic == "var":
        statistic, value = "std", np.sqrt(value)
    # The extremes of two samples differ much more than their centres.
    unit = summary.loc["std"] * (4 if statistic in ("min", "max") else 1)
    return np.asarray(((summary.loc[statistic] - value).abs() / unit).fillna(_FAR).clip(upper=_FAR))


def _memories(model: Model) -> Iterator[_Memory]:
    trace = Trace()
    trace.follow(model.estimator, range(model.width or 0))
    for step, sources in trace.reached:
        for at, statistic, values in _remembered(step):
            position = sources[at] if at < len(sources) else None
            if isinstance(position, int) and position not in model.levels and np.size(values):
                yield _Memory(position, statistic, values)


def _remembered(step: Any) -> Iterator[tuple[int, str, Any]]:
    statistics = _STATISTICS.get(type(step).__name__, {})
    if getattr(step, "strategy", None) in ("mean", "median"):
        statistics = {"statistics_": step.strategy}
    for attribute, statistic in statistics.items():
        if (values := getattr(step, attribute, None)) is not None:
            yield from ((at, statistic, value) for at, value in enumerate(values))
    yield from ((at, "splits", values) for at, values in _splits(step).items())


def _splits(step: Any) -> dict[int, Any]:
    owners = libraries(step)
    if "catboost" in owners:
        return dict(step.get_borders())
    if "lightgbm" in owners:
        dump = booster_of(step).dump_model(num_iteration=1)
        infos = enumerate(map(dump["feature_infos"].get, dump["feature_names"]))
        return {at: (info["min_value"], info["max_value"]) for at, info in infos if info}
    if hasattr(step, "_bin_mapper") and getattr(step, "_preprocessor", None) is None:
        return dict(enumerate(step._bin_mapper.bin_thresholds_))
    splits: dict[int, list[float]] = {}
    for at, threshold in _xgboost_nodes(step) if "xgboost" in owners else _sklearn_nodes(step):
        splits.setdefault(int(at), []).append(float(threshold))
    return splits


def _xgboost_nodes(step: Any) -> list[tuple[str, str]]:
    return re.findall(r"\[f(\d+)<([^\]]+)\]", "".join(booster_of(step).get_dump()[:_TREES]))


def _sklearn_nodes(step: Any) -> Iterator[tuple[int, float]]:
    if hasattr(step, "estimators_features_"):  # each of its trees numbers the columns in its own way
        return
    members = getattr(step, "estimators_", [step])
    for member in (members.ravel() if isinstance(members, np.ndarray) else list(members))[:_TREES]:
        if (tree := getattr(member, "tree_", None)) is not None:
            yield from zip(tree.feature[tree.feature >= 0], tree.threshold[tree.feature >= 0], strict=True)
