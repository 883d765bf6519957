"""Drawing reference rows so that rare ones are met, and averaging what the draws show."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from lime_cli.analyses.background import draw
from lime_cli.rows import Codes, Column, Floats, Ints

_OUTLYING = 3  # standard deviations
_RARE_LEVEL = 0.02
# The extra draws for one input's rare rows, and for all of them, as shares of the plain draws.
_EXTRA_FOR_ONE, _EXTRA_FOR_ALL = 1 / 16, 1 / 3
AMPLE_DRAWS = 48  # with fewer, ever less can be spared for rare rows
_NO_SPREAD = 1e-5


def stratified_rows(
    columns: Iterable[Column], shares: Floats, kinds: Ints, count: int, generator: np.random.Generator
) -> tuple[Ints, Floats]:
    """Rows, and weights that add up to 1. Tails and rare levels get more than their share, at less weight.

    Equal rows have one number in `kinds` and are drawn as one, so a frequency does what repeating a row does.
    """
    rarity, strata = np.zeros(len(shares)), np.zeros(len(shares))
    for place, column in enumerate(columns, 1):
        squares = _squared_scores(column, shares)
        is_rarer = squares > np.maximum(rarity, _OUTLYING**2) * (1 + 1e-9)
        rarity[is_rarer], strata[is_rarer] = squares[is_rarer], place
    extra = _EXTRA_FOR_ALL * min(count / AMPLE_DRAWS, 1) ** 2
    sizes = 1 + rarity * min(_EXTRA_FOR_ONE, extra / max(float(shares @ rarity), 1e-300))
    order = np.lexsort((generator.random(kinds.max() + 1)[kinds], strata))
    rows = order[draw((shares * sizes)[order], count, generator)]
    return rows, 1 / sizes[rows] / (1 / sizes[rows]).sum()


def _squared_scores(column: Column, shares: Floats) -> Floats:
    """Each row's squared standard score: of its number, or of being missing or at one of the rare levels."""
    if isinstance(column, Codes):
        codes = column.codes[:, 0]
        is_rare = np.bincount(codes, shares)[codes] < _RARE_LEVEL
        squares = np.zeros(len(shares))
    else:
        is_rare = np.isnan(column.values[:, 0])
        squares = standard_scores(column.values[:, 0], shares) ** 2
    return np.where(is_rare, 1 / max(float(shares @ is_rare), 1e-300) - 1, squares)


def standard_scores(values: Floats, shares: Floats) -> Floats:
    """0 for a missing value, and throughout for a constant."""
    is_known = ~np.isnan(values)
    if not is_known.any() or np.nanmin(values) == np.nanmax(values):
        return np.zeros(len(values))
    offsets = np.where(is_known, values - np.average(values[is_known], weights=shares[is_known]), 0)
    return np.asarray(offsets / np.sqrt(shares @ offsets**2))


class Regressions:
    """Means of the draws, corrected for how far some controls strayed from their known means of 0.

    `controls` is (targets, players, draws, controls), and each target and player has a regression of its own.
    """

    def __init__(self, controls: Floats, weights: Floats) -> None:
        roots, offsets = np.sqrt(weights), weights @ controls
        basis, sizes, rotation = np.linalg.svd(roots[:, None] * (controls - offsets[..., None, :]), False)
        strays = (rotation @ offsets[..., None])[..., 0] / sizes.clip(min=_NO_SPREAD)
        # Where the known mean lies far outside of what the draws show, a direction is not trusted.
        basis = basis * ((sizes > _NO_SPREAD) & (strays**2 < 1))[..., None, :]
        corrected = weights - roots * (basis @ strays[..., None])[..., 0]
        basis = np.concatenate([np.broadcast_to(roots[:, None], (*basis.shape[:3], 1)), basis], axis=3)
        self._readers = np.concatenate([corrected[..., None], basis * roots[:, None]], axis=3)
        self._fitted = np.ascontiguousarray((basis / roots[:, None]).swapaxes(2, 3))
        self._influence = corrected / (1 - (basis**2).sum(axis=3)).clip(min=0.1)

    def means_and_errors(self, values: Floats) -> tuple[Floats, Floats]:
        """Of values (queries, targets, players, draws). The errors' squares add up to the mean's variance."""
        sums = values[..., None, :] @ self._readers
        residuals = values - (sums[..., 1:] @ self._fitted)[..., 0, :]
        return sums[..., 0, 0], residuals * self._influence
