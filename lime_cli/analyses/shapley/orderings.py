"""One round of the draws that all queries share.

A draw is a reference row and an ordering of the players (inputs, or groups of them). Going from the row to
the query, one player at a time, credits each with a step of the score. The ordering is also walked in
reverse, which is exact for any interaction of two players.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from lime_cli.analyses.background import across, patched
from lime_cli.analyses.shapley.baseline import Baseline
from lime_cli.analyses.shapley.strata import AMPLE_DRAWS, Regressions, standard_scores, stratified_rows
from lime_cli.rows import Floats, Ints, Numbers, Patch, Rows

Players = Sequence[Sequence[str]]
_DRAWS_PER_CONTROL = 16
_MOST_CELLS_KEPT = 4_000_000


class Orderings:
    def __init__(self, baseline: Baseline, players: Players, count: int, generator: np.random.Generator):
        self.baseline, self.players, self.count = baseline, players, count
        columns = [baseline.amounts[name] for names in players for name in names]
        self.rows, self.weights = stratified_rows(columns, baseline.shares, baseline.kinds, count, generator)
        self._turns = generator.permuted(np.tile(np.arange(len(players), dtype=np.int16), (count, 1)), axis=1)
        self._cuts = np.tile(np.arange(1, len(players), dtype=np.int16), (count, 1))
        # A player's credit falls as the drawn row's main effect rises, so their sum varies far less.
        effects = [np.sum([baseline.main_effect(name)[self.rows] for name in names], 0) for names in players]
        self._main_effects: Floats = np.ascontiguousarray(np.transpose(effects, (2, 0, 1)))
        self._fits = Regressions(self._controls(), self.weights)

    def starts(self, queries: Rows) -> Floats:
        """The scores of the drawn rows with the queries' held columns: (queries, draws, targets)."""
        drawn = {name: across(column, self.rows) for name, column in self.baseline.columns.items()}
        return self.baseline.context.predict(queries.vary(self.count, drawn))

    def estimate(
        self, queries: Rows, gaps: Floats, chosen: Ints | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Effects (queries, targets, players), the covariance of their errors, and the largest score met.

        `gaps` (queries, targets, draws) is each query's score less each drawn row's. If some players are
        `chosen` for each query, the others get zeros.
        """
        credits, extremes = self._credits(queries, gaps) if chosen is None else self._chosen(queries, chosen)
        effects, errors = self._fits.means_and_errors(credits)
        covariance = errors @ errors.swapaxes(2, 3) * (1 + 3 / self.count)  # Student's t, not the normal
        if self.count < AMPLE_DRAWS:  # they may miss where a weak player acts, so it shares the others' noise
            variances = np.einsum("qtpp->qtp", covariance)
            typical = variances.mean(axis=2, keepdims=True)
            variances += (variances > 1e-12 * typical) * typical / self.count
        return effects, covariance, extremes

    def _credits(self, queries: Rows, gaps: Floats) -> tuple[Floats, Floats]:
        """Each player's step in each draw, averaged over both ways: (queries, targets, players, draws)."""
        is_small = self._cuts.size * len(self.baseline.columns) <= _MOST_CELLS_KEPT
        inner, extremes = self._contrasts(queries, self._kept if is_small else self._patches(self._cuts))
        contrasts = np.concatenate([-gaps[..., None], inner, gaps[..., None]], axis=3)
        steps = np.diff(contrasts).reshape(*gaps.shape[:2], -1)
        credits = steps.take(self._turns.T + np.arange(self.count) * len(self.players), axis=2)
        return credits / 2 + self._main_effects, extremes

    def _chosen(self, queries: Rows, chosen: Ints) -> tuple[Floats, Floats]:
        credits = np.zeros((len(chosen), *self._main_effects.shape))
        extremes = np.empty(credits.shape[:2])
        for query, players in enumerate(chosen):
            cuts = np.hstack([self._turns[:, players], self._turns[:, players] + 1])
            contrasts, extremes[query] = self._contrasts(
                queries.take(slice(query, query + 1)), self._patches(cuts)
            )
            before, after = np.split(contrasts[0], 2, axis=2)
            credits[query][:, players] = (after - before).swapaxes(1, 2) / 2 + self._main_effects[:, players]
        return credits, extremes

    def _contrasts(
        self, queries: Rows, blocks: Sequence[Mapping[str, Patch]] | Iterator[Mapping[str, Patch]]
    ) -> tuple[Floats, Floats]:
        """The score with the players before a cut from the query, less that with only the others from it.

        The result is (queries, targets, draws, cuts), and the largest size of a score.
        """
        context, columns = self.baseline.context, self.baseline.columns
        parts = [np.empty((queries.shape[0], 0, len(context.targets)))]
        for patches in blocks:
            varied = {name: patched(queries.columns[name], p, columns[name]) for name, p in patches.items()}
            parts.append(context.predict(queries.vary(next(iter(patches.values())).samples, varied)))
        scores = np.concatenate(parts, axis=1).swapaxes(1, 2)
        both = scores.reshape(*scores.shape[:2], self.count, 2, scores.shape[2] // (2 * self.count))
        return both[:, :, :, 0] - both[:, :, :, 1], np.abs(scores).max(axis=2, initial=0)

    @cached_property
    def _kept(self) -> list[Mapping[str, Patch]]:
        return list(self._patches(self._cuts))

    def _patches(self, cuts: Ints) -> Iterator[Mapping[str, Patch]]:
        """Where each input takes the drawn row's value, in blocks of rows by draw, way and cut."""
        if not cuts.size:  # a single player gets the whole gap
            return
        step = max(1, self.baseline.context.rows_per_call // (2 * cuts.shape[1]))
        for start in range(0, self.count, step):
            block, patches = slice(start, start + step), {}
            for turns, names in zip(self._turns[block].T, self.players, strict=True):
                is_after = turns[:, None] >= cuts[block]
                places = np.flatnonzero(np.hstack([is_after, ~is_after]))
                for name in names:
                    drawn = across(
                        self.baseline.columns[name], self.rows[block][places // (2 * cuts.shape[1])]
                    )
                    patches[name] = Patch(2 * is_after.size, places, drawn.cells)
            yield patches

    def _controls(self) -> Floats:
        """Traits of each draw that bear on a player's credit, less their known means. The best come first."""
        baseline, shape = self.baseline, self._main_effects.shape
        lateness = np.linspace(-1, 1, len(self.players)) ** 2
        traits = [(lateness - lateness.mean())[self._turns.T], np.array(list(map(self._value, self.players)))]
        if baseline.scores is not None:
            mean, spread = (moment[:, None, None] for moment in baseline.moments)
            scale = np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)
            traits = [
                self._main_effects / scale,
                (baseline.scores[self.rows].T[:, None] - mean) / scale,
                *traits,
            ]
        controls = np.stack([np.broadcast_to(trait, shape) for trait in traits], axis=3)
        return controls[..., : self.count // _DRAWS_PER_CONTROL]

    def _value(self, names: Sequence[str]) -> Floats:
        column, shares = self.baseline.amounts[names[0]], self.baseline.shares
        if isinstance(column, Numbers):
            return standard_scores(column.values[:, 0], shares)[self.rows]
        is_commonest = column.codes[:, 0] == np.bincount(column.codes[:, 0], shares).argmax()
        return standard_scores(is_commonest.astype(np.float64), shares)[self.rows]
