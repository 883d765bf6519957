"""Which way an input's contributions run along its values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from lime_cli.data.census import bin_edges
from lime_cli.data.inputs import Input, Interval
from lime_cli.rows import Floats, Ints, Objects

BANDS = 16  # of an input's values. Band 0 is for those without an order: missing, special or nominal
FEWEST_QUERIES = 5
# A direction needs this share of the contributions' size to agree in sign with their band, and a curve that
# goes only that way to account for this share of the differences between bands, beyond their noise.
_AGREEING, _ONE_WAY = 0.6, 0.9


class Bands:
    def __init__(self, inputs: tuple[Input, ...]) -> None:
        self._inputs = {item.name: item for item in inputs if isinstance(item, Interval) or item.is_ordered}
        self._edges = {name: _edges(item) for name, item in self._inputs.items()}

    def of(self, name: str, values: Mapping[str, Any], count: int) -> Ints:
        if (item := self._inputs.get(name)) is None:
            return np.zeros(count, int)
        if isinstance(item, Interval):
            has_order = ~np.isnan(amounts := item.amounts(values[name]))
        else:
            has_order = (amounts := item.places(values[name]).astype(float)) >= 0
        return np.asarray((1 + np.searchsorted(self._edges[name], amounts)) * has_order)


def _edges(item: Input) -> Floats:
    values = item.values if isinstance(item, Interval) else np.arange(len(item.levels), dtype=float)
    return bin_edges(values, item.shares)


def directions(counts: Floats, rises: Floats, falls: Floats, squares: Floats) -> Objects:
    """From sums of contributions (inputs, bands): "up", "down", "both", or "" if there is no telling."""
    counts, sums, sizes, squares = (part[:, 1:] for part in (counts, rises - falls, rises + falls, squares))
    queries, bands = counts.sum(axis=1), np.count_nonzero(counts, axis=1)
    level = sums.sum(axis=1) ** 2 / queries.clip(1)
    fitted = (sums**2 / counts.clip(1)).sum(axis=1)
    between, total = fitted - level, squares.sum(axis=1)
    noise = (total - fitted).clip(0) * (bands - 1) / (queries - bands).clip(1)
    up, down = ((_rising(sign * sums, counts) ** 2 * counts).sum(axis=1) - level for sign in (1, -1))
    is_one_way = np.maximum(up, down) >= np.maximum(_ONE_WAY * between - noise, between / 2)
    agrees = np.abs(sums).sum(axis=1) >= _AGREEING * sizes.sum(axis=1)
    found = np.where(is_one_way & agrees, np.where(up > down, "up", "down"), "both")
    is_known = (queries >= FEWEST_QUERIES) & (bands > 1) & (total - level > 1e-9 * total)
    return np.where(is_known, found, "").astype(object)


def _rising(sums: Floats, counts: Floats) -> Floats:
    """The isotonic regression of the bands' means, for all inputs at once, by the max-min formula."""
    spans = np.triu(np.ones((sums.shape[1],) * 2, bool))  # from one band to another
    total, rows = (np.cumsum(part[:, None] * spans, axis=2) for part in (sums, counts))
    means = np.where(rows > 0, total / rows.clip(1), np.inf)
    lowest = np.minimum.accumulate(means[..., ::-1], axis=2)[..., ::-1]
    return np.where(counts > 0, np.where(spans, lowest, -np.inf).max(axis=1), 0)
