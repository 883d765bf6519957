"""Compiled scoring of a neural network.

A sample's first layer is the query's own, corrected for the inputs that the sample changes. Each level has
its whole row of weights. The rows then pass through the other layers a few at a time, within the cache.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from lime_cli.models.fast import links
from lime_cli.models.fast.grids import COUNT, FIRST_PLACE, OWN, START, STRIDE
from lime_cli.models.fast.linear import without_cancellation
from lime_cli.models.fast.preparation import TABLES_KEPT, LevelTable, Prepared
from lime_cli.models.fast.steps import tolerance_of
from lime_cli.models.fast.vectors import (
    LANES,
    aligned,
    aligned_copy,
    compiled,
    inlined,
    load,
    rectify,
    store,
    tanh,
    total,
    zeros,
)
from lime_cli.rows import Floats, Ints

_LINKS: dict[str, links.Link] = {
    "identity": links.identity,
    "exp": links.exponential,
    "logistic": links.probabilities,
    "softmax": links.probabilities,
}
_IDENTITY, _RELU, _TANH = range(3)
_ACTIVATIONS = {"identity": _IDENTITY, "relu": _RELU, "tanh": _TANH, "logistic": _TANH}
# The units that are computed together, in the first layer and in the later ones.
_FIRST_UNITS, _UNITS = 8 * LANES, 2 * LANES
_LAST_UNITS = 16  # the same on any processor, since it decides the order of a sum
_ROWS = 16
_FEW_LEVELS = 2  # in a sample. Adding them up again is as quick as fetching their sum
_MOST_SHARED = 1 << 21


class CompiledNetwork:
    path = "a compiled network"

    def __init__(self, network: Any, outputs: Sequence[int]) -> None:
        self.tolerance = tolerance_of(network.coefs_[0].dtype)
        # Each layer's bias, then a row of weights for each of its inputs.
        layers = [
            np.vstack(layer, dtype=np.float64)
            for layer in zip(network.intercepts_, network.coefs_, strict=True)
        ]
        if len(layers) == 1:
            layers.append(np.eye(network.n_outputs_ + 1)[:, 1:])
        self._activation = _ACTIVATIONS[network.activation] if len(network.coefs_) > 1 else _IDENTITY
        if self._activation == _TANH and network.activation == "logistic":  # (1 + tanh(x / 2)) / 2
            for layer, following in pairwise(layers):
                layer /= 2
                following[1:] /= 2
                following[0] += following[1:].sum(axis=0)
        self._first, *middle, last = layers
        self._largest = np.abs(self._first[1:]).max(axis=1)
        self._widths = np.array([layer.shape[1] for layer in layers[:-1]])
        blocks = [_in_blocks(layer, _UNITS).ravel() for layer in middle]
        self._middle = aligned_copy(np.concatenate([np.empty(0), *blocks]))
        self._last, self._bias = aligned_copy(_padded(last[1:].T, _LAST_UNITS)), last[0]
        self._link, self._outputs = _LINKS[network.out_activation_], list(outputs)
        self._first_layer = lru_cache(TABLES_KEPT)(self._tabulate)

    def _tabulate(self, positions: tuple[int, ...], tables: tuple[LevelTable, ...]) -> tuple[Floats, Ints]:
        """The bias, a row for each number and a row for each level; and each column's first row."""
        bias, weights = self._first[:1], self._first[1:]
        levels = [table.times(weights) for table in tables]
        blocks = _in_blocks(np.vstack([bias, weights[list(positions)], *levels]), _FIRST_UNITS)
        rows = np.cumsum([1] * (1 + len(positions)) + list(map(len, levels)))[:-1]
        return aligned_copy(blocks).reshape(len(blocks), -1), rows

    def __call__(self, prepared: Prepared) -> Floats:
        scores = without_cancellation(self._last_layer, prepared, self._largest)
        return self._link(scores.reshape(len(scores), -1), self._outputs)

    def _last_layer(self, prepared: Prepared) -> Floats:
        grids, numbers = prepared.grids, len(prepared.positions)
        first, rows = self._first_layer(prepared.positions, prepared.tables)
        width = -(-int(self._widths.max()) // _FIRST_UNITS) * _FIRST_UNITS
        memory = aligned((2 * _ROWS + 1) * width, np.float64).reshape(-1, width)
        memory.fill(0)  # idle units meet weights of 0, which would not cancel a NaN
        size, levels = len(first) * grids.shape[1] * _FIRST_UNITS, grids.layout[numbers:]
        is_repeated = grids.shape[0] > 1 and not levels[:, STRIDE].any()
        is_worth_keeping = levels[:, COUNT].sum() > _FEW_LEVELS * grids.shape[1] and size <= _MOST_SHARED
        shared = aligned(size if is_repeated and is_worth_keeping else 0, np.float64)
        scores = np.empty((len(self._bias), *grids.shape))
        later = self._widths, self._activation, self._middle, self._last, self._bias
        _score(grids.data, grids.layout, grids.places, numbers, first, rows, *later, memory, shared, scores)
        return scores


def _padded(weights: Floats, units: int) -> Floats:
    return np.pad(weights, ((0, 0), (0, -weights.shape[1] % units)))


def _in_blocks(weights: Floats, units: int) -> Floats:
    """From (rows, units) to (blocks, rows, units of a block), padded with idle units."""
    return _padded(weights, units).reshape(len(weights), -1, units).swapaxes(0, 1)


@inlined
def _changes(layout: Ints, places: Ints, numbers: int, rows: Ints, samples: int) -> tuple[Ints, Ints]:
    """Each sample's patched numbers and then levels, and where each list starts. Dense columns come last.

    An entry says where its value is, the stride, where the own value is, and its first row of weights.
    """
    bounds = np.zeros(2 * samples + 4, np.int64)
    entries = np.empty((len(places) - samples + len(layout), 4), np.int64)
    for is_counted in range(2):
        for column in range(len(layout)):
            own, start, first = layout[column, OWN], layout[column, START], layout[column, FIRST_PLACE]
            for at in range(layout[column, COUNT] if own < start else 1):
                key = 2 * (places[first + at] if own < start else samples) + (column >= numbers)
                if is_counted:
                    entry = np.uint64(bounds[key + 1])
                    entries[entry, 0], entries[entry, 1] = start + at, layout[column, STRIDE]
                    entries[entry, 2], entries[entry, 3] = own, rows[column] * _FIRST_UNITS
                bounds[key + 2 - is_counted] += 1
        for key in range(0 if is_counted else len(bounds) - 1):
            bounds[key + 1] += bounds[key]
    return entries, bounds


@inlined
def _level(data: Floats, at: int, weights: Floats, first_row: int) -> Any:
    return load(weights, first_row + np.int64(data[np.uint64(at)]) * _FIRST_UNITS, _FIRST_UNITS)


@inlined
def _span(bounds: Ints, key: int) -> range:
    return range(np.uint64(bounds[np.uint64(key)]), np.uint64(bounds[np.uint64(key + 1)]))


@inlined
def _own_units(
    data: Floats, layout: Ints, numbers: int, rows: Ints, query: int, weights: Floats, block: int
) -> Any:
    units = load(weights, block, _FIRST_UNITS)
    for column in range(len(layout)):
        own, row = layout[column, OWN], block + rows[column] * _FIRST_UNITS
        if own < layout[column, START] and column < numbers:
            units = units + load(weights, row, _FIRST_UNITS) * data[own + query]
        elif own < layout[column, START]:
            units = units + _level(data, own + query, weights, row)
    return units


@inlined
def _changed_units(
    units: Any,
    data: Floats,
    entries: Ints,
    bounds: Ints,
    query: int,
    sample: int,
    weights: Floats,
    block: int,
) -> Any:
    for at in _span(bounds, 2 * sample):
        value = data[np.uint64(entries[at, 0] + query * entries[at, 1])]
        change = value - data[np.uint64(entries[at, 2] + query)]
        units = units + load(weights, block + entries[at, 3], _FIRST_UNITS) * change
    for at in _span(bounds, 2 * sample + 1):
        units = units - _level(data, entries[at, 2] + query, weights, block + entries[at, 3])
    for at in _span(bounds, len(bounds) - 4):
        value = data[np.uint64(entries[at, 0] + query * entries[at, 1] + sample)]
        units = units + load(weights, block + entries[at, 3], _FIRST_UNITS) * value
    return units


@inlined
def _new_levels(
    data: Floats, entries: Ints, bounds: Ints, query: int, sample: int, weights: Floats, block: int
) -> Any:
    units = zeros(weights, _FIRST_UNITS)
    for at in _span(bounds, 2 * sample + 1):
        units = units + _level(data, entries[at, 0] + query * entries[at, 1], weights, block + entries[at, 3])
    for at in _span(bounds, len(bounds) - 3):
        place = entries[at, 0] + query * entries[at, 1] + sample
        units = units + _level(data, place, weights, block + entries[at, 3])
    return units


@compiled
def _score(
    data: Floats,
    layout: Ints,
    places: Ints,
    numbers: int,
    first: Floats,
    rows: Ints,
    widths: Ints,
    activation: int,
    middle: Floats,
    last: Floats,
    bias: Floats,
    memory: Floats,
    shared: Floats,
    scores: Floats,
) -> None:
    """`memory` has two layers' units for `_ROWS` rows, then the query's own first layer.

    `shared`, unless it is empty, keeps for all queries what each sample's levels add to the first layer.
    """
    _, queries, samples = scores.shape
    entries, bounds = _changes(layout, places, numbers, rows, samples)
    width, size = memory.shape[1], first.shape[1]
    for query in range(queries):
        for block in range(len(first)):
            units = _own_units(data, layout, numbers, rows, query, first, block * size)
            store(memory, 2 * _ROWS * width + block * _FIRST_UNITS, units)
        for start in range(0, samples, _ROWS):
            count = min(_ROWS, samples - start)
            for block in range(len(first)):
                own, first_row = 2 * _ROWS * width + block * _FIRST_UNITS, block * size
                for row in range(count):
                    sample = start + row
                    kept = (block * samples + sample) * _FIRST_UNITS
                    if query and len(shared):
                        units = load(shared, kept, _FIRST_UNITS)
                    else:
                        units = _new_levels(data, entries, bounds, query, sample, first, first_row)
                        if len(shared):
                            store(shared, kept, units)
                    units = units + load(memory, own, _FIRST_UNITS)
                    units = _changed_units(units, data, entries, bounds, query, sample, first, first_row)
                    units = rectify(units) if activation == _RELU else units
                    store(memory, row * width + block * _FIRST_UNITS, units)
            source = _hidden_layers(memory, count, widths, activation, middle)
            _output(memory, source, count, last, bias, scores, query, start)


@inlined
def _hidden_layers(memory: Floats, count: int, widths: Ints, activation: int, weights: Floats) -> int:
    """Returns where the last one's units are."""
    source, at = 0, 0
    for layer in range(len(widths)):
        if activation == _TANH:
            _squash(memory, source, count, widths[layer])
        if layer + 1 < len(widths):
            at = _layer(memory, source, count, widths[layer], widths[layer + 1], weights, at, activation)
            source = _ROWS * memory.shape[1] - source
    return source


@inlined
def _squash(memory: Floats, source: int, count: int, units: int) -> None:
    unit = 0
    while unit < units:
        for row in range(count):
            at = source + row * memory.shape[1] + unit
            store(memory, at, tanh(load(memory, at, _UNITS)))
        unit += _UNITS


@inlined
def _layer(
    memory: Floats,
    source: int,
    count: int,
    inputs: int,
    units: int,
    weights: Floats,
    at: int,
    activation: int,
) -> int:
    """From one half of the memory to the other, four rows at a time. Returns where the next weights are."""
    width = memory.shape[1]
    for unit in range(0, units, _UNITS):
        for row in range(0, count, 4):
            a = b = c = d = load(weights, at, _UNITS)
            first = np.uint64(source // width + row)
            for index in range(np.uint64(inputs)):
                terms = load(weights, at + (1 + np.int64(index)) * _UNITS, _UNITS)
                a = a + terms * memory[first, index]
                b = b + terms * memory[first + np.uint64(1), index]
                c = c + terms * memory[first + np.uint64(2), index]
                d = d + terms * memory[first + np.uint64(3), index]
            if activation == _RELU:
                a, b, c, d = rectify(a), rectify(b), rectify(c), rectify(d)
            target = (_ROWS + row) * width - source + unit
            store(memory, target, a)
            store(memory, target + width, b)
            store(memory, target + 2 * width, c)
            store(memory, target + 3 * width, d)
        at += (1 + inputs) * _UNITS
    return at


@inlined
def _output(
    memory: Floats,
    source: int,
    count: int,
    weights: Floats,
    bias: Floats,
    scores: Floats,
    query: int,
    start: int,
) -> None:
    units = len(weights) // len(bias)
    for score in range(len(bias)):
        for row in range(count):
            terms, unit = zeros(memory, _LAST_UNITS), 0
            while unit < units:
                values = load(memory, source + row * memory.shape[1] + unit, _LAST_UNITS)
                terms = terms + values * load(weights, score * units + unit, _LAST_UNITS)
                unit += _LAST_UNITS
            scores[score, query, np.uint64(start + row)] = bias[score] + total(terms)
