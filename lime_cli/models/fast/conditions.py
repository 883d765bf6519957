"""The splits of an ensemble as a few bitsets over the rows.

A feature's thresholds cut its values into bins. A bin's number is written with two digits, and there is a
bitset, in a numbered slot, for "the high digit is at least h" and for "the low digit is at least l". The
rows that go right at any split are then `a | (b & c) | missing` for four slots, and a thousand thresholds
need only 64 bitsets, which stay in the cache. With one digit, `b` and `c` are empty.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from lime_cli.models.fast.ensembles import Tree
from lime_cli.models.fast.steps import Unsupported
from lime_cli.rows import Bools, Floats, Ints

# Slots with no row, with every row, and for marks that nobody reads.
EMPTY, FULL, SPARE = 0, 1, 2
_MOST_CUTS_WITH_ONE_DIGIT = 48
_CELLS_FOR_EACH_CUT = 8
_MOST_MEMBERS_ON_AVERAGE = 4000  # with larger sets, joining them takes as long as the library would


class Bins:
    """A value's bin is the number of cuts below it. Missing values have a bin of their own, the last."""

    def __init__(self, cuts: Floats, marks: Ints) -> None:
        self.cuts = np.append(cuts, np.inf)
        self.marks = marks  # (bins, 2): the slots in which a row sets its bit
        # Equal cells, most with no more than one cut, and the number of cuts before each.
        cells = _CELLS_FOR_EACH_CUT * len(self.cuts)
        usable = cuts[np.abs(cuts) < 1e38]
        self.start, end = map(float, usable[[0, -1]] if len(usable) else (0, 0))
        self.scale = cells / max(end - self.start, 1e-30)
        places = np.clip((np.clip(cuts, -1e39, 1e39) - self.start) * self.scale, 0, cells).astype(np.int64)
        self.guesses = np.searchsorted(places, np.arange(cells + 2)).astype(np.uint32)


class Conditions:
    """Hands out slots, one feature at a time."""

    def __init__(self, two_digits: bool) -> None:
        self._two_digits = two_digits
        self.count = SPARE + 1
        self.bins: dict[int, Bins] = {}
        # Pairs of slots. Once the rows are marked, the second of each is joined into the first, in order.
        self._unions: list[Ints] = [np.empty((0, 2), dtype=np.int64)]

    def unions(self) -> Ints:
        """The features take turns, so that no union waits for the one before."""
        turns = np.concatenate([np.arange(len(pairs)) for pairs in self._unions])
        return np.concatenate(self._unions)[np.argsort(turns, kind="stable")].astype(np.uint32)

    def add_splits(self, tree: Tree, splits: Ints, below: Callable[[Floats], Floats]) -> Ints:
        """The four slots of each of the given nodes."""
        slots = np.empty((len(splits), 4), dtype=np.uint32)
        for feature, at in pd.Series(splits).groupby(tree.feature[splits]).indices.items():
            nodes, missing_left = splits[at], tree.missing_left[splits[at]]
            if nodes[0] in tree.categories:
                sets = [tree.categories[node] for node in nodes]
                slots[at] = self._add_categories(feature, sets, missing_left, below)
            else:
                slots[at] = self._add_thresholds(feature, tree.threshold[nodes], missing_left)
        return slots

    def _add_thresholds(self, feature: int, thresholds: Floats, missing_left: Bools) -> Ints:
        cuts, ranks = np.unique(thresholds, return_inverse=True)
        base = int(np.sqrt(len(cuts))) if self._two_digits and len(cuts) > _MOST_CUTS_WITH_ONE_DIGIT else 1
        high, low = self._at_least(len(cuts) // base), self._at_least(base - 1)
        digits = np.divmod(np.arange(len(cuts) + 1), base)
        marks = np.column_stack([high[digits[0]], low[digits[1]]])
        missing = self._add_bins(feature, cuts, np.where(marks == FULL, SPARE, marks), missing_left)
        first, second = np.divmod(ranks + 1, base)
        round_number = second == 0
        tied = np.where(round_number, EMPTY, [high[first], low[second]])
        return np.column_stack([high[first + 1 - round_number], *tied, missing])

    def _add_categories(
        self, feature: int, sets: Sequence[Ints], missing_left: Bools, below: Callable[[Floats], Floats]
    ) -> Ints:
        """`below` gives the largest number short of a category."""
        if sum(map(len, sets)) > _MOST_MEMBERS_ON_AVERAGE * len(sets):
            raise Unsupported("the trees split on very large sets of categories")
        categories = np.unique(np.concatenate(sets)).astype(np.float64)
        slots = self._allocate(len(categories))
        marks = np.full((2 * len(categories) + 1, 2), SPARE)
        marks[1::2, 0] = slots
        cuts = np.column_stack([below(categories), below(categories + 1)]).ravel()
        tests = np.full((len(sets), 4), EMPTY)
        tests[:, 3] = self._add_bins(feature, cuts, marks, missing_left)
        tests[:, 0] = self._allocate(len(sets))
        for target, members in zip(tests[:, 0], sets, strict=True):
            self._join(target, slots[np.searchsorted(categories, members)])
        return tests

    def _allocate(self, count: int) -> Ints:
        self.count += count
        return np.arange(self.count - count, self.count)

    def _join(self, targets: Ints, sources: Ints) -> None:
        self._unions.append(np.column_stack(np.broadcast_arrays(targets, sources)))

    def _at_least(self, largest: int) -> Ints:
        """The slots for a digit being at least 0, 1, ... largest + 1."""
        slots = self._allocate(largest)
        self._join(slots[-2::-1], slots[:0:-1])
        return np.concatenate([[FULL], slots, [EMPTY]])

    def _add_bins(self, feature: int, cuts: Floats, marks: Ints, missing_left: Bools) -> Ints:
        """For each split, the slot of the missing values that go right."""
        [missing] = [SPARE] if missing_left.all() else self._allocate(1)
        self.bins[feature] = Bins(cuts, np.vstack([marks, [missing, SPARE]]))
        return np.where(missing_left, EMPTY, missing)
