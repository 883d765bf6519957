"""An ensemble as the flat arrays that the kernels read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.models.fast import kernels
from lime_cli.models.fast.conditions import Conditions
from lime_cli.models.fast.ensembles import Ensemble, Tree
from lime_cli.models.fast.leaves import Group, group_trees
from lime_cli.rows import Ints

# A split: where its four bitsets start, its children (0 for a leaf), and the bits that a right turn flips.
_NODE = np.dtype(
    [(name, np.uint32) for name in ("above", "high", "low", "missing", "left", "right", "flips")]
)
_GROUP = np.dtype(
    [(name, np.int64) for name in ("first_root", "end_root", "table", "bits", "first_score", "scores")]
)


class Layout:
    def __init__(self, ensemble: Ensemble) -> None:
        groups = group_trees(ensemble.trees)
        trees = [tree for group in groups for tree in group.trees]
        self.conditions = Conditions()
        self.groups = _describe(groups)
        self.values = np.concatenate([group.table.ravel() for group in groups])

        sizes = [len(tree.left) for tree in trees]
        starts = np.cumsum(sizes) - sizes
        is_split = _joined(trees, "left") >= 0
        number = np.where(is_split, np.cumsum(is_split) - 1, 0)
        left, right = (
            number[(_joined(trees, side) + np.repeat(starts, sizes))[is_split]] for side in ("left", "right")
        )
        flips = np.concatenate([flips for group in groups for flips in group.flips])[is_split]
        slots = self._allocate(trees, starts, np.flatnonzero(is_split), ensemble)
        self.nodes = (
            np.column_stack([slots * kernels.WORDS, left, right, flips]).astype(np.uint32).view(_NODE).ravel()
        )
        self.roots = number[starts[is_split[starts]]].astype(np.uint32)
        self.unions = np.array(self.conditions.unions, dtype=np.uint32).reshape(-1, 2)
        self.depth = _depth(self.nodes, self.roots)

    def _allocate(self, trees: Sequence[Tree], starts: Ints, splits: Ints, ensemble: Ensemble) -> Ints:
        """The four slots of each split."""
        thresholds, missing_left = _joined(trees, "threshold"), _joined(trees, "missing_left")
        sets = {
            at + node: s
            for at, tree in zip(starts, trees, strict=True)
            for node, s in tree.categories.items()
        }
        slots = np.empty((len(splits), 4), dtype=np.int64)
        for feature, positions in (
            pd.Series(splits).groupby(_joined(trees, "feature")[splits]).indices.items()
        ):
            nodes = splits[positions]
            if nodes[0] in sets:
                members = [sets[node] for node in nodes]
                slots[positions] = self.conditions.add_categories(
                    feature, members, missing_left[nodes], ensemble.below_category
                )
            else:
                slots[positions] = self.conditions.add_thresholds(
                    feature, thresholds[nodes], missing_left[nodes]
                )
        return slots


def _joined(trees: Sequence[Tree], field: str) -> NDArray[Any]:
    return np.concatenate([getattr(tree, field) for tree in trees])


def _describe(groups: Sequence[Group]) -> kernels.Records:
    described, root, table = [], 0, 0
    for group in groups:
        end_root = root + sum(tree.left[0] >= 0 for tree in group.trees)  # a lone leaf needs no walk
        described.append((root, end_root, table, group.bits, group.first_score, len(group.table)))
        root, table = end_root, table + group.table.size
    return np.array(described, dtype=_GROUP)


def _depth(nodes: kernels.Records, level: Ints) -> int:
    depth = 0
    while len(level):
        children = np.concatenate([nodes["left"][level], nodes["right"][level]])
        depth, level = depth + 1, children[children > 0]
    return depth
