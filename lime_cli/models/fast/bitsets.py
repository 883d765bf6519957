"""From prepared rows to a bitset for each condition, one tile of rows at a time.

A query's samples are cut into blocks, and a tile is a run of blocks. The values that all queries share are
marked once, and a query's own value is marked for a whole block in one step. Only the rest cost by the row.
Indexes are unsigned where it matters, which spares Numba its test for negative ones.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from lime_cli.models.fast.conditions import FULL, SPARE, Conditions
from lime_cli.models.fast.ensembles import Ensemble
from lime_cli.models.fast.grids import COUNT, END, FIRST_PLACE, OWN, START, STRIDE, Grids, Parts
from lime_cli.models.fast.preparation import TABLES_KEPT, LevelTable, Prepared
from lime_cli.models.fast.vectors import compiled, inlined, load, store
from lime_cli.rows import Floats, Ints

Bitsets = NDArray[np.uint64]

BLOCK_WORDS = 4
BLOCK = 64 * BLOCK_WORDS
_MOST_SHARED_WORDS = 1 << 22
_LEVELS, _UNUSED = -1, -2  # in place of a feature's number among those that have bins


class Marking(NamedTuple):
    """What the codes of a list of columns mean."""

    start: Bitsets  # (slots, words of a block), flat: the bitsets before any row is marked
    marks: Ints  # lists, one after another, of the slot in which each code flips its row's bit
    channels: Ints  # for each list, its column and where it starts
    unions: Ints


class Encoded(NamedTuple):
    """Rows as `fill_tile` takes them."""

    queries: int
    blocks: int  # of each query
    codes: Ints
    layout: Ints
    places: Ints
    firsts: Ints  # (blocks + 1, columns): how many of a column's places lie before a block
    unpatched: Bitsets  # (blocks, columns, words), flat: the samples that keep the query's own value
    shared: Bitsets  # (blocks, slots, words), flat: `start` with the shared values marked. Or empty
    marking: Marking


class Encoder:
    """Turns features into the codes that an ensemble's conditions tell apart: bins and levels."""

    def __init__(self, conditions: Conditions, ensemble: Ensemble) -> None:
        self._conditions, self._is_missing = conditions, ensemble.is_missing
        self._unions = conditions.unions()
        bins = list(conditions.bins.values())
        self._numbers = {feature: number for number, feature in enumerate(conditions.bins)}
        self._bins = (
            np.concatenate([np.empty(0), *(each.cuts for each in bins)]),
            np.concatenate([np.empty(0, np.uint32), *(each.guesses for each in bins)]),
            np.cumsum([(0, 0), *((len(each.cuts), len(each.guesses)) for each in bins)], axis=0),
            np.array([(each.start, each.scale) for each in bins]).reshape(-1, 2),
        )
        self._level_marks: WeakKeyDictionary[LevelTable, tuple[Ints, Ints]] = WeakKeyDictionary()
        self._plan = lru_cache(TABLES_KEPT)(self._make_plan)

    def codes(self, prepared: Prepared) -> tuple[Grids, Marking]:
        kinds, marking = self._plan(prepared.positions, prepared.tables)
        return self._find_codes(prepared.grids, kinds), marking

    def _find_codes(self, grids: Grids, kinds: Ints) -> Grids:
        values = grids.data
        if self._is_missing is not None:
            is_number = np.repeat(kinds >= 0, grids.layout[:, END] - grids.layout[:, OWN])
            values = np.where(is_number & self._is_missing(values), np.nan, values)
        codes = np.empty(len(values), np.uint32)
        _find_bins(values, grids.layout, kinds, *self._bins, codes)
        return replace(grids, data=codes)

    def _make_plan(self, positions: tuple[int, ...], tables: tuple[LevelTable, ...]) -> tuple[Ints, Marking]:
        bins = self._conditions.bins
        start = np.zeros(self._conditions.count, dtype=np.uint64)
        start[FULL] = ~np.uint64(0)
        marks = [_without_spare(bins[at].marks.T) if at in bins else np.empty(0, int) for at in positions]
        for table in tables:
            if table not in self._level_marks:
                self._level_marks[table] = self._mark_levels(table)
            usual, flips = self._level_marks[table]
            start[usual] = start[FULL]
            marks.append(flips)
        lists = [np.empty(0, dtype=np.uint32), *(slots for lists in marks for slots in lists)]
        columns = np.repeat(np.arange(len(marks)), list(map(len, marks)))
        channels = np.column_stack([columns, np.cumsum(list(map(len, lists)))[:-1]])
        kinds = np.array([*(self._numbers.get(at, _UNUSED) for at in positions), *[_LEVELS] * len(tables)])
        flat = np.concatenate(lists).astype(np.uint32)
        return kinds, Marking(start.repeat(BLOCK_WORDS), flat, channels, self._unions)

    def _mark_levels(self, table: LevelTable) -> tuple[Ints, Ints]:
        """The slots that most levels are in, and the lists of those in which a level differs.

        However many features a one-hot input has, a row then flips a bit in just one slot or two.
        """
        bins, count = self._conditions.bins, len(table.values)
        used = {at: values for at, values in zip(table.features, table.values.T, strict=True) if at in bins}
        grids = Grids.pack((1, count), [Parts.of_grid(values[None]) for values in used.values()])
        codes = self._find_codes(grids, np.array([self._numbers[at] for at in used], np.int64)).data
        found = (bins[at].marks[own] for at, own in zip(used, codes.reshape(-1, count), strict=True))
        marks = np.hstack([np.full((count, 1), SPARE), *found])
        usual = np.sort(marks, axis=0)[count // 2]
        flips = np.hstack([np.where(marks == usual, SPARE, slots) for slots in (marks, usual)])
        return usual, _without_spare(np.sort(flips, axis=1).T)


def _without_spare(lists: Ints) -> Ints:
    needed: Ints = lists[(lists != SPARE).any(axis=1)]
    return needed


def encode(codes: Grids, marking: Marking) -> Encoded:
    queries = codes.shape[0]
    blocks = -(-codes.shape[1] // BLOCK)
    columns = len(codes.layout)
    firsts = np.zeros((blocks + 1, columns), np.uint32)
    unpatched = np.full(blocks * columns * BLOCK_WORDS, ~np.uint64(0))
    is_worth_sharing = queries > 1 and blocks * len(marking.start) <= _MOST_SHARED_WORDS
    shared = np.tile(marking.start, blocks * is_worth_sharing)
    rows = Encoded(
        queries, blocks, codes.data, codes.layout, codes.places, firsts, unpatched, shared, marking
    )
    _index_blocks(rows)
    return rows


def bit_positions(count: int) -> Ints:
    """Each row's bit in a tile. Neighbours are in different words, so that their marks need not wait."""
    blocks, rows = np.divmod(np.arange(count, dtype=np.uint32), BLOCK)
    positions: Ints = blocks * BLOCK + rows % BLOCK_WORDS * 64 + rows // BLOCK_WORDS
    return positions


@compiled
def _find_bins(
    values: Floats,
    layout: Ints,
    kinds: Ints,
    all_cuts: Floats,
    all_guesses: Ints,
    offsets: Ints,
    cells: Floats,
    codes: Ints,
) -> None:
    """Count the cuts below each value, as `conditions.Bins` describes."""
    one = np.uint64(1)
    for column, kind in enumerate(kinds):
        rows = range(np.uint64(layout[column, OWN]), np.uint64(layout[column, END]))
        if kind < 0:
            for row in rows:
                codes[row] = np.int32(values[row]) if kind == _LEVELS else 0
            continue
        cuts = all_cuts[offsets[kind, 0] : offsets[kind + 1, 0]]
        guesses = all_guesses[offsets[kind, 1] : offsets[kind + 1, 1]]
        start, scale, last_cell = cells[kind, 0], cells[kind, 1], float(len(guesses) - 2)
        for row in rows:  # apart from the look-ups, this runs on vectors
            place = (values[row] - start) * scale
            place = place if place > 0 else 0.0
            codes[row] = np.int32(place if place < last_cell else last_cell)
        for row in rows:
            value, cell = values[row], np.uint64(codes[row])
            low = np.uint64(guesses[cell])
            low += np.uint64(cuts[low] < value)
            if not cuts[low] >= value:  # a crowded cell, or a missing value
                high = np.uint64(guesses[cell + one])
                while low < high:
                    middle = (low + high) >> one
                    low, high = (middle + one, high) if cuts[middle] < value else (low, middle)
                low = low if value == value else np.uint64(len(cuts))
            codes[row] = low


@inlined
def _flip(bitsets: Bitsets, first_word: int, sample: int) -> None:
    place = np.uint64(sample & (BLOCK - 1))
    word = np.uint64(first_word) + place % np.uint64(BLOCK_WORDS)
    bitsets[word] ^= np.uint64(1) << place // np.uint64(BLOCK_WORDS)


@compiled
def _index_blocks(rows: Encoded) -> None:
    """Fill in `firsts`, `unpatched` and `shared`."""
    _, blocks, codes, layout, places, firsts, unpatched, shared, (start, marks, channels, _) = rows
    for column in range(len(layout)):
        first, count = layout[column, FIRST_PLACE], layout[column, COUNT]
        is_dense, at = layout[column, OWN] == layout[column, START], 0
        for block in range(blocks):
            at = min((block + 1) * BLOCK, count) if is_dense else at
            while at < count and places[np.uint64(first + at)] < (block + 1) * BLOCK:
                _flip(unpatched, (block * len(layout) + column) * BLOCK_WORDS, places[np.uint64(first + at)])
                at += 1
            firsts[block + 1, column] = at
    for channel in range(len(channels) if len(shared) else 0):
        column, first_mark = channels[channel, 0], channels[channel, 1]
        first, first_code = layout[column, FIRST_PLACE], layout[column, START]
        for at in range(0 if layout[column, STRIDE] else layout[column, COUNT]):
            sample = places[np.uint64(first + at)]
            slot = marks[np.uint64(first_mark + codes[np.uint64(first_code + at)])]
            _flip(shared, sample // BLOCK * len(start) + slot * BLOCK_WORDS, sample)


@inlined
def _mark_block(
    bitsets: Bitsets, words: int, first_word: int, marks: Ints, first_mark: int, codes: Ints, first_code: int
) -> None:
    for bit in range(64):
        for word in range(BLOCK_WORDS):
            slot = marks[np.uint64(first_mark + codes[np.uint64(first_code + bit * BLOCK_WORDS + word)])]
            bitsets[np.uint64(slot * words + first_word + word)] ^= np.uint64(1) << np.uint64(bit)


@inlined
def fill_tile(bitsets: Bitsets, words: int, rows: Encoded, first_block: int) -> None:
    """Set the bit of each row of a tile in the bitsets, of `words` words each, whose condition it meets."""
    queries, blocks, codes, layout, places, firsts, unpatched, shared, (start, marks, channels, unions) = rows
    for part in range(words // BLOCK_WORDS):
        query, block = divmod(min(first_block + part, queries * blocks - 1), blocks)
        word = part * BLOCK_WORDS
        source, first = (shared, block * len(start)) if len(shared) else (start, 0)
        for slot in range(len(start) // BLOCK_WORDS):
            store(bitsets, slot * words + word, load(source, first + slot * BLOCK_WORDS, BLOCK_WORDS))
        for channel in range(len(channels)):
            column, first_mark = np.uint64(channels[channel, 0]), channels[channel, 1]
            own, first_code, stride = layout[column, OWN], layout[column, START], layout[column, STRIDE]
            if own < first_code:
                target = marks[np.uint64(first_mark + codes[np.uint64(own + query)])] * words + word
                samples = load(unpatched, (block * len(layout) + np.int64(column)) * BLOCK_WORDS, BLOCK_WORDS)
                store(bitsets, target, load(bitsets, target, BLOCK_WORDS) ^ samples)
            if stride or not len(shared):
                begin = np.int64(firsts[block, column])
                end = np.int64(firsts[block + 1, column])
                first_place = layout[column, FIRST_PLACE]
                first_code = first_code + query * stride
                if end - begin == BLOCK:  # every sample, so the bits are known without their places
                    _mark_block(bitsets, words, word, marks, first_mark, codes, first_code + begin)
                    continue
                for at in range(begin, end):
                    slot = marks[np.uint64(first_mark + codes[np.uint64(first_code + at)])]
                    _flip(bitsets, slot * words + word, places[np.uint64(first_place + at)])
    for union in range(len(unions)):
        target, origin = unions[union, 0] * words, unions[union, 1] * words
        for word in range(0, words, 16):
            store(bitsets, target + word, load(bitsets, target + word, 16) | load(bitsets, origin + word, 16))
