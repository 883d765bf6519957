"""Trees of any size: thousands of rows go down a tree together, and skip the branches that none takes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import ArrayLike, NDArray

from lime_cli.models.fast.bitsets import BLOCK, Bitsets, Encoded, bit_positions, fill_tile
from lime_cli.models.fast.conditions import FULL, Conditions
from lime_cli.models.fast.ensembles import Ensemble, concatenate, levels
from lime_cli.models.fast.leaves import MOST_BITS, Group, group_trees
from lime_cli.models.fast.vectors import aligned, any_bit, compiled, inlined, load, shift_in, store, zeros
from lime_cli.rows import Floats, Ints

Records = NDArray[Any]

_WORDS = 64
_TILE = 64 * _WORDS
_POSITIONS = bit_positions(_TILE)
# A split: where its four bitsets start, its children (0 for a leaf), and the bits that a right turn flips.
_NODE_FIELDS = ("above", "high", "low", "missing", "left", "right", "flips")
_GROUP_FIELDS = ("first_root", "end_root", "table", "bits", "first_score", "scores")
# With this many nodes, sorting the rows takes less time than it saves.
_NODES_WORTH_SORTING = 100_000


class LargeTrees:
    def __init__(self, ensemble: Ensemble) -> None:
        self._intercepts = ensemble.intercepts
        self.is_worth_sorting = sum(len(tree.left) for tree in ensemble.trees) >= _NODES_WORTH_SORTING
        # A copy of the first tree, with a score of its own that tells how far along it a row's leaf lies.
        places = np.linspace(0, 1023, len(ensemble.trees[0].left)).round()[:, None]
        guide = replace(ensemble.trees[0], values=places, first_score=len(ensemble.intercepts))
        groups = group_trees([*ensemble.trees, guide])
        self._groups, self._guide = np.split(_describe(groups), [-4])
        self._guide["first_score"] = 0
        self._values = np.concatenate([group.table.ravel() for group in groups])

        tree, roots = concatenate([tree for group in groups for tree in group.trees])
        splits = np.flatnonzero(tree.left >= 0)
        number = np.zeros(len(tree.left), dtype=np.uint32)  # only splits become nodes
        number[splits] = np.arange(len(splits))
        self.conditions = Conditions(two_digits=True)
        starts = self.conditions.add_splits(tree, splits, ensemble.below_category).T * _WORDS
        flips = np.concatenate([flips for group in groups for flips in group.flips])
        fields = [*starts, number[tree.left[splits]], number[tree.right[splits]], flips[splits]]
        self._nodes = _records(fields, _NODE_FIELDS, np.uint32)
        self._roots = number[roots[tree.left[roots] >= 0]]
        self._depth = len(levels(tree, roots))

    def __call__(self, rows: Encoded) -> Floats:
        """The scores of all rows of all blocks, and perhaps some more."""
        return self._sum(rows, self._groups, len(self._intercepts)) + self._intercepts[:, None]

    def neighbours(self, rows: Encoded) -> Ints:
        """A key that is close for rows that are alike. A tile of such rows leaves out more of every tree."""
        return self._sum(rows, self._guide, 1).astype(np.uint16)

    def _sum(self, rows: Encoded, groups: Records, count: int) -> Floats:
        bitsets = aligned(self.conditions.count * _WORDS, np.uint64)
        stack = aligned((self._depth + MOST_BITS) * _WORDS, np.uint64)
        scores = np.empty((count, -(-rows.queries * rows.blocks * BLOCK // _TILE) * _TILE))
        memory = bitsets, stack, np.zeros(self._depth + 1, np.uint32), np.zeros((4, _TILE), np.uint16)
        totals = np.empty((count, _TILE))
        _add_trees(rows, self._nodes, self._roots, groups, self._values, _POSITIONS, *memory, totals, scores)
        return scores


def _records(fields: Sequence[ArrayLike], names: Sequence[str], dtype: type) -> Records:
    table: Records = np.column_stack(fields).astype(dtype, order="C")
    return table.view([(name, dtype) for name in names]).ravel()


def _describe(groups: Sequence[Group]) -> Records:
    described, root, table = [], 0, 0
    for group in groups:
        end_root = root + sum(tree.left[0] >= 0 for tree in group.trees)  # a lone leaf needs no walk
        described.append((root, end_root, table, group.bits, group.first_score, len(group.table)))
        root, table = end_root, table + group.table.size
    return _records(list(np.transpose(described)), _GROUP_FIELDS, np.int64)


@compiled
def _add_trees(
    rows: Encoded,
    nodes: Records,
    roots: Ints,
    groups: Records,
    values: Floats,
    positions: Ints,
    bitsets: Bitsets,
    stack: Bitsets,
    pending: Ints,
    leaves: Ints,
    totals: Floats,
    scores: Floats,
) -> None:
    """The groups come in fours, so that a row's total is read and written once for four look-ups."""
    planes = stack[-MOST_BITS * _WORDS :]
    for first_row in range(0, scores.shape[1], _TILE):
        fill_tile(bitsets, _WORDS, rows, first_row // BLOCK)
        totals[:] = 0
        for at in range(0, len(groups), 4):
            for member in range(4):
                group = groups[at + member]
                for plane in range(group.bits):
                    store(planes, plane * _WORDS, zeros(planes, _WORDS))
                _walk(bitsets, nodes, roots[group.first_root : group.end_root], stack, pending, planes)
                _read_numbers(planes, group.bits, leaves[member])
            a, b, c, d = groups[at], groups[at + 1], groups[at + 2], groups[at + 3]
            for score in range(a.scores):
                first = values[a.table + (score << a.bits) :]
                second = values[b.table + (score << b.bits) :]
                third = values[c.table + (score << c.bits) :]
                fourth = values[d.table + (score << d.bits) :]
                sums = totals[a.first_score + score]
                for row in range(_TILE):
                    half = first[leaves[0, row]] + second[leaves[1, row]]
                    sums[row] += half + (third[leaves[2, row]] + fourth[leaves[3, row]])
        for score in range(len(scores)):
            for row in range(_TILE):
                scores[score, first_row + row] = totals[score, positions[row]]


@inlined
def _walk(
    bitsets: Bitsets, nodes: Records, roots: Ints, stack: Bitsets, pending: Ints, planes: Bitsets
) -> None:
    for root in roots:
        at, rows, depth = root, load(bitsets, FULL * _WORDS, _WORDS), np.uint64(0)
        while True:
            node = nodes[at]
            above = load(bitsets, node.above, _WORDS) | load(bitsets, node.missing, _WORDS)
            right = rows & (above | load(bitsets, node.high, _WORDS) & load(bitsets, node.low, _WORDS))
            rows = rows ^ right
            flips = np.int64(node.flips)
            while flips:
                plane = trailing_zeros(flips) * _WORDS
                store(planes, plane, load(planes, plane, _WORDS) ^ right)
                flips &= flips - 1
            if node.right and any_bit(right):
                store(stack, depth * np.uint64(_WORDS), right)
                pending[depth] = node.right
                depth += np.uint64(1)
            if node.left and any_bit(rows):
                at = node.left
            elif depth:
                depth -= np.uint64(1)
                at, rows = pending[depth], load(stack, depth * np.uint64(_WORDS), _WORDS)
            else:
                break


@inlined
def _read_numbers(planes: Bitsets, bits: int, numbers: Ints) -> None:
    """From a bitset for each binary digit to a number for each row."""
    for word in range(_WORDS):
        number = zeros(numbers, 64)
        for plane in range(bits):
            number = shift_in(number, planes[np.uint64((bits - 1 - plane) * _WORDS + word)])
        store(numbers, word * 64, number)
