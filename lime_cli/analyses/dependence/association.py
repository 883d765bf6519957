"""How strongly inputs go together in the reference data.

One formula gives the rank correlation of two interval inputs, the correlation ratio of an interval and a
nominal one, and Cramer's V of two nominal ones. Each pair uses the rows that have both values.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from lime_cli.rows import Floats

_MOST_LEVELS = 10  # rarer ones are pooled
_FEWEST_ROWS = 30  # with fewer, chance alone gives strong associations


class Associations:
    def __init__(self, frame: pd.DataFrame, shares: Floats) -> None:
        self._names = [str(name) for name in frame]
        blocks = [_features(frame[name], shares) for name in frame]
        self._owners = np.repeat(np.arange(len(blocks)), [len(sizes) for _, sizes in blocks])
        self._sizes = np.concatenate([sizes for _, sizes in blocks])
        features = np.column_stack([columns for columns, _ in blocks])
        self._present = frame.notna().to_numpy()[:, self._owners].astype(float)
        self._values = np.nan_to_num(features) * self._present
        self._shares = shares[:, None]

    def strongest(self, name: str) -> tuple[str, float]:
        """The other column that goes most closely with this one, and how closely, from 0 to 1."""
        place = self._names.index(name)
        own = self._owners == place
        explained = self._sizes[own] @ self._squared_correlations(own) * self._sizes
        freedom = np.bincount(self._owners, self._sizes)
        squares = np.bincount(self._owners, explained) / np.minimum(freedom, freedom[place]).clip(min=1)
        squares[place] = 0
        best = int(squares.argmax())
        return (self._names[best], min(1.0, float(squares[best]) ** 0.5)) if squares[best] else ("", np.nan)

    def _squared_correlations(self, own: np.ndarray) -> Floats:
        x, y, has_y = self._values[:, own], self._values, self._present
        weights = self._present[:, own] * self._shares
        total = (weights.T @ has_y).clip(min=1e-300)
        mean_x, mean_y = (weights * x).T @ has_y / total, weights.T @ y / total
        covariance = (weights * x).T @ y / total - mean_x * mean_y
        variances = ((weights * x**2).T @ has_y / total - mean_x**2) * (weights.T @ y**2 / total - mean_y**2)
        is_known = (variances > 1e-12) & (self._present[:, own].T @ has_y >= _FEWEST_ROWS)
        return np.where(is_known, covariance**2 / variances.clip(min=1e-12), 0)


def _features(values: pd.Series, shares: Floats) -> tuple[Floats, Floats]:
    """Ranks, or a 0/1 column for each level; and the degrees of freedom that each column stands for."""
    if values.dtype == np.float64:
        return values.rank(pct=True).to_numpy()[:, None], np.ones(1)
    codes, levels = pd.factorize(values.to_numpy(dtype=object))
    ranks = np.argsort(np.argsort(-np.bincount(codes[codes >= 0], minlength=1), kind="stable"))
    pooled = np.where(codes < 0, -1, np.minimum(ranks[codes], _MOST_LEVELS))
    columns = (pooled[:, None] == np.arange(min(max(len(levels), 1), _MOST_LEVELS + 1))).astype(float)
    masses = shares @ columns
    return columns, 1 - masses / max(masses.sum(), 1e-300)
