"""Finding a model's trees, checking them against it, and deciding whether exact values are affordable."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lime_cli.errors import ModelError
from lime_cli.models.base import Model
from lime_cli.models.exact.blocks import find_blocks
from lime_cli.models.exact.bundles import HELD, Bundle, bundle_blocks
from lime_cli.models.exact.forest import Forest
from lime_cli.models.fast import links
from lime_cli.models.fast.ensembles import Ensemble
from lime_cli.models.fast.preparation import Preparation
from lime_cli.models.fast.steps import Unsupported, flatten, kind
from lime_cli.models.fast.tree_readers import TREE_READERS
from lime_cli.models.foreign import foreign_code
from lime_cli.models.scorer import ModelScorer
from lime_cli.rows import Bools, Codes, Floats, Numbers, Rows

# Past any of these, sampling is the better way.
_MOST_NODES = 400_000
_MOST_BLOCKS = 30_000  # a query takes one look-up in each
_MOST_TABLE_CELLS = 1 << 25
_MOST_REFERENCE_LOOKUPS = 2_000_000_000

_TILE_BYTES = 1 << 24
_MOST_TILE_ROWS = 2048


def exact_trees(model: Model, outputs: Sequence[int], check: Rows, is_log_odds: bool) -> ExactTrees | None:
    """The model's trees, if the outputs are their sum on this scale and they agree with it on `check`."""
    steps = flatten(model.estimator)
    if not steps or kind(steps[-1]) not in TREE_READERS:
        return None
    try:
        # Whatever goes wrong here, shares can still be sampled.
        with foreign_code("The trees could not be read"), np.errstate(all="ignore"):
            return _read(model, list(outputs), check, is_log_odds)
    except ModelError:
        return None


@dataclass(frozen=True, eq=False)
class ExactTrees:
    preparation: Preparation
    forest: Forest
    example: Rows  # one row that the model takes

    def shapley(
        self, reference: Rows, weights: Floats, players: Sequence[Sequence[str]]
    ) -> Callable[[Rows], Floats] | None:
        """A function from queries to their shares, (queries, outputs, players). None if it costs too much.

        A player is a list of columns that move together. Other columns keep the query's own values.
        The function raises Unsupported for rows that the model may refuse.
        """
        player_of = {name: player for player, names in enumerate(players) for name in names}
        of_column = [player_of.get(name, HELD) for name in self.example.columns]
        owners = [of_column[self.preparation.features[at].source] for at in self.forest.features]
        blocks = list(find_blocks(self.forest, owners))
        if len(blocks) > min(_MOST_BLOCKS, _MOST_REFERENCE_LOOKUPS / len(weights)):
            return None
        if max((1 << len(block.players) for block in blocks), default=0) > _MOST_TABLE_CELLS:
            return None
        bundles = list(bundle_blocks(blocks))
        if sum(b.size * len(b.players) for b in bundles) * len(self.forest.intercepts) > _MOST_TABLE_CELLS:
            return None
        # The reference's own values of a held column are never scored, so the model need not take them.
        held = {name: column for name, column in self.example.columns.items() if name not in player_of}
        try:
            totals = self._weigh_states(bundles, reference.vary(1, held), weights / weights.sum())
        except Unsupported:
            return None
        tables = [
            (b, b.tabulate(total, self.forest.values)) for b, total in zip(bundles, totals, strict=True)
        ]
        return partial(self._look_up, tables, len(players))

    def score(self, rows: Rows) -> Floats:
        """The sum of the trees: (rows, outputs)."""
        return np.vstack([self.forest.score(sides) for _, sides in self._tiles(rows)])

    def _weigh_states(self, bundles: Sequence[Bundle], reference: Rows, weights: Floats) -> list[Floats]:
        totals = [np.zeros(bundle.size) for bundle in bundles]
        for tile, sides in self._tiles(reference):
            for bundle, total in zip(bundles, totals, strict=True):
                total += bundle.find_rows(sides).T @ weights[tile]
        return totals

    def _look_up(self, tables: Sequence[tuple[Bundle, Floats]], players: int, queries: Rows) -> Floats:
        """A sparse product adds each row's terms in order, so a query's digits are the same in any batch."""
        shares = np.zeros((players, len(self.forest.intercepts), queries.shape[0]))
        for tile, sides in self._tiles(queries):
            for bundle, table in tables:
                found = bundle.find_rows(sides) @ table
                shares[bundle.players, :, tile] += found.T.reshape(len(bundle.players), -1, len(found))
        return np.ascontiguousarray(shares.T)

    def _tiles(self, rows: Rows) -> Iterator[tuple[slice, Bools]]:
        """The side that the rows take at every split, for a few queries at a time."""
        row_bytes = 2 * len(self.forest.features) + 8 * len(self.preparation.features)
        step = max(1, min(_MOST_TILE_ROWS, _TILE_BYTES // row_bytes) // rows.shape[1])
        for start in range(0, rows.shape[0], step):
            tile = slice(start, start + step)
            with np.errstate(all="ignore"):
                sides = self.forest.sides(self.preparation.prepare(rows.take(tile)).dense())
            yield tile, sides


def _read(model: Model, outputs: list[int], check: Rows, is_log_odds: bool) -> ExactTrees | None:
    *steps, final = flatten(model.estimator)
    if getattr(final, "_preprocessor", None) is not None:
        steps.append(final._preprocessor)  # histogram boosting encodes its own categories
    preparation = Preparation(model, steps, list(check.columns))
    if preparation.obstacle:
        return None
    ensemble = TREE_READERS[kind(final)](final, preparation.features[0].sparse)
    mix = _mix(ensemble, is_log_odds)
    if mix is None or sum(len(tree.left) for tree in ensemble.trees) > _MOST_NODES:
        return None
    trees = ExactTrees(preparation, Forest(ensemble, mix[:, outputs]), _first_row(check))
    expected = ModelScorer(model, outputs).score(check).reshape(-1, len(outputs))
    found = 1 / (1 + np.exp(-trees.score(check))) if is_log_odds else trees.score(check)
    scale = 1 if model.is_classifier else np.abs(expected).max(axis=0)
    agrees = (np.abs(found - expected) <= ensemble.tolerance * scale).all()
    return trees if agrees and preparation.is_exact(check) else None


def _mix(ensemble: Ensemble, is_log_odds: bool) -> Floats | None:
    """How much each score adds to each of the model's outputs, if they are additive on this scale."""
    scores = len(ensemble.intercepts)
    if not is_log_odds:
        return np.eye(scores) if ensemble.link is links.identity else None
    if ensemble.link is not links.probabilities or scores > 2:
        return None
    return np.array([[1.0, -1.0], [-1.0, 1.0]])[-scores:]


def _first_row(rows: Rows) -> Rows:
    return Rows(
        (1, 1),
        {
            name: Numbers(column.values[:1, :1], column.whole)
            if isinstance(column, Numbers)
            else Codes(column.codes[:1, :1], column.levels)
            for name, column in rows.columns.items()
        },
    )
