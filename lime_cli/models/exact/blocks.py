"""Cutting trees into blocks: subtrees so small that a few bits say all that matters about a row.

A row's state in a block has a bit for each player on the way down to it, set if the row breaks one of that
player's conditions, and then a bit for each split inside it, set if the row goes right.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from lime_cli.models.exact.forest import Forest
from lime_cli.rows import Bools, Ints

# The player that stands for all the columns in no other player, which keep the query's values.
HELD = -1
# Larger blocks mean fewer look-ups for a query, but each bit doubles a table.
_USUAL_BITS = 8
# With more than this, a block is a single leaf, and gets no table.
_MOST_TABLE_BITS = 12


class Block(NamedTuple):
    owners: tuple[int, ...]  # the player of each bit
    # A row that takes one of these turns, numbered 2 * split + side, sets the bit beside it.
    turns: tuple[int, ...]
    bits: tuple[int, ...]
    # For each leaf: its node, the bits of its conditions, and what they are in a row that reaches it.
    leaves: list[tuple[int, int, int]]

    @property
    def players(self) -> list[int]:
        return sorted(set(self.owners) - {HELD})

    @property
    def is_long(self) -> bool:
        return len(self.owners) > _MOST_TABLE_BITS


class States:
    """Finds the state of rows in some blocks."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        turns, bits = (
            np.array(list(zip_longest(*lists, fillvalue=0)))
            for lists in ([block.turns for block in blocks], [block.bits for block in blocks])
        )
        self._splits, self._is_left = turns // 2, turns[:, :, None] % 2 == 0
        self._bits = bits[:, :, None].astype(np.min_scalar_type(bits.max()))

    def find(self, goes_right: Bools) -> Ints:
        """An array (blocks, rows)."""
        is_taken = goes_right.take(self._splits, axis=0)
        is_taken ^= self._is_left
        states: Ints = np.bitwise_or.reduce(is_taken.view(np.uint8) * self._bits, axis=0)
        return states


def find_blocks(forest: Forest, owners: Sequence[int]) -> Iterator[Block]:
    """`owners` gives the player of each split."""
    split, children = forest.split.tolist(), forest.children.tolist()

    def whole_subtree(top: int, above: Block) -> Block | None:
        first = len(above.owners)
        room = max(_USUAL_BITS - first, int(first < _MOST_TABLE_BITS))
        inner: dict[int, int] = {}
        leaves, waiting = [], [(top, (1 << first) - 1, 0)]
        for entry in waiting:
            node, mask, wanted = entry
            if split[node] < 0:
                leaves.append(entry)
                continue
            bit = inner.setdefault(split[node], 1 << first + len(inner))
            if len(inner) > room:
                return None
            left, right = children[node]
            if mask & bit:  # the same split again, which can only go the same way
                waiting.append((right if wanted & bit else left, mask, wanted))
            else:
                waiting += (left, mask | bit, wanted), (right, mask | bit, wanted | bit)
        return Block(
            (*above.owners, *[owners[at] for at in inner]),
            (*above.turns, *[2 * at + 1 for at in inner]),
            (*above.bits, *inner.values()),
            leaves,
        )

    paths = [(root, Block((), (), (), [])) for root in forest.roots.tolist() if split[root] >= 0]
    while paths:
        node, path = paths.pop()
        if block := whole_subtree(node, path):
            if block.players:
                yield block
            continue
        owner = owners[split[node]]
        on_path = path.owners if owner in path.owners else (*path.owners, owner)
        bits = (*path.bits, 1 << on_path.index(owner))
        for side, child in enumerate(children[node]):
            paths.append((child, Block(on_path, (*path.turns, 2 * split[node] + 1 - side), bits, [])))
