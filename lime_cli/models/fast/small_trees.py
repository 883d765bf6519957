"""Trees of up to 64 leaves, as boosters grow them, without a branch or a look-up for each row.

Number a tree's leaves from the left, and take the bitset of the rows whose leaf is at least i. Each split
makes one of these, by choosing between two that are known. XORs of them give the bits of the leaf numbers.
The leaves hold 48-bit whole numbers, and one shuffle finds a byte of those for a register full of rows.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from lime_cli.models.fast.bitsets import BLOCK, Bitsets, Encoded, bit_positions, fill_tile
from lime_cli.models.fast.conditions import EMPTY, Conditions
from lime_cli.models.fast.ensembles import Ensemble, Tree, concatenate, levels
from lime_cli.models.fast.vectors import (
    LANES,
    SHUFFLE,
    aligned,
    aligned_copy,
    any_bit,
    compiled,
    inlined,
    load,
    look_up,
    store,
    zeros,
)
from lime_cli.rows import Floats, Ints

_WORDS = 32
_TILE = 64 * _WORDS
_BITS = 6
_LEAVES = 1 << _BITS
_BYTES = 6
# The bitsets of one tree: one for each leaf, an empty one, and one for each bit of the leaf number.
_NO_ROWS, _PLANES = _LEAVES, _LEAVES + 1
_TREES_AT_ONCE = 16
_TREES_IN_A_SUM = 256  # their bytes add up to less than 2^16
_ROWS_AT_ONCE = 256 if SHUFFLE == 64 else 128
_PAIRS_AT_ONCE = _ROWS_AT_ONCE // 2


class _Trees(NamedTuple):
    # For each split, where five bitsets start: its condition, its missing values, the rows from its first
    # leaf on, the rows beyond its last leaf, and the result.
    steps: Ints
    missing: Ints  # all the bitsets of missing values
    ends: Ints  # of each tree's steps
    sizes: Ints  # each tree's number of leaves
    is_symmetric: bool


def are_small(ensemble: Ensemble) -> bool:
    return bool(SHUFFLE) and all(len(tree.left) < 2 * _LEAVES for tree in ensemble.trees)


class SmallTrees:
    def __init__(self, ensemble: Ensemble) -> None:
        # A tree for each score. Sorted by size, their loops are easy for the processor to predict.
        members = [
            (tree.first_score + at, tree, values)
            for tree in ensemble.trees
            for at, values in enumerate(tree.values.T)
        ]
        members.sort(key=lambda member: (member[0], len(member[2])))
        scores, trees, values = zip(*members, strict=True)
        nodes, roots = concatenate(trees)
        owners = np.repeat(np.arange(len(trees)), list(map(len, values)))
        by_depth = levels(nodes, roots)
        first, count = _leaf_ranges(nodes, by_depth)
        splits = np.concatenate([roots[:0], *by_depth])

        self.conditions = Conditions(two_digits=False)
        is_symmetric = all(tree.is_symmetric for tree in trees)
        if is_symmetric:  # each level's split is a bit of the leaf number as it stands
            splits = splits[first[splits] == 0]
        slots = self.conditions.add_splits(nodes, splits, ensemble.below_category)[:, [0, 3]]
        if is_symmetric:
            steps = np.tile([EMPTY, EMPTY, 0, _NO_ROWS, 0], (len(trees), _BITS, 1))
            steps[..., 4] = _PLANES + np.arange(_BITS)
            steps[owners[splits], np.log2(count[splits]).astype(int) - 1, :2] = slots
            ends = _BITS * np.arange(len(trees) + 1)
        else:
            end = first[splits] + count[splits]
            end[end == count[roots][owners[splits]]] = _NO_ROWS
            steps = np.column_stack([slots, first[splits], end, first[nodes.right[splits]]])
            steps = steps[np.argsort(owners[splits], kind="stable")]
            ends = np.cumsum([0, *(count[roots] - 1)])
        steps = (steps.reshape(-1, 5) * _WORDS).astype(np.uint32)
        self._trees = _Trees(steps, np.unique(steps[:, 1]), ends, count[roots], is_symmetric)

        reached = np.concatenate(
            [roots, *(side[at] for at in by_depth for side in (nodes.left, nodes.right))]
        )
        leaves = reached[nodes.left[reached] < 0]
        table = np.full((len(trees), _LEAVES), np.nan)
        table[owners[leaves], first[leaves]] = np.concatenate(values)[leaves]
        self._tabulate(table, np.array(scores), ensemble.intercepts)

    def _tabulate(self, table: Floats, scores: Ints, intercepts: Floats) -> None:
        """Each leaf as its tree's lowest value and a whole number of its score's units."""
        lowest = np.nanmin(table, axis=1)
        table = np.nan_to_num(table - lowest[:, None])
        widest = np.zeros(len(intercepts))
        np.maximum.at(widest, scores, table.max(axis=1))
        self._units = np.ldexp(1.0, np.frexp(widest)[1] - 8 * _BYTES)
        self._intercepts = intercepts + np.bincount(scores, lowest, len(intercepts))
        whole = np.rint(table / self._units[scores, None]).clip(max=256**_BYTES - 1).astype("<u8")
        runs = whole.view(np.uint8).reshape(len(table), _LEAVES, 8)[..., :_BYTES].swapaxes(1, 2)
        runs = runs.reshape(len(table), _BYTES, -1, SHUFFLE)
        self._tables = aligned_copy(np.diff(runs, axis=2, prepend=np.uint8(0)))
        bounds = np.searchsorted(scores, np.arange(len(intercepts) + 1))
        # Runs of trees whose bytes are added up together: their score, the first tree and the end.
        self._groups = np.array(
            [
                (score, first, min(first + _TREES_IN_A_SUM, bounds[score + 1]))
                for score in range(len(intercepts))
                for first in range(bounds[score], bounds[score + 1], _TREES_IN_A_SUM)
            ]
        )

    def __call__(self, rows: Encoded) -> Floats:
        """The scores of all rows of all blocks, and perhaps some more."""
        count = rows.queries * rows.blocks * BLOCK
        scores = np.repeat(self._intercepts[:, None], count + -count % _TILE, axis=1)
        bitsets = aligned(self.conditions.count * _WORDS, np.uint64)
        leaves = aligned((_PLANES + _BITS) * _WORDS, np.uint64)
        leaves[:_WORDS], leaves[_WORDS:] = ~np.uint64(0), 0
        numbers = aligned(_TREES_AT_ONCE * _TILE, np.uint8)
        sums = aligned(_BYTES * _TILE, np.uint16)
        words: Bitsets = numbers.view(np.uint64)
        memory = bitsets, leaves, words, numbers, sums, np.empty(_TILE)
        _add_trees(rows, self._trees, self._tables, self._groups, self._units, _POSITIONS, *memory, scores)
        return scores


def _leaf_ranges(nodes: Tree, by_depth: list[Ints]) -> tuple[Ints, Ints]:
    """For each node, the number of its leftmost leaf and how many leaves it has."""
    first, count = np.zeros(len(nodes.left), int), np.ones(len(nodes.left), int)
    for level in by_depth[::-1]:
        count[level] = count[nodes.left[level]] + count[nodes.right[level]]
    for level in by_depth:
        first[nodes.left[level]] = first[level]
        first[nodes.right[level]] = first[level] + count[nodes.left[level]]
    return first, count


def _positions() -> Ints:
    """Where each row's total ends up: `_write_numbers` and `_add_bytes` both reorder the rows."""
    byte, bit = np.divmod(bit_positions(_TILE), 8)
    pair, is_odd = np.divmod(bit * (_TILE // 8) + byte, 2)
    positions: Ints = is_odd * (_TILE // 2) + pair
    return positions


_POSITIONS = _positions()


@compiled
def _add_trees(
    rows: Encoded,
    trees: _Trees,
    tables: Ints,
    groups: Ints,
    units: Floats,
    positions: Ints,
    bitsets: Bitsets,
    leaves: Bitsets,
    number_words: Bitsets,
    numbers: Ints,
    sums: Ints,
    totals: Floats,
    scores: Floats,
) -> None:
    steps, missing, ends, sizes, is_symmetric = trees
    for first_row in range(0, scores.shape[1], _TILE):
        fill_tile(bitsets, _WORDS, rows, first_row // BLOCK)
        has_missing = _any_row(bitsets, missing)
        for group in range(len(groups)):
            score, last = groups[group, 0], groups[group, 2]
            for at in range(len(sums)):
                sums[at] = 0
            for first in range(groups[group, 1], last, _TREES_AT_ONCE):
                end, most = min(first + _TREES_AT_ONCE, last), 0
                for tree in range(first, end):
                    _split(bitsets, steps, ends[tree], ends[tree + 1], has_missing, leaves)
                    if not is_symmetric:
                        _find_bits(leaves, sizes[tree])
                    _write_numbers(leaves, number_words, (tree - first) * 8 * _WORDS)
                    most = max(most, sizes[tree])
                _add_bytes(tables, first, end, most, numbers, sums)
            _join_bytes(sums, units[score], totals)
            for row in range(_TILE):
                scores[np.uint64(score), np.uint64(first_row + row)] += totals[positions[row]]


@inlined
def _any_row(bitsets: Bitsets, slots: Ints) -> bool:
    rows = zeros(bitsets, _WORDS)
    for slot in slots:
        rows = rows | load(bitsets, slot, _WORDS)
    return bool(any_bit(rows))


@inlined
def _split(bitsets: Bitsets, steps: Ints, first: int, end: int, has_missing: bool, leaves: Bitsets) -> None:
    for at in range(np.uint64(first), np.uint64(end)):
        right = load(bitsets, steps[at, 0], _WORDS)
        if has_missing:
            right = right | load(bitsets, steps[at, 1], _WORDS)
        from_here = load(leaves, steps[at, 2], _WORDS)
        beyond = load(leaves, steps[at, 3], _WORDS)
        store(leaves, steps[at, 4], right & from_here | beyond)


@inlined
def _find_bits(leaves: Bitsets, size: int) -> None:
    """Counting up to a row's leaf, bit b changes at each multiple of 2^b."""
    plane = zeros(leaves, _WORDS)
    for bit in range(_BITS - 1, -1, -1):
        leaf = 1 << bit
        while leaf < size:
            plane = plane ^ load(leaves, leaf * _WORDS, _WORDS)
            leaf += 2 << bit
        store(leaves, (_PLANES + bit) * _WORDS, plane)


@inlined
def _exchange(low: Any, high: Any, shift: int, mask: int) -> tuple[Any, Any]:
    return low ^ (low ^ high << shift) & ~mask, high ^ (high ^ low >> shift) & mask


@inlined
def _write_numbers(leaves: Bitsets, numbers: Bitsets, first: int) -> None:
    """From a bitset for each bit to a byte for each row, by transposing squares of 8 by 8 bits."""
    for word in range(0, _WORDS, LANES):
        at, none = _PLANES * _WORDS + word, zeros(leaves, LANES)
        a, b = _exchange(load(leaves, at, LANES), load(leaves, at + _WORDS, LANES), 1, 0x5555555555555555)
        at += 2 * _WORDS
        c, d = _exchange(load(leaves, at, LANES), load(leaves, at + _WORDS, LANES), 1, 0x5555555555555555)
        at += 2 * _WORDS
        e, f = _exchange(load(leaves, at, LANES), load(leaves, at + _WORDS, LANES), 1, 0x5555555555555555)
        a, c = _exchange(a, c, 2, 0x3333333333333333)
        b, d = _exchange(b, d, 2, 0x3333333333333333)
        e, g = _exchange(e, none, 2, 0x3333333333333333)
        f, h = _exchange(f, none, 2, 0x3333333333333333)
        _store_nibbles(numbers, first + word, a, e)
        _store_nibbles(numbers, first + word + _WORDS, b, f)
        _store_nibbles(numbers, first + word + 2 * _WORDS, c, g)
        _store_nibbles(numbers, first + word + 3 * _WORDS, d, h)


@inlined
def _store_nibbles(numbers: Bitsets, at: int, low: Any, high: Any) -> None:
    first, second = _exchange(low, high, 4, 0x0F0F0F0F0F0F0F0F)
    store(numbers, at, first)
    store(numbers, at + 4 * _WORDS, second)


@inlined
def _add_bytes(tables: Ints, first: int, end: int, size: int, numbers: Ints, sums: Ints) -> None:
    """Two rows share a 16-bit number. The sum of such pairs, and of the odd rows alone, gives both."""
    for row in range(0, _TILE, _ROWS_AT_ONCE):
        for byte in range(_BYTES):
            at = byte * _TILE + row // 2
            both = load(sums, at, _PAIRS_AT_ONCE)
            odd = load(sums, at + _TILE // 2, _PAIRS_AT_ONCE)
            for tree in range(first, end):
                wanted = load(numbers, (tree - first) * _TILE + row, _ROWS_AT_ONCE)
                table = (tree * _BYTES + byte) * _LEAVES
                if SHUFFLE == 64 or size > 48:
                    pairs = look_up(tables, table, wanted, 64)
                elif size > 32:
                    pairs = look_up(tables, table, wanted, 48)
                elif size > 16:
                    pairs = look_up(tables, table, wanted, 32)
                else:
                    pairs = look_up(tables, table, wanted, 16)
                both, odd = both + pairs, odd + (pairs >> 8)
            store(sums, at, both)
            store(sums, at + _TILE // 2, odd)


@inlined
def _join_bytes(sums: Ints, unit: float, totals: Floats) -> None:
    for pair in range(_TILE // 2):
        even_total = odd_total = 0.0
        for byte in range(_BYTES - 1, -1, -1):
            odd = np.int32(sums[byte * _TILE + _TILE // 2 + pair])
            even = np.int32((sums[byte * _TILE + pair] - (odd << 8)) & 0xFFFF)
            even_total, odd_total = even_total * 256 + even, odd_total * 256 + odd
        totals[pair], totals[_TILE // 2 + pair] = even_total * unit, odd_total * unit
