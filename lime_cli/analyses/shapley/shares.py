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
from lime_cli.analyses.shapley.ranking import Effects, Ranking, shared_by_size
from lime_cli.analyses.shapley.strata import AMPLE_DRAWS
from lime_cli.errors import DataError, LimeError, ModelError, listing
from lime_cli.rows import Bools, Floats, Ints, Rows
from lime_cli.spec.effects import Reasons

# Without reasons there is one round, which scores a share of `sampleSize`: the larger one, where there are so
# many players that the smaller buys too few draws.
_SHARES_OF_SAMPLE, _FEWEST_DRAWS = (0.45, 0.73), 8
# For reasons, the draws that a query has after each further round. The first is for all that get reasons; the
# second for those whose list of reasons is in doubt; the third for those whose first reason still is.
_ROUNDS = (256, 1024, 4096)
# Among many players, the later rounds measure only a query's reasons and this many that come next.
_RUNNERS_UP = 6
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
        self.context, self._names, self._players = context, list(players), list(players.values())
        self._reasons, steps = reasons, 2 * max(len(players) - 1, 1)
        least, most = (int(share * context.spec.sample_size) // max(steps, 4) for share in _SHARES_OF_SAMPLE)
        plain = max(least, min(most, AMPLE_DRAWS), _FEWEST_DRAWS)
        self._counts = [plain]
        self._contenders = len(context.targets) * (reasons.count + _RUNNERS_UP) if reasons else 0
        if reasons and reasons.orderings:
            self._counts = [reasons.orderings]
        elif reasons:
            # Only a decision leaves queries without reasons, and they stop after the plain round.
            totals = [plain] * bool(context.spec.decision and plain < _ROUNDS[0] * 0.8) + [*_ROUNDS]
            self._counts = np.diff(totals, prepend=0).tolist()
        self._rounds_for_all = len(self._counts) - (len(_ROUNDS) - 1) * (len(self._counts) > 1)
        later = min(steps, 4 * self._contenders) * sum(self._counts[self._rounds_for_all :][:1])
        self.rows_per_query = steps * sum(self._counts[: self._rounds_for_all]) + later
        cells = len(context.targets) * len(players) * max(len(players), *self._counts)
        self.batch_size = int(np.clip(_CELLS_PER_BATCH // cells, 1, 256))
        self._note_rows_left_out()
        if self._exact:
            self.rows_per_query, self.batch_size = (
                0,
                max(1, _CELLS_PER_BATCH // len(context.targets) // len(players) ** 2),
            )
        self._rounds: dict[int, Orderings] = {}
        self._done: WeakKeyDictionary[Batch, Shares] = WeakKeyDictionary()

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
        options = self._reasons.model_copy(update={"orderings": self._reasons.orderings or _ROUNDS[0]})
        return Shapley(self.context, {item.name: [item.name] for item in self.context.inputs}, options)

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

    def _round(self, baseline: Baseline, turn: int) -> Orderings:
        if turn not in self._rounds:
            generator = self.context.generator(f"orderings {turn}")
            self._rounds[turn] = Orderings(baseline, self._players, self._counts[turn], generator)
        return self._rounds[turn]

    def _sample(self, batch: Batch, baseline: Baseline) -> Shares:
        """Round after round for the queries in doubt."""
        scores, shape = batch.predictions, (*batch.predictions.shape, len(self._players))
        totals, squares = np.zeros(shape), np.zeros((*shape, shape[2]))
        counts, extremes = np.zeros((len(batch), 1, shape[2]), int), np.abs(scores)
        queries, chosen = np.arange(len(batch)), None
        gets_reasons = is_adverse(self.context.spec.decision, self.context.spec.scale, scores[:, 0])
        for turn, count in enumerate(self._counts):
            orderings, rows = self._round(baseline, turn), batch.rows.take(queries)
            starts = self._starts(orderings, rows)
            if turn == 0:
                means, spreads = self._moments(orderings, rows, starts)
            gaps = (scores[queries, None] - starts).swapaxes(1, 2)
            values, covariance, met = orderings.estimate(rows, gaps, chosen)
            extremes[queries] = np.maximum(extremes[queries], np.maximum(met, np.abs(starts).max(axis=1)))
            totals[queries] += count * values
            squares[queries] += count**2 * covariance
            counts[queries[:, None], 0, np.arange(shape[2]) if chosen is None else chosen] += count
            pooled = Effects(totals / counts, squares / (counts[..., None] * counts[..., None, :]))
            effects = pooled.adding_up_to(scores - means).without_rounding(_ROUNDING * extremes)
            if not self._reasons or turn + 1 == len(self._counts):
                break
            ranking = Ranking(effects, self._reasons)
            first, any_other = ranking.doubts()
            is_open = (
                True
                if turn + 1 < self._rounds_for_all
                else first
                if turn >= self._rounds_for_all
                else any_other
            )
            if not len(queries := np.flatnonzero(is_open & gets_reasons)):
                break
            # A player alone takes two scores instead of one.
            if turn + 1 >= self._rounds_for_all and 2 * self._contenders < shape[2] - 1:
                chosen = ranking.leaders(self._contenders)[queries]
        if baseline.scores is not None:
            extremes = np.maximum(extremes, baseline.extremes)
        means = np.where(np.isnan(means), scores - effects.values.sum(axis=2), means)
        return Shares(
            self._names, effects, means, spreads, self.context.is_clipped(extremes), counts.max(axis=(1, 2))
        )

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
            means, spreads = np.full(shape, np.nan), np.ascontiguousarray(starts.swapaxes(1, 2)).std(axis=2)
        else:
            mean, spread = baseline.moments
            # Held columns that change none of the drawn rows' scores, such as an id, are taken to be unused.
            is_shared = np.isclose(starts, baseline.scores[orderings.rows], rtol=1e-9, atol=0).all(axis=1)
            means, spreads = (
                np.where(np.broadcast_to(is_shared, shape), mean, np.nan),
                np.broadcast_to(spread, shape),
            )
        if self._reasons and len(baseline.shares) <= _MOST_ROWS_FOR_EACH_QUERY:
            everyone = np.arange(len(baseline.shares))
            for query in np.flatnonzero(np.isnan(means).any(axis=1)):
                varied = {name: across(column, everyone) for name, column in baseline.columns.items()}
                rows = queries.take(slice(query, query + 1)).vary(len(everyone), varied)
                means[query] = baseline.mean(self.context.predict(rows)[0])
        return means, spreads
