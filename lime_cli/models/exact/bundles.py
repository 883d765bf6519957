"""Blocks of like size that share one table, with a row of shares for each state of each block."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from scipy import sparse

from lime_cli.models.exact.blocks import Block
from lime_cli.models.exact.leaves import leaf_shares
from lime_cli.rows import Bools, Floats, Ints

# Stands for all the columns that are in no player, and so keep the query's values.
HELD = -1
# A table should stay in the cache, and its rows should not be mostly zeros.
_MOST_LEAF_STATES = 1 << 15
_MOST_PLAYERS = 32


class Bundle:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks
        self.players = np.array(sorted({player for block in blocks for player in block.players} - {HELD}))
        self.states = 1 << len(blocks[0].players)
        self.size = len(blocks) * self.states
        self._turns = _padded([block.turns for block in blocks])
        self._bits = _padded([block.bits for block in blocks]).astype(np.min_scalar_type(self.states - 1))

    def find_rows(self, sides: Bools) -> Any:
        """A sparse matrix that picks, for each row of data, its state's row of the table in every block."""
        taken = sides.reshape(-1, sides.shape[2]).view(np.uint8).take(self._turns, axis=0)
        states = np.bitwise_or.reduce(taken * self._bits[:, :, None], axis=0)
        return _picker(states, np.arange(0, self.size, self.states), self.size)

    def tabulate(self, weights: Floats, values: Floats) -> Floats:
        """From the reference's weight on each state and the nodes' values to (states, players x outputs)."""
        home = np.repeat(np.arange(len(self.blocks)), [len(block.leaves) for block in self.blocks])
        nodes, masks, wanted = np.array([leaf for block in self.blocks for leaf in block.leaves]).T
        owners = np.array([block.players for block in self.blocks])[home]
        players, conditions, held = self._conditions(owners, masks)
        leaves, patterns = len(nodes), 1 << conditions.shape[1]

        broken = (np.arange(self.states) ^ wanted[:, None]).astype(self._bits.dtype)
        pattern = np.zeros_like(broken)
        for place, condition in enumerate(conditions.T.astype(broken.dtype)):
            pattern |= (broken & condition[:, None] != 0) * broken.dtype.type(1 << place)
        leaf_rows = pattern + np.arange(0, leaves * patterns, patterns)[:, None]
        table_rows = np.arange(self.size).reshape(-1, self.states)[home]

        counted = np.bincount(leaf_rows.ravel(), weights[table_rows].ravel(), leaves * patterns)
        shares = leaf_shares(counted.reshape(leaves, patterns))
        payouts = (players[:, :, None] == self.players)[..., None] * values[nodes, None, None]
        by_leaf = shares.transpose(0, 2, 1) @ payouts.reshape(*players.shape, -1)
        # A query that breaks a held condition reaches the leaf in no mix with the reference.
        is_open = (broken & held[:, None] == 0).astype(np.float64)
        entries = is_open.ravel(), (table_rows.ravel(), leaf_rows.ravel())
        by_state = sparse.csr_matrix(entries, (self.size, leaves * patterns))
        table: Floats = by_state @ by_leaf.reshape(leaves * patterns, -1)
        return table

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
        if set(block.players) == {HELD}:
            continue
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


def _padded(lists: Sequence[Sequence[int]]) -> Ints:
    """The lists as columns, filled up with zeros."""
    return np.array(list(zip_longest(*lists, fillvalue=0)))


def _picker(states: Ints, offsets: Ints, size: int) -> Any:
    blocks, rows = states.shape
    picks = np.add(states.T, offsets, dtype=np.int32, order="C", casting="unsafe").ravel()
    starts = np.arange(0, len(picks) + 1, blocks, dtype=np.int32)
    return sparse.csr_matrix((np.ones(len(picks)), picks, starts), (rows, size))
