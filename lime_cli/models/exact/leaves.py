"""The Shapley values of reaching a leaf, for every pattern of conditions that a query may break.

A leaf has one condition for each player. A mix of a query and a reference row reaches it if it takes the
query's values for the a conditions that only the reference row breaks, and the reference row's for the b
that only the query breaks. Each of the former then gains the integral of t^(a-1) (1-t)^b from 0 to 1, and
each of the latter loses that of t^a (1-t)^(b-1). At any t these are products over the conditions, so they
can be summed over all reference patterns a few conditions at a time. Gauss's rule makes the integral exact.
"""

from __future__ import annotations

from functools import cache, reduce

import numpy as np

from lime_cli.rows import Floats

_BITS_AT_A_TIME = 4


def leaf_shares(weights: Floats) -> Floats:
    """From the reference's weight on each pattern, (leaves, patterns), to (leaves, conditions, patterns)."""
    leaves, patterns = weights.shape
    conditions = patterns.bit_length() - 1
    rule, factors = _quadrature(conditions)
    sums = weights.T[None]
    for factor in factors:  # each product moves its bits from the first axis to the last
        sums = sums.reshape(len(sums), factor.shape[1], -1).transpose(0, 2, 1) @ factor
    gain, loss = (rule @ sums.reshape(len(sums), -1)).reshape(2, leaves, patterns)
    shares = np.empty((leaves, conditions, patterns))
    for bit in range(conditions):
        halves = (leaves, -1, 2, 1 << bit)  # the patterns that meet this condition, and those that break it
        gains, losses = gain.reshape(halves), loss.reshape(halves)
        share = np.empty_like(gains)
        share[:, :, 0] = gains[:, :, 0] - gains[:, :, 1] - losses[:, :, 1]
        share[:, :, 1] = -losses[:, :, 1]
        # Meeting a condition that the whole reference meets earns nothing, not a rounding error.
        share[~weights.reshape(halves)[:, :, 1].any(axis=(1, 2)), :, 0] = 0
        shares[:, bit] = share.reshape(leaves, patterns)
    return shares


@cache
def _quadrature(conditions: int) -> tuple[Floats, list[Floats]]:
    """The weights that integrate f(t) / t and f(t) / (1 - t), and the factors (t, reference, query) of f."""
    points, weights = np.polynomial.legendre.leggauss((conditions + 1) // 2)
    points, weights = (points + 1) / 2, weights / 2
    sizes = np.diff([*range(0, conditions, _BITS_AT_A_TIME), conditions])
    singles = [np.array([[1, 1 - t], [t, 0]]) for t in points]
    factors = [np.array([reduce(np.kron, [single] * size) for single in singles]) for size in sizes]
    return np.array([weights / points, weights / (1 - points)]), factors
