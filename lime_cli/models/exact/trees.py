"""Finding a model's trees, checking them against it, and deciding whether exact values are affordable."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lime_cli.errors import ModelError
from lime_cli.models.base import Model
from lime_cli.models.exact.blocks import HELD, Block, find_blocks
from lime_cli.models.exact.bundles import Bundle, bundle_blocks
from lime_cli.models.exact.forest import Forest
from lime_cli.models.exact.long_paths import MOST_PLAYERS, LongPath
from lime_cli.models.fast import links
from lime_cli.models.fast.ensembles import Ensemble
from lime_cli.models.fast.preparation import Preparation
from lime_cli.models.fast.steps import Unsupported
from lime_cli.models.fast.tree_readers import TREE_READERS, inner_steps
from lime_cli.models.foreign import foreign_code
from lime_cli.models.pipelines import flatten, kind
from lime_cli.models.scorer import ModelScorer
from lime_cli.rows import Bools, Floats, Rows

_FORESTS = ("sklearn.DecisionTree", "sklearn.ExtraTree", "sklearn.RandomForest")

# Past any of these, sampling is the better way.
_MOST_NODES = 400_000
_MOST_BLOCKS = 20_000  # a query takes one look-up in each
_MOST_LONG_PATHS = 1000
_MOST_LONG_PATTERNS = 200_000  # a query may have to be paired with each
_MOST_TABLE_CELLS = 1 << 25
_MOST_REFERENCE_LOOKUPS = 1_000_000_000

_TILE_BYTES = 1 << 24
_MOST_TILE_ROWS = 2000  # at a power of two, the rows of an array would compete for the same cache lines


def exact_trees(model: Model, outputs: Sequence[int], check: Rows, is_log_odds: bool) -> ExactTrees | None:
    """The model's trees, if the outputs are their sum on this scale and they agree with it on `check`."""
    if not may_be_exact(model, is_log_odds):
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
        blocks = self._affordable_blocks(owners, len(weights))
        if blocks is None:
            return None
        paths = [LongPath(block) for block in blocks if block.is_long]
        parts: list[Bundle | LongPath] = [*bundle_blocks(b for b in blocks if not b.is_long), *paths]
        # The reference's own values of a held column are never scored, so the model need not take them.
        held = {name: column for name, column in self.example.columns.items() if name not in player_of}
        weights = weights / weights.sum()
        try:
            for tile, goes_right in self._tiles(reference.vary(1, held)):
                for part in parts:
                    part.count(goes_right, weights[tile])
                if sum(len(path.patterns) for path in paths) > _MOST_LONG_PATTERNS:
                    return None
        except Unsupported:
            return None
        for part in parts:
            part.tabulate(self.forest.values)
        return partial(self._add_shares, parts, len(players))

    def score(self, rows: Rows) -> Floats:
        """The sum of the trees: (rows, outputs)."""
        return np.vstack([self.forest.score(goes_right) for _, goes_right in self._tiles(rows)])

    def _affordable_blocks(self, owners: Sequence[int], reference_rows: int) -> list[Block] | None:
        most_blocks = min(_MOST_BLOCKS, _MOST_REFERENCE_LOOKUPS / reference_rows)
        blocks, cells, long_paths = [], 0, 0
        for block in find_blocks(self.forest, owners):
            blocks.append(block)
            if block.is_long:
                long_paths += 1
            else:
                cells += len(self.forest.intercepts) * len(block.players) << len(block.owners)
            is_too_long = long_paths > _MOST_LONG_PATHS or len(block.owners) > MOST_PLAYERS
            if is_too_long or len(blocks) > most_blocks or cells > _MOST_TABLE_CELLS:
                return None
        return blocks

    def _add_shares(self, parts: Sequence[Bundle | LongPath], players: int, queries: Rows) -> Floats:
        shares = np.zeros((len(self.forest.intercepts), players, queries.shape[0]))
        for tile, goes_right in self._tiles(queries):
            for part in parts:
                shares[:, part.players, tile] += part.shares(goes_right)
        return np.ascontiguousarray(shares.transpose(2, 0, 1))

    def _tiles(self, rows: Rows) -> Iterator[tuple[slice, Bools]]:
        """The rows that go right at each split, for a few queries at a time."""
        row_bytes = len(self.forest.features) + 8 * len(self.preparation.features)
        step = max(1, min(_MOST_TILE_ROWS, _TILE_BYTES // row_bytes) // rows.shape[1])
        for start in range(0, rows.shape[0], step):
            tile = slice(start, start + step)
            with np.errstate(all="ignore"):
                goes_right = self.forest.goes_right(self.preparation.prepare(rows.take(tile)).dense())
            yield tile, goes_right


def may_be_exact(model: Model, is_log_odds: bool) -> bool:
    """Reading trees takes time, and most models that would be declined afterwards can be told at once."""
    steps = flatten(model.estimator)
    if not steps or kind(final := steps[-1]) not in TREE_READERS:
        return False
    if not kind(final).startswith(_FORESTS):
        return bool(model.is_classifier) == is_log_odds
    nodes = sum(member.tree_.node_count for member in getattr(final, "estimators_", [final]))
    return not is_log_odds and nodes <= _MOST_NODES


def _read(model: Model, outputs: list[int], check: Rows, is_log_odds: bool) -> ExactTrees | None:
    *steps, final = flatten(model.estimator)
    steps += inner_steps(final)
    preparation = Preparation(model, steps, list(check.columns))
    if preparation.obstacle:
        return None
    ensemble = TREE_READERS[kind(final)](final, preparation.features[0].sparse)
    mix = _mix(ensemble, is_log_odds)
    if mix is None or sum(len(tree.left) for tree in ensemble.trees) > _MOST_NODES:
        return None
    trees = ExactTrees(preparation, Forest(ensemble, mix[:, outputs]), check.first(1))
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
