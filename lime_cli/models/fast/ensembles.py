"""Tree ensembles of any library in one form."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from lime_cli.models.fast.links import Link
from lime_cli.models.fast.preparation import LARGEST
from lime_cli.rows import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Tree:
    """One entry for each node, the root first. A row goes right if its feature is above the threshold."""

    left: Ints  # negative at a leaf
    right: Ints
    feature: Ints
    threshold: Floats
    missing_left: Bools
    values: Floats  # (nodes, scores): what a leaf adds to the scores from `first_score` on
    first_score: int = 0
    # Nodes that split on categories instead, with those that go right.
    categories: Mapping[int, Ints] = field(default_factory=dict)
    # Whether all the nodes of a level make the same split.
    is_symmetric: bool = False


def concatenate(trees: Sequence[Tree]) -> tuple[Tree, Ints]:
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


def levels(tree: Tree, roots: Ints) -> list[Ints]:
    """The nodes that split, at each depth."""
    found, nodes = [], roots
    while len(nodes := nodes[tree.left[nodes] >= 0]):
        found.append(nodes)
        nodes = np.concatenate([tree.left[nodes], tree.right[nodes]])
    return found


def _below_whole_number(categories: Floats) -> Floats:
    return np.where(categories == 0, -1, np.nextafter(categories, -np.inf))


@dataclass(frozen=True, eq=False)
class Ensemble:
    trees: Sequence[Tree]
    intercepts: Floats  # one for each score
    link: Link
    # Finds the values, other than NaN, that count as missing.
    is_missing: Callable[[Floats], Bools] | None = None
    # The largest number that the library does not yet read as a given category.
    below_category: Callable[[Floats], Floats] = _below_whole_number
    # How far the library's own rounding may take its outputs from ours.
    tolerance: float = 1e-10


def single_at_most(thresholds: ArrayLike) -> Floats:
    """The largest numbers that are at most the thresholds once they are rounded to single precision."""
    exact = np.clip(np.asarray(thresholds, dtype=np.float64), -LARGEST, LARGEST)
    nearest = exact.astype(np.float32)
    low = np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    halfway = (low.astype(np.float64) + np.nextafter(low, np.float32(np.inf))) / 2
    return np.where(halfway.astype(np.float32) == low, halfway, np.nextafter(halfway, -np.inf))


def single_below(thresholds: ArrayLike) -> Floats:
    """The largest numbers that are below the thresholds once both are rounded to single precision."""
    return single_at_most(np.nextafter(np.asarray(thresholds, dtype=np.float32), np.float32(-np.inf)))
