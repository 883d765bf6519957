"""Shapley shares of the gap between each query's score and a baseline: for contributions and for reasons."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from lime_cli.analyses.background import across
from lime_cli.analyses.base import Batch
from lime_cli.analyses.context import Context, ExactShares
from lime_cli.analyses.decisions import is_adverse
from lime_cli.analyses.shapley.baseline import Baseline
from lime_cli.analyses.shapley.orderings import Orderings
from lime_cli.analyses.shapley.ranking import Effects, material_error, shared_by_size
from lime_cli.analyses.shapley.rounds import Round, Standing, one_round, plan_rounds
from lime_cli.errors import DataError, LimeError, ModelError, listing
from lime_cli.rows import Bools, Floats, Ints, Rows
from lime_cli.spec.analyses import Reasons

# For reasons, a baseline of at most this many rows is scored again for a query whose held columns matter.
_MOST_ROWS_FOR_EACH_QUERY = 10_000
_CELLS_PER_BATCH = 4_000_000
_ROUNDING, _SINGLE_ROUNDING = 1e-13, 1e-4


@dataclass(frozen=True, eq=False)
class Shares:
    """Arrays are (queries, targets), and effects have the players along a third axis."""

    names: Sequence[str]
    effects: Effects
    baseline: Floats
    score_spread: Floats  # the standard deviation of the baseline's scores
    is_clipped: Bools
    orderings: Ints  # how many were sampled for each query: 0 if its shares are exact

    def take(self, queries: Ints) -> Shares:
        effects = Effects(self.effects.values[queries], self.effects.covariance[queries])
        by_query = (self.baseline, self.score_spread, self.is_clipped, self.orderings)
        return Shares(self.names, effects, *(array[queries] for array in by_query))  # type: ignore[arg-type]


class Shapley:
    """`players` names the inputs that move together. With `reasons`, it samples until ranks are clear."""

    def __init__(
        self, context: Context, players: Mapping[str, Sequence[str]], reasons: Reasons | None
    ) -> None:
        self.context, self._reasons = context, reasons
        self._names, self._players = list(players), list(players.values())
        self._rounds = plan_rounds(context.spec, len(players), len(context.targets), reasons)
        self._orderings: dict[Round, Orderings] = {}
        self._done: WeakKeyDictionary[Batch, Shares] = WeakKeyDictionary()
        self._note_rows_left_out()
        cells = len(context.targets) * len(players)
        if self._exact:
            self.rows_per_query = 0
            self.batch_size = max(1, _CELLS_PER_BATCH // (cells * len(players)))
        else:
            self.rows_per_query = sum(each.usual_rows for each in self._rounds)
            longest = max(len(players), *(each.draws for each in self._rounds))
            self.batch_size = int(np.clip(_CELLS_PER_BATCH // (cells * longest), 1, 256))

    def _note_rows_left_out(self) -> None:
        with suppress(ModelError):  # the baseline will say why
            if refused := sorted(self.context.acceptance.refused & set(self.context.listed)):
                count = self.context.reference[refused].isna().any(axis=1).sum()
                self.context.notes["referenceData"] = (
                    f"The model refuses a blank {listing(refused)}, so the baseline leaves out {count:,} "
                    "of the reference rows. To keep them, fill them in as for training."
                )

    def ungrouped(self) -> Shapley:
        """For each input alone, against the same baseline, and in one round."""
        assert self._reasons
        players = {item.name: [item.name] for item in self.context.inputs}
        return Shapley(self.context, players, one_round(self._reasons))

    @cached_property
    def baseline(self) -> Baseline:
        try:
            return Baseline(self.context, self._reasons)
        except (ModelError, DataError) as error:  # no query is at fault, so the run stops
            message = "Contributions need the scores of the reference rows; correct those rows"
            raise LimeError(f"{message}, or leave them out. {error}") from error

    def shares(self, batch: Batch) -> Shares:
        """Worked out once for a batch, however many analyses ask."""
        if batch not in self._done:
            try:
                self._done[batch] = self._exactly(batch, self.baseline) or self._sample(batch, self.baseline)
            except ModelError as error:
                message = f"Contributions mix the query with reference rows, and that failed. {error}"
                raise ModelError(message) from error
        return self._done[batch]

    def shares_of(self, batch: Batch, queries: Ints) -> Shares:
        return self._done[batch].take(queries) if batch in self._done else self.shares(batch.take(queries))

    @cached_property
    def _exact(self) -> ExactShares | None:
        if not self.context.may_be_exact or (self._reasons and self._reasons.orderings):
            return None
        if (baseline := self.baseline).scores is None:
            return None
        return self.context.exact_shares(baseline.sample.rows, baseline.shares, self._players)

    def _exactly(self, batch: Batch, baseline: Baseline) -> Shares | None:
        """From the model's trees, where it is their sum."""
        if not self._exact or (values := self._exact(batch.rows)) is None:
            return None
        scores, (mean, spread) = batch.predictions, baseline.moments
        # Held columns move the baseline. Anything less is the rounding of a model in single precision.
        means = scores - values.sum(axis=2)
        means = np.where(np.abs(means - mean) <= _SINGLE_ROUNDING * (spread + np.abs(mean)), mean, means)
        covariance = np.broadcast_to(0.0, (*values.shape, values.shape[2]))
        effects = Effects(values + shared_by_size(scores - means - values.sum(axis=2), values), covariance)
        is_clipped = self.context.is_clipped(np.maximum(np.abs(scores), baseline.extremes))
        spreads = np.broadcast_to(spread, scores.shape)
        return Shares(self._names, effects, means, spreads, is_clipped, np.zeros(len(batch), int))

    def _sample(self, batch: Batch, baseline: Baseline) -> Shares:
        """Round after round for the queries in doubt."""
        spec, scores = self.context.spec, batch.predictions
        gets_reasons = is_adverse(spec.decision, spec.scale, scores[:, 0]) & bool(self._reasons)
        draws = _Draws(scores, len(self._players))
        first, *later = self._rounds
        starts = self._starts(self._drawn(first), batch.rows)
        means, spreads = self._moments(self._drawn(first), batch.rows, starts)
        draws.add(self._drawn(first), np.arange(len(batch)), batch.rows, starts)
        effects = draws.effects(scores - means)
        for each in later:
            standing = Standing(effects, material_error(spreads, scores), self._reasons, gets_reasons)
            if each.queries and len(queries := np.flatnonzero(each.queries(standing))):
                orderings, rows = self._drawn(each), batch.rows.take(queries)
                chosen = each.players(standing)[queries] if each.players else None
                draws.add(orderings, queries, rows, self._starts(orderings, rows), chosen)
                effects = draws.effects(scores - means)
        extremes = np.maximum(draws.extremes, 0 if baseline.scores is None else baseline.extremes)
        is_clipped = self.context.is_clipped(extremes)
        means = np.where(np.isnan(means), scores - effects.values.sum(axis=2), means)
        return Shares(self._names, effects, means, spreads, is_clipped, draws.counts.max(axis=(1, 2)))

    def _drawn(self, each: Round) -> Orderings:
        if each not in self._orderings:
            generator = self.context.generator(f"orderings {each.purpose}")
            self._orderings[each] = Orderings(self.baseline, self._players, each.draws, generator)
        return self._orderings[each]

    def _starts(self, orderings: Orderings, queries: Rows) -> Floats:
        """The score at which each walk starts: (queries or 1, draws, targets)."""
        scores = orderings.baseline.scores
        if scores is None or self.context.profile.holds_columns(queries):
            return orderings.starts(queries)
        return scores[None, orderings.rows]

    def _moments(self, orderings: Orderings, queries: Rows, starts: Floats) -> tuple[Floats, Floats]:
        """Each query's baseline, or NaN where only the draws can estimate it; and the spread of scores."""
        baseline, shape = orderings.baseline, (queries.shape[0], starts.shape[2])
        if baseline.scores is None:
            means = np.full(shape, np.nan)
            spreads = np.ascontiguousarray(starts.swapaxes(1, 2)).std(axis=2)
        else:
            mean, spread = baseline.moments
            # Held columns that change none of the drawn rows' scores, such as an id, are taken to be unused.
            is_shared = np.isclose(starts, baseline.scores[orderings.rows], rtol=1e-9, atol=0).all(axis=1)
            means = np.where(np.broadcast_to(is_shared, shape), mean, np.nan)
            spreads = np.broadcast_to(spread, shape)
        if self._reasons and len(baseline.shares) <= _MOST_ROWS_FOR_EACH_QUERY:
            everyone = np.arange(len(baseline.shares))
            for query in np.flatnonzero(np.isnan(means).any(axis=1)):
                varied = {name: across(column, everyone) for name, column in baseline.columns.items()}
                rows = queries.take(slice(query, query + 1)).vary(len(everyone), varied)
                means[query] = baseline.mean(self.context.predict(rows)[0])
        return means, spreads


