"""An ensemble as the flat arrays that the kernels read."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lime_cli.models.fast import kernels
from lime_cli.models.fast.conditions import Conditions
from lime_cli.models.fast.ensembles import Ensemble, Tree
from lime_cli.models.fast.leaves import Group, group_trees
from lime_cli.rows import Ints

# A split: where its four bitsets start, its children (0 for a leaf), and the bits that a right turn flips.
_NODE_FIELDS = ("above", "high", "low", "missing", "left", "right", "flips")
_GROUP_FIELDS = ("first_root", "end_root", "table", "bits", "first_score", "scores")


class Layout:
    def __init__(self, ensemble: Ensemble) -> None:
        groups = group_trees(ensemble.trees)
        self.groups = _describe(groups)
        self.values = np.concatenate([group.table.ravel() for group in groups])
        self.conditions = Conditions()
        tree, roots = _concatenate([tree for group in groups for tree in group.trees])
        splits = np.flatnonzero(tree.left >= 0)
        number = np.zeros(len(tree.left), dtype=np.uint32)  # only splits become nodes
        number[splits] = np.arange(len(splits))
        starts = self._allocate(tree, splits, ensemble).T * kernels.WORDS
        flips = np.concatenate([flips for group in groups for flips in group.flips])
        fields = [*starts, number[tree.left[splits]], number[tree.right[splits]], flips[splits]]
        self.nodes = _records(fields, _NODE_FIELDS, np.uint32)
        self.roots = number[roots[tree.left[roots] >= 0]]
        self.unions = np.concatenate(self.conditions.unions).astype(np.uint32)
        self.depth = _depth(self.nodes, self.roots)

    def _allocate(self, tree: Tree, splits: Ints, ensemble: Ensemble) -> Ints:
        """The four slots of each split."""
        slots = np.empty((len(splits), 4), dtype=np.uint32)
        for feature, at in pd.Series(splits).groupby(tree.feature[splits]).indices.items():
            nodes, missing_left = splits[at], tree.missing_left[splits[at]]
            if nodes[0] in tree.categories:
                sets = [tree.categories[node] for node in nodes]
                slots[at] = self.conditions.add_categories(
                    feature, sets, missing_left, ensemble.below_category
                )
            else:
                slots[at] = self.conditions.add_thresholds(feature, tree.threshold[nodes], missing_left)
        return slots


def _concatenate(trees: Sequence[Tree]) -> tuple[Tree, Ints]:
    """All the nodes as one Tree without values, and where the roots are."""
    roots = np.cumsum([0, *(len(tree.left) for tree in trees[:-1])])
    placed = list(zip(roots, trees, strict=True))
    return Tree(
        np.concatenate([np.where(tree.left < 0, -1, root + tree.left) for root, tree in placed]),
        np.concatenate([root + tree.right for root, tree in placed]),
        np.concatenate([tree.feature for tree in trees]),
        np.concatenate([tree.threshold for tree in trees]),
        np.concatenate([tree.missing_left for tree in trees]),
        np.empty((0, 0)),
        categories={root + node: chosen for root, tree in placed for node, chosen in tree.categories.items()},
    ), roots


def _records(fields: Sequence[ArrayLike], names: Sequence[str], dtype: type) -> kernels.Records:
    table: kernels.Records = np.column_stack(fields).astype(dtype, order="C")
    return table.view([(name, dtype) for name in names]).ravel()


def _describe(groups: Sequence[Group]) -> kernels.Records:
    described, root, table = [], 0, 0
    for group in groups:
        end_root = root + sum(tree.left[0] >= 0 for tree in group.trees)  # a lone leaf needs no walk
        described.append((root, end_root, table, group.bits, group.first_score, len(group.table)))
        root, table = end_root, table + group.table.size
    return _records(list(np.transpose(described)), _GROUP_FIELDS, np.int64)


def _depth(nodes: kernels.Records, level: Ints) -> int:
    depth = 0
    while len(level):
        children = np.concatenate([nodes["left"][level], nodes["right"][level]])
        depth, level = depth + 1, children[children > 0]
    return depth
