"""Numbering leaves, so that a row's leaf can be read from a few bitsets.

Each distinct leaf value of a tree gets a number, 0 for the leftmost leaf. A row starts with that number, and
every turn to the right flips the bits in which the leftmost leaves before and after it differ. Small trees
share one number, each with bits of its own, and one table of their sums.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lime_cli.models.fast.ensembles import Tree
from lime_cli.models.fast.steps import Unsupported
from lime_cli.rows import Floats, Ints

MOST_BITS = 16
_MOST_SHARED_BITS = 10


@dataclass
class Group:
    """Trees whose leaves are looked up together."""

    first_score: int
    table: Floats  # (scores, 2 ** bits)
    bits: int = 0
    trees: list[Tree] = field(default_factory=list)
    flips: list[Ints] = field(default_factory=list)  # for each node of each tree

    def add(self, tree: Tree, flips: Ints, table: Floats) -> None:
        self.trees.append(tree)
        self.flips.append(flips << self.bits)
        self.table = (table[:, :, None] + self.table[:, None, :]).reshape(len(table), -1)
        self.bits = _bits(self.table.shape[1])


def group_trees(trees: Sequence[Tree]) -> list[Group]:
    """The groups of each score in turn, with idle ones to make a multiple of four: the kernel takes fours."""
    groups: list[Group] = []
    for first_score in sorted({tree.first_score for tree in trees}):
        members = [tree for tree in trees if tree.first_score == first_score]
        nothing = np.zeros((members[0].values.shape[1], 1))
        groups.append(Group(first_score, nothing))
        for tree in members:
            flips, table = _number_leaves(tree)
            if groups[-1].trees and groups[-1].bits + _bits(table.shape[1]) > _MOST_SHARED_BITS:
                groups.append(Group(first_score, nothing))
            groups[-1].add(tree, flips, table)
        groups += [Group(first_score, nothing)] * (-len(groups) % 4)
    return groups


def _bits(count: int) -> int:
    return (count - 1).bit_length()


def _number_leaves(tree: Tree) -> tuple[Ints, Floats]:
    """The bits that each node flips, and the values by number."""
    leftmost = np.where(tree.left < 0, np.arange(len(tree.left)), tree.left)
    while (tree.left[leftmost] >= 0).any():
        leftmost = leftmost[leftmost]
    values = tree.values[leftmost]
    numbers = np.zeros(len(values), dtype=np.int64)
    for column in values.T:  # numbers go by first appearance, and the root comes first
        numbers = pd.factorize(numbers * len(values) + pd.factorize(column)[0])[0]
    bits = _bits(int(numbers.max()) + 1)
    if bits > MOST_BITS:
        raise Unsupported(f"a tree has more than {1 << MOST_BITS} different leaves")
    table = np.zeros((values.shape[1], 1 << bits))
    table[:, numbers] = values.T
    return np.where(tree.left < 0, 0, numbers ^ numbers[np.maximum(tree.right, 0)]), table