class _Draws:
    """The estimates of all rounds so far, pooled. Queries and players differ in how many draws they have."""

    def __init__(self, scores: Floats, players: int) -> None:
        self._scores, self.extremes = scores, np.abs(scores)
        self._totals = np.zeros((*scores.shape, players))
        self._squares = np.zeros((*scores.shape, players, players))
        self.counts = np.zeros((len(scores), 1, players), int)

    def add(
        self, orderings: Orderings, queries: Ints, rows: Rows, starts: Floats, chosen: Ints | None = None
    ) -> None:
        gaps = (self._scores[queries, None] - starts).swapaxes(1, 2)
        values, covariance, met = orderings.estimate(rows, gaps, chosen)
        met = np.maximum(met, np.abs(starts).max(axis=1))
        self.extremes[queries] = np.maximum(self.extremes[queries], met)
        self._totals[queries] += orderings.count * values
        self._squares[queries] += orderings.count**2 * covariance
        players = np.arange(self.counts.shape[2]) if chosen is None else chosen
        self.counts[queries[:, None], 0, players] += orderings.count

    def effects(self, gaps: Floats) -> Effects:
        pairs = self.counts[..., None] * self.counts[..., None, :]
        pooled = Effects(self._totals / self.counts, self._squares / pairs)
        return pooled.adding_up_to(gaps).without_rounding(_ROUNDING * self.extremes)
