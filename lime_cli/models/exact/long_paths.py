"""Leaves with too many players for a table. Each query is paired with the reference's distinct patterns.

Such leaves end the long, lopsided branches of leaf-wise trees, where few patterns occur.
"""

from __future__ import annotations

import numpy as np
from scipy.special import beta

from lime_cli.models.exact.blocks import HELD, Block, States
from lime_cli.rows import Bools, Floats, Ints

MOST_PLAYERS = 32
_MOST_PAIRS = 1 << 16  # at a time
# Multiples of this whose total is below 2 add up without rounding, and so to the same digits in any order.
_GRAIN = 2.0**-52


class LongPath:
    """A pattern has a bit for each player whose condition a row breaks."""

    def __init__(self, block: Block) -> None:
        [(self._node, _, _)] = block.leaves
        self._states = States([block])
        owners = np.array(block.owners)
        bits = np.uint32(1) << np.arange(len(block.owners), dtype=np.uint32)
        self.players, self._bits = owners[owners != HELD], bits[owners != HELD]
        self._free = np.bitwise_or.reduce(self._bits)
        self.patterns, self._weights = np.empty(0, np.uint32), np.empty(0)

    def count(self, goes_right: Bools, weights: Floats) -> None:
        """Add some reference rows to the weight on each pattern."""
        found = self._states.find(goes_right)[0] & self._free
        self.patterns, places = np.unique(np.append(self.patterns, found), return_inverse=True)
        self._weights = np.asarray(np.bincount(places, np.append(self._weights, weights)), float)

    def tabulate(self, values: Floats) -> None:
        """What each reference pattern gives each player that it breaks, by how many the query breaks."""
        self._value = values[self._node]
        self._breaks = self._unpack(self.patterns).astype(np.float64)
        sizes = self._breaks.sum(axis=1)
        gains = beta(np.arange(1, len(self.players) + 1), np.arange(1, len(self.players) + 2)[:, None])
        weighted = np.pad(gains, ((0, 0), (1, 0)))[:, sizes.astype(int)] * self._weights
        self._gains = np.ascontiguousarray(np.round(weighted / _GRAIN) * _GRAIN)
        self._reaching = self._weights[sizes == 0].sum()

    def shares(self, goes_right: Bools) -> Floats:
        """An array (outputs, players, queries)."""
        patterns, places = np.unique(self._states.find(goes_right)[0], return_inverse=True)
        breaks = self._unpack(patterns)
        sizes, shares = breaks.sum(axis=1), np.empty(breaks.shape)
        step = max(1, _MOST_PAIRS // len(self.patterns))
        for start in range(0, len(patterns), step):
            some = slice(start, start + step)
            gains = self._gains[sizes[some]]
            gains *= patterns[some, None] & self.patterns == 0  # no mix meets a condition that both break
            shares[some] = gains @ self._breaks
        # The players that the query breaks bear equally what takes the total to minus the reference's mean.
        losses = (shares.sum(axis=1) + self._reaching) / np.maximum(sizes, 1)
        shares -= breaks * losses[:, None]
        shares[patterns & ~self._free != 0] = 0  # no mix meets a held condition that the query breaks
        return np.take(np.multiply.outer(self._value, shares.T), places, axis=2)

    def _unpack(self, patterns: Ints) -> Bools:
        breaks: Bools = patterns[:, None] & self._bits != 0
        return breaks
