"""Blocks of like size that share one table, with a row of shares for each state of each block."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from lime_cli.models.exact.blocks import HELD, Block, States
from lime_cli.models.exact.leaves import leaf_shares
from lime_cli.rows import Bools, Floats, Ints

# A table should stay in the cache, and its rows should not be mostly zeros.
_MOST_LEAF_STATES = 1 << 15
_MOST_PLAYERS = 32


class Bundle:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks, self._states = blocks, States(blocks)
        self.players = np.array(sorted({player for block in blocks for player in block.players} - {HELD}))
        self._each = 1 << len(blocks[0].players)
        self.size = len(blocks) * self._each
        self._weights = np.zeros(self.size)

    def count(self, goes_right: Bools, weights: Floats) -> None:
        """Add some reference rows to the weight on each state."""
        self._weights += self._picker(goes_right).T @ weights

    def shares(self, goes_right: Bools) -> Floats:
        """An array (queries, players x outputs). Its sums have the same order in any batch."""
        shares: Floats = self._picker(goes_right) @ self._table
        return shares

    def tabulate(self, values: Floats) -> None:
        """Make the table, once the reference is counted. `values` is (nodes, outputs)."""
        home = np.repeat(np.arange(len(self._blocks)), [len(block.leaves) for block in self._blocks])
        nodes, masks, wanted = np.array([leaf for block in self._blocks for leaf in block.leaves]).T
        owners = np.array([block.players for block in self._blocks])[home]
        players, conditions, held = self._conditions(owners, masks)
        leaves, patterns = len(nodes), 1 << conditions.shape[1]

        broken = (np.arange(self._each) ^ wanted[:, None]).astype(np.uint16)
        pattern = np.zeros_like(broken)
        for place, condition in enumerate(conditions.T.astype(np.uint16)):
            pattern |= (broken & condition[:, None] != 0) * np.uint16(1 << place)
        leaf_rows = pattern + np.arange(0, leaves * patterns, patterns)[:, None]
        table_rows = np.arange(self.size).reshape(-1, self._each)[home]

        counted = np.bincount(leaf_rows.ravel(), self._weights[table_rows].ravel(), leaves * patterns)
        shares = leaf_shares(counted.reshape(leaves, patterns))
        payouts = (players[:, :, None] == self.players)[..., None] * values[nodes, None, None]
        by_leaf = shares.transpose(0, 2, 1) @ payouts.reshape(*players.shape, -1)
        # A query that breaks a held condition reaches the leaf in no mix with the reference.
        is_open = (broken & held[:, None] == 0).astype(np.float64)
        entries = is_open.ravel(), (table_rows.ravel(), leaf_rows.ravel())
        by_state = sparse.csr_matrix(entries, (self.size, leaves * patterns))
        self._table = by_state @ by_leaf.reshape(leaves * patterns, -1)

    def _picker(self, goes_right: Bools) -> Any:
        """A sparse matrix that picks, for each row of data, its state's row of the table in every block."""
        offsets = np.arange(0, self.size, self._each, dtype=np.int32)
        picks = np.add(self._states.find(goes_right).T, offsets, order="C").ravel()
        starts = np.arange(0, len(picks) + 1, len(offsets), dtype=np.int32)
        return sparse.csr_matrix((np.ones(len(picks)), picks, starts), (len(starts) - 1, self.size))

    def _conditions(self, owners: Ints, masks: Ints) -> tuple[Ints, Ints, Ints]:
        """Each leaf's players, the bits of each one's condition, and the bits of the held columns'."""
        bits = masks[:, None] & 1 << np.arange(owners.shape[1])
        merged = np.einsum("lbp,lb->lp", owners[:, :, None] == self.players, bits)
        # A leaf with fewer players than others gets conditions without bits, which every row meets.
        order = np.argsort(merged == 0, axis=1, kind="stable")[:, : np.count_nonzero(merged, axis=1).max()]
        return self.players[order], np.take_along_axis(merged, order, 1), (bits * (owners == HELD)).sum(1)


def bundle_blocks(blocks: Iterable[Block]) -> Iterator[Bundle]:
    members: list[Block] = []
    players: set[int] = set()
    leaf_states = 0
    for block in sorted(blocks, key=lambda block: (len(block.players), sorted(set(block.players)))):
        own = len(block.leaves) << len(block.players)
        players.update(block.players)
        leaf_states += own
        is_full = len(players) > _MOST_PLAYERS or leaf_states > _MOST_LEAF_STATES
        if members and (is_full or len(block.players) > len(members[0].players)):
            yield Bundle(members)
            members, players, leaf_states = [], set(block.players), own
        members.append(block)
    if members:
        yield Bundle(members)
