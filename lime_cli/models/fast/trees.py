"""Compiled scoring of a tree ensemble: thousands of rows go down a tree together, as a bitset."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from lime_cli.models.fast import kernels, links
from lime_cli.models.fast.conditions import FULL, SPARE, Bins
from lime_cli.models.fast.ensembles import Ensemble
from lime_cli.models.fast.layout import Layout
from lime_cli.models.fast.leaves import MOST_BITS
from lime_cli.models.fast.preparation import Prepared, Table
from lime_cli.rows import Floats, Ints

# With this many nodes, sorting the rows takes less time than it saves.
_NODES_WORTH_SORTING = 100_000


@dataclass(frozen=True, eq=False)
class _Encoded:
    """Rows as `kernels.fill_bitsets` takes them."""

    start: kernels.Bitsets  # for each slot, the word that its bitset is filled with at first
    codes: Ints  # (inputs, rows padded to whole tiles): a bin or a level
    marks: Ints  # lists, one after another, of the slot in which each code flips its row's bit
    channels: Ints  # for each list, its input and where it starts


class CompiledTrees:
    path = "level tables and compiled trees"

    def __init__(self, ensemble: Ensemble, outputs: Sequence[int]) -> None:
        self.tolerance = ensemble.tolerance
        self._ensemble, self._outputs = _keep_outputs(ensemble, list(outputs))
        large = sum(len(tree.left) for tree in ensemble.trees) >= _NODES_WORTH_SORTING
        self._layout = Layout(_with_guide(self._ensemble) if large else self._ensemble)
        groups = self._layout.groups
        guides = groups["first_score"] == len(self._ensemble.intercepts)
        self._groups, self._guide = groups[~guides], groups[guides]
        self._guide["first_score"] = 0
        self._level_marks: WeakKeyDictionary[Table, tuple[Ints, Ints]] = WeakKeyDictionary()

    def __call__(self, prepared: Prepared) -> Floats:
        rows = self._encode(prepared)
        scores = self._sum_sorted(rows) if len(self._guide) else self._sum(rows, self._groups)
        scores = scores[:, : prepared.count] + self._ensemble.intercepts[:, None]
        return self._ensemble.link(scores, self._outputs).T

    def _sum(self, rows: _Encoded, groups: kernels.Records) -> Floats:
        layout = self._layout
        bitsets = kernels.aligned((layout.conditions.count, kernels.WORDS), np.uint64)
        stack = kernels.aligned((layout.depth + MOST_BITS, kernels.WORDS), np.uint64)
        scores = np.zeros((len(self._ensemble.intercepts), rows.codes.shape[1]))
        for first in range(0, scores.shape[1], kernels.TILE):
            kernels.fill_bitsets(
                bitsets, rows.start, rows.codes, first, rows.marks, rows.channels, layout.unions
            )
            kernels.add_trees(
                bitsets, layout.nodes, layout.roots, groups, layout.values, stack, scores, first
            )
        return scores

    def _sum_sorted(self, rows: _Encoded) -> Floats:
        """Rows that are neighbours in one tree are alike, so a tile of them leaves out more of every tree."""
        order = np.argsort(self._sum(rows, self._guide)[0].astype(np.uint16), kind="stable")
        for codes in rows.codes:
            codes[:] = codes.take(order)
        scores = self._sum(rows, self._groups)
        scores[:, order] = scores.copy()
        return scores

    def _encode(self, prepared: Prepared) -> _Encoded:
        bins = self._layout.conditions.bins
        features = [feature for feature in prepared.numbers if feature in bins]
        padded = prepared.count + -prepared.count % kernels.TILE
        codes = np.empty((len(features) + len(prepared.lookups), padded), dtype=np.uint32)
        codes[:, prepared.count :] = 0
        grids = (row[: prepared.count].reshape(prepared.shape) for row in codes)
        start = np.zeros(self._layout.conditions.count, dtype=np.uint64)
        start[FULL] = ~np.uint64(0)
        marks = []
        for feature in features:
            next(grids)[:] = self._find_bins(bins[feature], prepared.numbers[feature]())
            marks.append(_without_spare(bins[feature].marks.T))
        for table, levels in prepared.lookups:
            next(grids)[:] = levels
            if table not in self._level_marks:
                self._level_marks[table] = self._mark_levels(table)
            usual, flips = self._level_marks[table]
            start[usual] = start[FULL]
            marks.append(flips)
        lists = [np.empty(0, dtype=np.uint32), *(slots for lists in marks for slots in lists)]
        inputs = np.repeat(np.arange(len(marks)), list(map(len, marks)))
        channels = np.column_stack([inputs, np.cumsum(list(map(len, lists)))[:-1]])
        return _Encoded(start, codes, np.concatenate(lists).astype(np.uint32), channels)

    def _find_bins(self, bins: Bins, values: Floats) -> Ints:
        if self._ensemble.is_missing is not None:
            values = np.where(self._ensemble.is_missing(values), np.nan, values)
        found = np.empty(values.size, dtype=np.uint32)
        kernels.find_bins(
            np.require(values.ravel(), requirements="W"),
            bins.cuts,
            bins.start,
            bins.scale,
            bins.guesses,
            found,
        )
        return found.reshape(values.shape)

    def _mark_levels(self, table: Table) -> tuple[Ints, Ints]:
        """The slots that most levels are in, and the lists of those in which a level differs.

        However many features a one-hot input has, a row then flips a bit in just one slot or two.
        """
        columns = [np.full((len(table.values), 1), SPARE)]
        for feature, values in zip(table.features, table.values.T, strict=True):
            if bins := self._layout.conditions.bins.get(feature):
                columns.append(bins.marks[self._find_bins(bins, values)])
        marks = np.hstack(columns)
        usual = np.sort(marks, axis=0)[len(marks) // 2]
        flips = np.hstack([np.where(marks == usual, SPARE, slots) for slots in (marks, usual)])
        return usual, _without_spare(np.sort(flips, axis=1).T)


def _without_spare(lists: Ints) -> Ints:
    needed: Ints = lists[(lists != SPARE).any(axis=1)]
    return needed


def _keep_outputs(ensemble: Ensemble, outputs: list[int]) -> tuple[Ensemble, list[int]]:
    """A forest's leaves hold every output, and only the wanted ones need adding up."""
    if ensemble.link is not links.identity or ensemble.trees[0].values.shape[1] == 1:
        return ensemble, outputs
    trees = [replace(tree, values=tree.values[:, outputs]) for tree in ensemble.trees]
    return replace(ensemble, trees=trees, intercepts=ensemble.intercepts[outputs]), list(range(len(outputs)))


def _with_guide(ensemble: Ensemble) -> Ensemble:
    """Add a copy of the first tree, with a score of its own that tells how far along it a row's leaf lies."""
    tree = ensemble.trees[0]
    places = np.linspace(0, 1023, len(tree.left)).round()[:, None]
    guide = replace(tree, values=places, first_score=len(ensemble.intercepts))
    return replace(ensemble, trees=[*ensemble.trees, guide])
