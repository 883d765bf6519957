"""An ensemble's nodes in one list, with each distinct split held once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from lime_cli.models.fast.ensembles import Ensemble, concatenate
from lime_cli.rows import Bools, Floats, Ints


class Forest:
    """`mix`, as (scores, outputs), says how much each of the ensemble's scores adds to each output."""

    def __init__(self, ensemble: Ensemble, mix: Floats) -> None:
        trees = ensemble.trees
        nodes, self.roots = concatenate(trees)
        self.children = np.column_stack([nodes.left, nodes.right])
        self.values = np.vstack([t.values @ mix[t.first_score :][: t.values.shape[1]] for t in trees])
        self.intercepts = ensemble.intercepts @ mix
        self.split = np.full(len(nodes.left), -1)  # each node's split, and negative at a leaf
        self.features: list[int] = []  # each split's feature
        self._is_missing = ensemble.is_missing
        # For each run of splits: their feature, what sends its values right, and where missing values go.
        self._rules: list[tuple[slice, int, Callable[..., Bools], Bools]] = []

        sets: dict[tuple[int, bool], dict[int, Ints]] = defaultdict(dict)
        is_numeric = nodes.left >= 0
        for node, members in nodes.categories.items():
            if is_numeric[node]:
                sets[nodes.feature[node], nodes.missing_left[node]][node] = members
                is_numeric[node] = False
        for (position, is_left), of_nodes in sets.items():
            self._add_categories(position, is_left, of_nodes, ensemble.below_category)
        for position in np.unique(nodes.feature[is_numeric]):
            its = np.flatnonzero(is_numeric & (nodes.feature == position))
            self._add_thresholds(position, its, nodes.threshold[its], nodes.missing_left[its])

    def goes_right(self, features: Floats) -> Bools:
        """For each split, the rows that go right: (splits, rows)."""
        goes_right = np.empty((len(self.features), len(features)), dtype=bool)
        for splits, position, rule, missing_left in self._rules:
            values = features[:, position]
            rule(values, out=goes_right[splits])  # which leaves missing values on the left
            is_missing = np.isnan(values)
            if self._is_missing is not None:
                is_missing |= self._is_missing(values)
                goes_right[splits] &= ~is_missing
            if is_missing.any():
                goes_right[splits] |= is_missing & ~missing_left[:, None]
        return goes_right

    def score(self, goes_right: Bools) -> Floats:
        """The sum of the trees: (rows, outputs)."""
        count = goes_right.shape[1]
        nodes = np.repeat(self.roots, count)
        moving = np.arange(len(nodes))
        while len(moving := moving[self.split[nodes[moving]] >= 0]):
            at = nodes[moving]
            nodes[moving] = self.children[at, goes_right[self.split[at], moving % count].view(np.uint8)]
        total: Floats = self.values[nodes].reshape(len(self.roots), count, -1).sum(axis=0)
        return total + self.intercepts

    def _add_thresholds(self, feature: int, nodes: Ints, thresholds: Floats, missing_left: Bools) -> None:
        cuts, ranks = np.unique(thresholds, return_inverse=True)
        kinds, numbers = np.unique(2 * ranks + missing_left, return_inverse=True)
        self._add(feature, nodes, numbers, partial(np.less, cuts[kinds // 2, None]), kinds % 2 == 1)

    def _add_categories(
        self, feature: int, missing_left: bool, sets: dict[int, Ints], below: Callable[[Floats], Floats]
    ) -> None:
        distinct: dict[tuple[int, ...], int] = {}
        numbers = [distinct.setdefault(tuple(members.tolist()), len(distinct)) for members in sets.values()]
        categories = np.unique(np.concatenate(list(sets.values()))).astype(np.float64)
        # Each category has a bin at an odd place. Other values fall between them, and are in no set.
        cuts = np.column_stack([below(categories), below(categories + 1)]).ravel()
        is_member = np.zeros((len(distinct), len(cuts) + 1), dtype=bool)
        for row, members in zip(is_member, distinct, strict=True):
            row[2 * np.searchsorted(categories, members) + 1] = True

        def rule(values: Floats, out: Bools) -> Bools:
            return is_member.take(np.searchsorted(cuts, values), axis=1, out=out, mode="clip")

        self._add(feature, list(sets), np.array(numbers), rule, np.full(len(distinct), missing_left))

    def _add(
        self,
        feature: int,
        nodes: Ints | Sequence[int],
        numbers: Ints,
        rule: Callable[..., Bools],
        missing_left: Bools,
    ) -> None:
        first = len(self.features)
        self.split[nodes] = first + numbers
        self.features += [int(feature)] * len(missing_left)
        self._rules.append((slice(first, len(self.features)), feature, rule, missing_left))
