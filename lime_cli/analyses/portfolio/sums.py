"""Sums by segment and key that add up over chunks, and hold only the keys that occur."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from lime_cli.rows import Floats, Ints

# The sums of one chunk, as plain lists: the segments, the keys, and then each column of sums.
Partial = list[list[Any]]
_KEY_BITS = 40


def partial_sums(segments: Ints, keys: Ints, columns: Floats) -> Partial:
    """Segment 0 stands for all, so an entry of any other counts there too. `columns` is (sums, entries)."""
    parts = [_merged(keys, columns)]
    if segments.any():
        parts.append(_merged(segments.astype(np.int64) << _KEY_BITS | keys, columns))
    joined, sums = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    return [*(part.tolist() for part in np.divmod(joined, 1 << _KEY_BITS)), *sums.tolist()]


class Sums:
    def __init__(self, columns: int) -> None:
        self._keys, self._sums = np.empty(0, np.int64), np.empty((columns, 0))

    def add(self, segments: Ints, keys: Ints, columns: Partial) -> None:
        joined = np.append(self._keys, segments.astype(np.int64) << _KEY_BITS | keys)
        self._keys, self._sums = _merged(joined, np.hstack([self._sums, columns]))

    def of(self, segment: int) -> tuple[Ints, Floats]:
        """The keys that occur in a segment, and their sums."""
        is_own = self._keys >> _KEY_BITS == segment
        return self._keys[is_own] % (1 << _KEY_BITS), self._sums[:, is_own]


def _merged(keys: Ints, columns: Floats) -> tuple[Any, Floats]:
    places, distinct = pd.factorize(keys.astype(np.int64, copy=False))
    return distinct, np.array([np.bincount(places, column, len(distinct)) for column in columns], float)
