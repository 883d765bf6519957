"""A weighted mean and its standard error, from rows that come a block at a time."""

from __future__ import annotations

import numpy as np

from lime_cli.rows import Floats


class RunningMean:
    """A row of frequency n counts as n rows; other weights only change its share."""

    def __init__(self, weights: Floats, frequencies: Floats, origin: Floats) -> None:
        """`origin` is any typical row. Sums are taken around it, so that their squares lose no digits."""
        self._shares = weights / weights.sum()
        self._squares = self._shares**2 / frequencies
        self._count, self._origin = frequencies.sum(), origin
        self._offset, self._first, self._second = np.zeros((3, *origin.shape))

    def add(self, rows: slice, values: Floats) -> None:
        offsets = values - self._origin
        self._offset += np.tensordot(self._shares[rows], offsets, 1)
        self._first += np.tensordot(self._squares[rows], offsets, 1)
        self._second += np.tensordot(self._squares[rows], offsets**2, 1)

    @property
    def mean(self) -> Floats:
        return np.asarray(self._origin + self._offset)

    @property
    def error(self) -> Floats:
        variance = self._second - 2 * self._offset * self._first + self._offset**2 * self._squares.sum()
        correction = self._count / (self._count - 1) if self._count > 1 else np.nan
        return np.asarray(np.sqrt(variance.clip(min=0) * correction))
