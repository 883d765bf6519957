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

from lime_cli.models.fast.conditions import EMPTY, FULL
from lime_cli.models.fast.leaves import MOST_BITS
from lime_cli.models.fast.vectors import add_times, any_bit, load, rectified_dot, shift_in, store
from lime_cli.rows import Floats, Ints

Function = TypeVar("Function", bound=Callable[..., Any])
Bitsets = NDArray[np.uint64]
Records = NDArray[Any]

# A bitset has one bit for each row of a tile.
WORDS = 64
TILE = 64 * WORDS
# Hidden units that are computed together.
UNITS = 64


def _compiled(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(cache=True)(function))
    except RuntimeError:  # there is no folder to keep the machine code in
        return cast(Function, numba.njit(function))


@_compiled
def find_bins(values: Floats, cuts: Floats, start: float, scale: float, guesses: Ints, bins: Ints) -> None:
    """Count the cuts below each value, as `conditions.Bins` describes."""
    one, last_cell = np.uint64(1), float(len(guesses) - 2)
    for row in range(len(values)):
        value = values[row]
        place = (value - start) * scale
        cell = np.uint64(np.int64(min(place, last_cell) if place > 0 else 0))
        low = np.uint64(guesses[cell])
        low += np.uint64(cuts[low] < value)
        if cuts[low] < value:  # a crowded cell
            high = np.uint64(guesses[cell + one])
            while low < high:
                middle = (low + high) >> one
                low, high = (middle + one, high) if cuts[middle] < value else (low, middle)
        bins[row] = low if value == value else np.uint64(len(cuts))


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
    nodes: Records,
    roots: Ints,
    groups: Records,
    values: Floats,
    stack: Bitsets,
    scores: Floats,
    first_row: int,
) -> None:
    """Add the values of the leaves that the rows of a tile reach.

    The groups come in fours, so that a row's total is read and written once for four look-ups.
    """
    planes = stack[-MOST_BITS:]
    leaves = np.zeros((4, TILE), np.uint16)
    for at in range(0, len(groups), 4):
        for member in range(4):
            group = groups[at + member]
            for plane in range(group.bits):
                store(planes, plane * WORDS, load(bitsets, EMPTY * WORDS, WORDS))
            _walk(bitsets, nodes, roots[group.first_root : group.end_root], stack, planes)
            _read_numbers(planes, group.bits, leaves[member])
        a, b, c, d = groups[at], groups[at + 1], groups[at + 2], groups[at + 3]
        for score in range(a.scores):
            first, second = values[a.table + (score << a.bits) :], values[b.table + (score << b.bits) :]
            third, fourth = values[c.table + (score << c.bits) :], values[d.table + (score << d.bits) :]
            totals = scores[a.first_score + score, first_row:]
            for row in range(TILE):
                half = first[leaves[0, row]] + second[leaves[1, row]]
                totals[row] += half + (third[leaves[2, row]] + fourth[leaves[3, row]])


@_compiled
def _walk(bitsets: Bitsets, nodes: Records, roots: Ints, stack: Bitsets, planes: Bitsets) -> None:
    """Send all rows down the trees together, leaving out the branches that none takes."""
    pending = np.empty(len(stack), np.uint32)
    for root in roots:
        at, rows, depth = root, load(bitsets, FULL * WORDS, WORDS), np.uint64(0)
        while True:
            node = nodes[at]
            above = load(bitsets, node.above, WORDS) | load(bitsets, node.missing, WORDS)
            right = rows & (above | load(bitsets, node.high, WORDS) & load(bitsets, node.low, WORDS))
            rows = rows ^ right
            flips = np.int64(node.flips)
            while flips:
                plane = trailing_zeros(flips) * WORDS
                store(planes, plane, load(planes, plane, WORDS) ^ right)
                flips &= flips - 1
            if node.right and any_bit(right):
                store(stack, depth * np.uint64(WORDS), right)
                pending[depth] = node.right
                depth += np.uint64(1)
            if node.left and any_bit(rows):
                at = node.left
            elif depth:
                depth -= np.uint64(1)
                at, rows = pending[depth], load(stack, depth * np.uint64(WORDS), WORDS)
            else:
                break


@_compiled
def _read_numbers(planes: Bitsets, bits: int, numbers: Ints) -> None:
    """From a bitset for each binary digit to a number for each row."""
    for word in range(WORDS):
        number = load(numbers, 0, 64) ^ load(numbers, 0, 64)  # zeros
        for plane in range(bits):
            number = shift_in(number, planes[np.uint64(bits - 1 - plane), word])
        store(numbers, word * 64, number)


@_compiled
def add_network(numbers: Floats, codes: Ints, hidden: Floats, output: Floats, scores: Floats) -> None:
    """Add what the hidden units contribute. `hidden` has the bias, then a row for each number and level."""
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
    room: NDArray[Any] = np.zeros(size + 7, dtype=dtype)
    return room[-room.ctypes.data % 64 // 8 :][:size].reshape(shape)
