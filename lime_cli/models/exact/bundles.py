"""Blocks of one shape that share a table, with each player's share in every state of every block."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from lime_cli.models.exact.blocks import HELD, Block, States
from lime_cli.models.exact.leaves import leaf_shares
from lime_cli.rows import Bools, Floats, Ints

# These keep the arrays in the cache, while a table is made and while it is read.
_MOST_LEAF_STATES = 1 << 16
_MOST_BLOCKS = 64


class Bundle:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks, self._states = blocks, States(blocks)
        self._members = np.array([block.players for block in blocks])  # (blocks, players of each)
        self.players, places = np.unique(self._members.T.ravel(), return_inverse=True)
        # Sums over the blocks for each player. A sparse product adds in the same order in any batch.
        self._by_player = sparse.csr_matrix((np.ones(len(places)), (places, np.arange(len(places)))))
        self._weights = np.zeros((len(blocks), 1 << len(blocks[0].owners)))  # the reference's, by state
        self._offsets = np.arange(0, self._weights.size, self._weights.shape[1])

    def count(self, goes_right: Bools, weights: Floats) -> None:
        """Add some reference rows to the weight on each state. This is quicker than np.bincount."""
        states = np.add(self._states.find(goes_right).T, self._offsets.astype(np.int32), order="C").ravel()
        starts = np.arange(0, len(states) + 1, len(self._offsets), dtype=np.int32)
        is_in = sparse.csc_matrix((np.ones(len(states)), states, starts), (self._weights.size, len(weights)))
        self._weights += (is_in @ weights).reshape(self._weights.shape)

    def tabulate(self, values: Floats) -> None:
        """Make the table, once the reference is counted. `values` is (nodes, outputs)."""
        home = np.repeat(np.arange(len(self._blocks)), [len(block.leaves) for block in self._blocks])
        nodes, masks, wanted = np.array([leaf for block in self._blocks for leaf in block.leaves]).T
        members, conditions, held = self._conditions(home, masks)
        leaves, patterns = len(nodes), 1 << conditions.shape[1]

        # In each state of its block, the pattern of a leaf's conditions that are broken.
        broken = (np.arange(self._weights.shape[1]) ^ wanted[:, None]).astype(np.uint16)
        pattern = np.zeros_like(broken)
        for place, condition in enumerate(conditions.T.astype(np.uint16)):
            pattern |= (broken & condition[:, None] != 0) * np.uint16(1 << place)
        leaf_rows = (pattern + np.arange(0, leaves * patterns, patterns)[:, None]).ravel()
        table_rows = np.arange(self._weights.size).reshape(self._weights.shape)[home].ravel()

        weights = np.asarray(np.bincount(leaf_rows, self._weights[home].ravel(), leaves * patterns), float)
        shares = leaf_shares(weights.reshape(leaves, patterns))
        payouts = np.eye(self._members.shape[1])[members, None] * values[nodes, None, :, None]
        by_leaf = shares.transpose(0, 2, 1) @ payouts.reshape(*members.shape, -1)
        # No mix with a reference row meets a held condition that the query breaks.
        is_open = (broken & held[:, None] == 0).ravel().astype(np.float64)
        by_state = sparse.csr_matrix((is_open, (table_rows, leaf_rows)), (self._weights.size, len(weights)))
        table = by_state @ by_leaf.reshape(len(weights), -1)
        self._table = np.ascontiguousarray(table.T).reshape(values.shape[1], -1, len(table))

    def shares(self, goes_right: Bools) -> Floats:
        """An array (outputs, players, queries)."""
        states = self._states.find(goes_right) + self._offsets[:, None]
        found = self._table.take(states, axis=2, mode="wrap")  # nothing wraps, but this mode is quickest
        return np.array([self._by_player @ output.reshape(-1, states.shape[1]) for output in found])

    def _conditions(self, home: Ints, masks: Ints) -> tuple[Ints, Ints, Ints]:
        """For each leaf: which of its block's players it has, the bits of each, and the held bits."""
        owners = np.array([block.owners for block in self._blocks])[home]
        bits = masks[:, None] & 1 << np.arange(owners.shape[1])
        merged = np.einsum("lbp,lb->lp", owners[:, :, None] == self._members[home, None], bits)
        # A leaf with fewer players than others gets conditions without bits, which every row meets.
        order = np.argsort(merged == 0, axis=1, kind="stable")[:, : np.count_nonzero(merged, axis=1).max()]
        return order, np.take_along_axis(merged, order, axis=1), (bits * (owners == HELD)).sum(axis=1)


def bundle_blocks(blocks: Iterable[Block]) -> Iterator[Bundle]:
    by_shape = defaultdict(list)
    for block in blocks:
        by_shape[len(block.owners), len(block.players)].append(block)
    for (bits, _), alike in by_shape.items():
        leaf_states = max(len(block.leaves) for block in alike) << bits
        step = min(_MOST_BLOCKS, max(1, _MOST_LEAF_STATES // leaf_states))
        for start in range(0, len(alike), step):
            yield Bundle(alike[start : start + step])
