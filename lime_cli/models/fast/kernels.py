"""The compiled loops. Importing this module imports Numba.

Indexes are unsigned where it matters, which spares Numba its test for negative ones.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from lime_cli.models.fast.vectors import add_times, any_bit, load, rectified_dot, shift_in, store
from lime_cli.rows import Floats, Ints

Function = TypeVar("Function", bound=Callable[..., Any])
Bitsets = NDArray[np.uint64]

# A bitset has one bit for each row of a tile.
WORDS = 64
TILE = 64 * WORDS
# Hidden units that are computed together.
UNITS = 64


def _compiled(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, nogil=True)(function))
    except RuntimeError:  # there is no folder to keep the machine code in
        return cast(Function, numba.njit(nogil=True)(function))


@_compiled
def find_bins(values: Floats, order: Ints, cuts: Floats, bins: Ints) -> None:
    """Count the cuts below each value; NaN gets one more than any number. The cuts lie between -inf and inf.

    Any `order` gives the right answer, and one that sorts the values gives it soonest. It may be empty.
    """
    one, missing = np.uint64(1), np.uint64(len(cuts) - 1)
    for query in range(len(values)):
        row, found = values[query], bins[query]
        at = np.uint64(0)
        for sample in order:
            value = row[sample]
            if value != value:
                found[sample] = missing
                continue
            while cuts[at + one] < value:
                at += one
            while cuts[at] >= value:
                at -= one
            found[sample] = at
        if len(order) == 0:
            for sample in range(len(row)):
                found[sample] = 0
            size = missing
            while size > one:
                half = size >> one
                for sample in range(len(row)):
                    at = np.uint64(found[sample])
                    found[sample] = at + half * np.uint64(cuts[at + half] < row[sample])
                size -= half
            for sample in range(len(row)):
                if row[sample] != row[sample]:
                    found[sample] = missing


@_compiled
def fill_bitsets(
    bitsets: Bitsets, start: Bitsets, codes: Ints, first_row: int, marks: Ints, channels: Ints, unions: Ints
) -> None:
    """Set the bit of each row of a tile in the bitsets whose condition it meets."""
    for slot in range(len(start)):
        for word in range(WORDS):
            bitsets[slot, word] = start[slot]
    for channel in range(len(channels)):
        row, slots = codes[channels[channel, 0], first_row:], marks[channels[channel, 1] :]
        for bit in range(64):  # neighbouring steps touch different words, so they need not wait
            for word in range(WORDS):
                bitsets[slots[row[word * 64 + bit]], word] ^= np.uint64(1) << np.uint64(bit)
    for union in range(len(unions)):
        target, source = unions[union, 0] * WORDS, unions[union, 1] * WORDS
        store(bitsets, target, load(bitsets, target, WORDS) | load(bitsets, source, WORDS))


@_compiled
def add_trees(
    bitsets: Bitsets,
    nodes: Ints,
    roots: Ints,
    groups: Ints,
    values: Floats,
    work: Bitsets,
    scores: Floats,
    first_row: int,
) -> None:
    """Send the rows of a tile down every tree together, and add the values of the leaves they reach."""
    pending = np.empty(len(work), np.int32)
    index = np.zeros(128, np.uint16)
    for group in range(len(groups)):
        first_root, last_root, bits, first_value, first_score, width = groups[group]
        empty, full = load(bitsets, 0, WORDS), load(bitsets, WORDS, WORDS)
        for plane in range(bits):
            store(work, plane * WORDS, empty)
        for root in range(first_root, last_root):
            node, here, depth = np.uint32(roots[root]), full, 16
            while True:
                test = load(bitsets, nodes[node, 1], WORDS) & load(bitsets, nodes[node, 2], WORDS)
                test = test | load(bitsets, nodes[node, 0], WORDS) | load(bitsets, nodes[node, 3], WORDS)
                right = here & test
                here = here ^ right
                flips = nodes[node, 6]
                while flips:
                    at = trailing_zeros(flips) * WORDS
                    store(work, at, load(work, at, WORDS) ^ right)
                    flips &= flips - 1
                if nodes[node, 5] and any_bit(right):
                    store(work, depth * WORDS, right)
                    pending[depth] = nodes[node, 5]
                    depth += 1
                if nodes[node, 4] and any_bit(here):
                    node = np.uint32(nodes[node, 4])
                elif depth > 16:
                    depth -= 1
                    node, here = np.uint32(pending[depth]), load(work, depth * WORDS, WORDS)
                else:
                    break
        for word in range(WORDS):
            leaf = load(index, 64, 64)
            for plane in range(bits - 1, -1, -1):
                leaf = shift_in(leaf, work[np.uint64(plane), word])
            store(index, 0, leaf)
            for score in range(width):
                table = np.uint64(first_value + (score << bits))
                row, start = np.uint64(first_score + score), np.uint64(first_row + word * 64)
                for bit in range(64):
                    scores[row, start + np.uint64(bit)] += values[table + index[bit]]


@_compiled
def add_network(numbers: Floats, codes: Ints, hidden: Floats, output: Floats, scores: Floats) -> None:
    """Add what the hidden units contribute. `hidden` holds the bias, the numbers' weights, then the levels'."""
    for block in range(len(hidden)):
        terms, weights = hidden[block], output[block]
        for row in range(scores.shape[1]):
            units = load(terms, 0, UNITS)
            for feature in range(len(numbers)):
                units = add_times(units, load(terms, (1 + feature) * UNITS, UNITS), numbers[feature, row])
            for source in range(len(codes)):
                units = units + load(terms, codes[source, row] * UNITS, UNITS)
            for score in range(len(scores)):
                scores[score, row] += rectified_dot(units, load(weights, score * UNITS, UNITS))


def aligned(shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    """Zeros of eight bytes each that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    room = np.zeros(size + 7, dtype=dtype)
    return room[-room.ctypes.data % 64 // 8 :][:size].reshape(shape)
