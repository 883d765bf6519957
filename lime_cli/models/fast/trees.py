"""Compiled scoring of a tree ensemble."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lime_cli.models.fast import links
from lime_cli.models.fast.bitsets import BLOCK, Encoded, Encoder, Marking, encode
from lime_cli.models.fast.ensembles import Ensemble
from lime_cli.models.fast.grids import COUNT, Array, Grids
from lime_cli.models.fast.large_trees import LargeTrees
from lime_cli.models.fast.preparation import Prepared
from lime_cli.models.fast.small_trees import SmallTrees, are_small
from lime_cli.rows import Floats

_MOST_PADDING = 0.3  # of a query's samples, to fill its last block
# The share of its inputs that a sample may change and still be much like the query's other samples.
_FEW_CHANGES = 0.3


class CompiledTrees:
    path = "compiled trees"

    def __init__(self, ensemble: Ensemble, outputs: Sequence[int]) -> None:
        self.tolerance = ensemble.tolerance
        ensemble, self._outputs = _keep_outputs(ensemble, list(outputs))
        self._link = ensemble.link
        self._trees = SmallTrees(ensemble) if are_small(ensemble) else LargeTrees(ensemble)
        self._encoder = Encoder(self._trees.conditions, ensemble)

    def __call__(self, prepared: Prepared) -> Floats:
        codes, marking = self._encoder.codes(prepared)
        samples = codes.shape[1]
        if -samples % BLOCK > _MOST_PADDING * samples and codes.shape[0] > 1:
            codes = codes.written_out()
        if (
            isinstance(self._trees, LargeTrees)
            and self._trees.is_worth_sorting
            and codes.layout[:, COUNT].mean() > _FEW_CHANGES * samples
        ):
            scores = _sum_sorted(self._trees, codes, marking)
        else:
            rows = encode(codes, marking)
            scores = _without_padding(self._trees(rows), rows, codes.shape[1])
        return self._link(scores, self._outputs)


def _without_padding(scores: Array, rows: Encoded, samples: int) -> Array:
    grid = scores[:, : rows.queries * rows.blocks * BLOCK].reshape(len(scores), rows.queries, -1)
    return grid[..., :samples].reshape(len(scores), -1)


def _sum_sorted(trees: LargeTrees, codes: Grids, marking: Marking) -> Floats:
    rows = encode(codes, marking)
    order = np.argsort(_without_padding(trees.neighbours(rows), rows, codes.shape[1])[0], kind="stable")
    scores = trees(encode(codes.written_out(order), marking))[:, : len(order)]
    scores[:, order] = scores.copy()
    return scores


def _keep_outputs(ensemble: Ensemble, outputs: list[int]) -> tuple[Ensemble, list[int]]:
    """A forest's leaves hold every output, and only the wanted ones need adding up."""
    if ensemble.link is not links.identity or ensemble.trees[0].values.shape[1] == 1:
        return ensemble, outputs
    trees = [replace(tree, values=tree.values[:, outputs]) for tree in ensemble.trees]
    return replace(ensemble, trees=trees, intercepts=ensemble.intercepts[outputs]), list(range(len(outputs)))
