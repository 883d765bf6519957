"""Compiled scoring of a tree ensemble: thousands of rows go down a tree together, as a bitset."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from lime_cli.models.fast import kernels, links
from lime_cli.models.fast.conditions import FULL, SPARE, Bins, Conditions
from lime_cli.models.fast.ensembles import Ensemble, Tree
from lime_cli.models.fast.leaves import MOST_BITS, Group, group_trees
from lime_cli.models.fast.preparation import Prepared, Table
from lime_cli.rows import Floats, Ints, Numbers

_NO_ORDER = np.empty(0, dtype=np.uint32)


class CompiledTrees:
    path = "level tables and compiled trees"

    def __init__(self, ensemble: Ensemble, outputs: Sequence[int]) -> None:
        self.outputs = list(outputs)
        if ensemble.link is links.identity and ensemble.trees[0].values.shape[1] > 1:
            # A forest's leaves hold every output, and only the wanted ones need adding up.
            trees = [replace(tree, values=tree.values[:, self.outputs]) for tree in ensemble.trees]
            ensemble = replace(ensemble, trees=trees, intercepts=ensemble.intercepts[self.outputs])
            self.outputs = list(range(len(outputs)))
        self.ensemble = ensemble
        self.tolerance = ensemble.tolerance
        groups = group_trees(ensemble.trees)
        self._conditions = Conditions()
        self._nodes, self._roots = _link_nodes(groups, ensemble, self._conditions)
        self._groups = _describe(groups)
        self._values = np.concatenate([group.table.ravel() for group in groups])
        self._unions = np.array(self._conditions.unions, dtype=np.int64).reshape(-1, 2)
        self._bitsets = kernels.aligned((self._conditions.count, kernels.WORDS), np.uint64)
        self._work = kernels.aligned((MOST_BITS + max(map(_depth, ensemble.trees)), kernels.WORDS), np.uint64)
        self._level_marks = lru_cache(maxsize=2 * len(self._conditions.bins))(self._mark_levels)

    def __call__(self, prepared: Prepared) -> Floats:
        count = prepared.shape[0] * prepared.shape[1]
        padded = -(-count // kernels.TILE) * kernels.TILE
        start, codes, marks, channels = self._encode(prepared, padded)
        scores = np.repeat(self.ensemble.intercepts[:, None], padded, axis=1)
        for first in range(0, padded, kernels.TILE):
            kernels.fill_bitsets(self._bitsets, start, codes, first, marks, channels, self._unions)
            kernels.add_trees(
                self._bitsets, self._nodes, self._roots, self._groups, self._values, self._work, scores, first
            )
        return self.ensemble.link(scores[:, :count], self.outputs).T

    def _encode(self, prepared: Prepared, padded: int) -> tuple[Ints, Ints, Ints, Ints]:
        """Each bitset's first content, each input's code in each row, and the slots in which a code flips."""
        count = prepared.shape[0] * prepared.shape[1]
        numbers = [
            (self._conditions.bins[at], n)
            for at, n in prepared.numbers.items()
            if at in self._conditions.bins
        ]
        codes = np.empty((len(numbers) + len(prepared.lookups), padded), dtype=np.uint32)
        codes[:, count:] = 0
        grids = (row[:count].reshape(prepared.shape) for row in codes)
        start = np.zeros(self._conditions.count, dtype=np.uint64)
        start[FULL] = ~np.uint64(0)
        marks = []
        for bins, feature in numbers:
            self._find_bins(bins, feature, next(grids))
            marks.append(bins.marks.T[: 1 + (bins.marks[:, 1] != SPARE).any()])
        for table, level_codes in prepared.lookups:
            next(grids)[:] = level_codes
            usual, flips = self._level_marks(table)
            start[usual] = start[FULL]
            marks.append(flips)
        sources = [source for source, slots in enumerate(marks) for _ in slots]
        offsets = np.cumsum([0, *(len(channel) for slots in marks for channel in slots)])[:-1]
        flat = np.concatenate([slots.ravel() for slots in marks]).astype(np.uint32)
        return start, codes, flat, np.column_stack([sources, offsets]).astype(np.int64)

    def _find_bins(self, bins: Bins, feature: Numbers, grid: Ints) -> None:
        values = self._with_missing(feature.values)
        order = (
            _NO_ORDER if feature.order is None or values.shape[1] == 1 else feature.order.astype(np.uint32)
        )
        found = grid if values.shape == grid.shape else np.empty(values.shape, dtype=np.uint32)
        kernels.find_bins(np.ascontiguousarray(values), order, bins.cuts, found)
        if found is not grid:
            grid[:] = found

    def _with_missing(self, values: Floats) -> Floats:
        is_missing = self.ensemble.is_missing
        return values if is_missing is None else np.where(is_missing(values), np.nan, values)

    def _mark_levels(self, table: Table) -> tuple[Ints, Ints]:
        """The slots that most levels are in, and (channels, levels) those in which each level differs."""
        columns = [np.full((len(table.values), 1), SPARE)]
        for feature, values in zip(table.features, table.values.T, strict=True):
            if bins := self._conditions.bins.get(feature):
                columns.append(bins.marks[np.searchsorted(bins.cuts, self._with_missing(values)) - 1])
        marks = np.hstack(columns)
        usual = np.sort(marks, axis=0)[len(marks) // 2]
        flips = np.hstack([np.where(marks == usual, SPARE, slots) for slots in (marks, usual)])
        flips = np.sort(flips, axis=1).T
        return usual, flips[(flips != SPARE).any(axis=1)]


def _depth(tree: Tree) -> int:
    depth, level = 0, np.zeros(1, dtype=np.int64)
    while len(level := level[tree.left[level] >= 0]):
        depth, level = depth + 1, np.concatenate([tree.left[level], tree.right[level]])
    return depth


def _describe(groups: Sequence[Group]) -> Ints:
    """For each group: its range of roots, its bits, where its table starts, its first score, and how many."""
    roots = np.cumsum([0, *(sum(tree.left[0] >= 0 for tree in group.trees) for group in groups)])
    tables = np.cumsum([0, *(group.table.size for group in groups)])
    return np.array(
        [
            (roots[at], roots[at + 1], g.bits, tables[at], g.first_score, len(g.table))
            for at, g in enumerate(groups)
        ],
        dtype=np.int64,
    )


def _link_nodes(groups: Sequence[Group], ensemble: Ensemble, conditions: Conditions) -> tuple[Ints, Ints]:
    """For each split: four bitsets, its children (0 for a leaf) and its flips. And the splits that are roots."""
    trees = [tree for group in groups for tree in group.trees]
    starts = np.cumsum([0, *(len(tree.left) for tree in trees)])[:-1]
    offsets = np.repeat(starts, [len(tree.left) for tree in trees])
    left, right, features, thresholds, missing_left = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("left", "right", "feature", "threshold", "missing_left")
    )
    sets = {
        start + node: members
        for start, tree in zip(starts, trees, strict=True)
        for node, members in tree.categories.items()
    }
    splits = np.flatnonzero(left >= 0)
    number = np.zeros(len(left), dtype=np.int64)
    number[splits] = np.arange(len(splits))
    nodes = np.zeros((len(splits), 7), dtype=np.int32)
    for feature, positions in pd.Series(splits).groupby(features[splits]).indices.items():
        at = splits[positions]
        if at[0] in sets:
            tests = conditions.add_categories(
                feature, [sets[node] for node in at], missing_left[at], ensemble.below_category
            )
        else:
            tests = conditions.add_thresholds(feature, thresholds[at], missing_left[at])
        nodes[positions, :4] = tests * kernels.WORDS
    nodes[:, 4], nodes[:, 5] = number[(left + offsets)[splits]], number[(right + offsets)[splits]]
    nodes[:, 6] = np.concatenate([flips for group in groups for flips in group.flips])[splits]
    return nodes, number[starts[left[starts] >= 0]]
