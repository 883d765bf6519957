"""Cutting trees into blocks: subtrees so small that a few bits say all that matters about a row.

A row's state in a block has a bit for each player on the way down to it, set if the row breaks one of that
player's conditions, and then a bit for each split inside it, set if the row goes right.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lime_cli.models.exact.forest import Forest

# Larger blocks mean fewer look-ups for a query, but each bit doubles a table.
_USUAL_BITS = 8


class Block(NamedTuple):
    players: tuple[int, ...]  # whose each bit is
    # A row that takes one of these turns, numbered 2 * split + side, sets the bit beside it.
    turns: tuple[int, ...]
    bits: tuple[int, ...]
    # For each leaf: its node, the bits of its conditions, and what they are in a row that reaches it.
    leaves: list[tuple[int, int, int]]


def find_blocks(forest: Forest, owners: Sequence[int]) -> Iterator[Block]:
    """`owners` gives the player of each split."""
    split, children = forest.split.tolist(), forest.children.tolist()

    def whole_subtree(top: int, above: Block) -> Block | None:
        first = len(above.players)
        room = max(_USUAL_BITS - first, 1)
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
            (*above.players, *[owners[at] for at in inner]),
            (*above.turns, *[2 * at + 1 for at in inner]),
            (*above.bits, *inner.values()),
            leaves,
        )

    paths = [(root, Block((), (), (), [])) for root in forest.roots.tolist() if split[root] >= 0]
    while paths:
        node, path = paths.pop()
        if block := whole_subtree(node, path):
            yield block
            continue
        owner = owners[split[node]]
        players = path.players if owner in path.players else (*path.players, owner)
        bits = (*path.bits, 1 << players.index(owner))
        for side, child in enumerate(children[node]):
            paths.append((child, Block(players, (*path.turns, 2 * split[node] + 1 - side), bits, [])))
