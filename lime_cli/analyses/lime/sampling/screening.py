"""Choosing the parts to fit, where there are more than the sample can tell apart."""

from __future__ import annotations

import numpy as np

from lime_cli.analyses.lime.sampling.switches import Switches
from lime_cli.rows import Floats, Ints
from lime_cli.spec import limits

_ROWS_PER_PART = 10
# The share of the parts chosen by the end of each round. Each fit uncovers effects that larger ones hid.
_ROUNDS = (1 / 16, 1 / 4, 1)
_CELLS_AT_ONCE = 250_000


def most_fitted(sample_size: int) -> int:
    return min(limits.PARTS_FITTED, max(sample_size // _ROWS_PER_PART, 2))


def screen(switches: Switches, predictions: Floats, weights: Floats, count: int) -> Ints:
    """The `count` parts, in rising order, that go most with what the ones chosen before leave unexplained."""
    chosen: Ints = np.empty(0, np.intp)
    for share in _ROUNDS:
        terms = np.vstack([np.ones_like(weights), switches.shares, switches.on[:, chosen].T])
        strengths = np.abs(_products(switches, _weighted_residuals(terms, predictions, weights)))
        strengths[chosen] = np.inf
        chosen = np.argsort(-strengths, kind="stable")[: int(np.ceil(share * count))]
    return np.sort(chosen)


def _weighted_residuals(terms: Floats, predictions: Floats, weights: Floats) -> Floats:
    weighted = terms * weights
    coefficients = np.linalg.lstsq(weighted @ terms.T, weighted @ predictions, rcond=None)[0]
    return np.asarray(weights * (predictions - coefficients @ terms))


def _products(switches: Switches, vector: Floats) -> Floats:
    """`vector @ on`, without ever holding all of `on` as numbers."""
    size = max(1, _CELLS_AT_ONCE // switches.on.shape[1])
    total = np.zeros(switches.on.shape[1])
    for start in range(0, len(vector), size):
        total += vector[start : start + size] @ switches.on[start : start + size].astype(np.float64)
    return total
