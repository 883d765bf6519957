"""The draws that all queries share, and how they are averaged.

A draw is a reference row and an ordering of the players (inputs, or groups of them). Going from the row to
the query, one player at a time, credits each with a step of the score. The ordering is also walked in
reverse, which is exact for any interaction of two players.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from lime_cli.effects.background import across, draw, mix, rows_per_call, score
from lime_cli.effects.baseline import Baseline
from lime_cli.rows import Floats, Ints, Rows

Players = Sequence[Sequence[str]]
_MOST_CONTROLS = 10  # for one player
_LEAST_SHARE = 0.03  # of rows with a level, for it to be a control
_MOST_DEVIATIONS = 4
_NO_SPREAD = 1e-6


class Orderings:
    def __init__(self, baseline: Baseline, players: Players, count: int, generator: np.random.Generator):
        self.baseline, self.players, self.count = baseline, players, count
        shuffled = generator.permutation(len(baseline.shares))
        self._rows = shuffled[draw(baseline.shares[shuffled], count, generator)]
        self._turns = generator.permuted(np.tile(np.arange(len(players), dtype=np.int16), (count, 1)), axis=1)
        self._fits = [_Regression(self._controls(player)) for player in range(len(players))]

    def estimate(
        self, queries: Rows, scores: Floats, baseline_scores: Floats, chosen: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """Effects (queries, targets, players) and the covariance of their errors.

        If some players are `chosen` for each query, the others get zeros.
        """
        if chosen is None:
            credits = self._credits(queries, scores, baseline_scores)
        else:
            credits = self._chosen_credits(queries, chosen)
        effects = np.empty(credits.shape[:3])
        for player, fit in enumerate(self._fits):
            effects[:, :, player], credits[:, :, player] = fit.mean_and_errors(credits[:, :, player])
        return effects, credits @ credits.swapaxes(2, 3)

    def _credits(self, queries: Rows, scores: Floats, baseline_scores: Floats) -> Floats:
        """Each player's step in each draw, averaged over both ways: (queries, targets, players, draws)."""
        gap = (scores[:, None] - baseline_scores[:, self._rows]).transpose(0, 2, 1)[..., None]
        cuts = np.tile(np.arange(1, len(self.players), dtype=np.int16), (self.count, 1))
        contrasts = np.concatenate([-gap, self._contrasts(queries, cuts), gap], axis=3)
        steps = np.diff(contrasts).reshape(*gap.shape[:2], -1) / 2
        return np.asarray(steps.take(self._turns.T + np.arange(self.count) * len(self.players), axis=2))

    def _chosen_credits(self, queries: Rows, chosen: Ints) -> Floats:
        credits = np.zeros((len(chosen), len(self.baseline.setting.targets), len(self.players), self.count))
        for query, players in enumerate(chosen):
            turns = self._turns[:, players]
            contrasts = self._contrasts(queries.take(slice(query, query + 1)), np.hstack([turns, turns + 1]))
            before, after = np.split(contrasts[0], 2, axis=2)
            credits[query][:, players] = (after - before).swapaxes(1, 2) / 2
        return credits

    def _contrasts(self, queries: Rows, cuts: Ints) -> Floats:
        """The score with the players before a cut from the query, less that with only the others from it.

        `cuts` has a row for each draw, and the result is (queries, targets, draws, cuts).
        """
        if not cuts.size:
            return np.empty((queries.shape[0], len(self.baseline.setting.targets), *cuts.shape))
        step = max(1, rows_per_call(self.baseline.setting) // (2 * cuts.shape[1]))
        blocks = [slice(start, start + step) for start in range(0, self.count, step)]
        both = np.concatenate([self._mixed_scores(queries, block, cuts[block]) for block in blocks], axis=2)
        return np.asarray(both[:, :, :, 0] - both[:, :, :, 1])

    def _mixed_scores(self, queries: Rows, block: slice, cuts: Ints) -> Floats:
        """Of shape (queries, targets, draws, both ways, cuts)."""
        setting, shape = self.baseline.setting, (len(cuts), 2, cuts.shape[1])
        is_before = self._turns[block].T[:, :, None] < cuts
        masks = np.stack([is_before, ~is_before], axis=2).reshape(len(self.players), len(cuts), -1)
        others = {name: across(column, self._rows[block]) for name, column in self.baseline.columns.items()}
        step, parts = max(1, rows_per_call(setting) // masks[0].size), []
        for start in range(0, queries.shape[0], step):
            some = queries.take(slice(start, start + step))
            varied = {
                name: mix(mask[None], some.columns[name], others[name])
                for mask, names in zip(masks, self.players, strict=True)
                for name in names
            }
            parts.append(score(setting, some.vary(masks[0].size, varied)))
        return np.concatenate(parts).transpose(0, 2, 1).reshape(queries.shape[0], -1, *shape)

    def _controls(self, player: int) -> Floats:
        """Traits of each draw that bear on the player's credit, less their known means."""
        shares, frame = self.baseline.shares, self.baseline.sample.frame
        traits = [trait for name in self.players[player] for trait in _traits(frame[name], shares)]
        lateness = np.linspace(-1, 1, len(self.players)) ** 2
        columns = [trait[self._rows] - shares @ trait for trait in traits[:_MOST_CONTROLS]]
        return np.column_stack([*columns, lateness[self._turns[:, player]] - lateness.mean()])


def _traits(values: pd.Series, shares: Floats) -> Iterator[Floats]:
    """None of them depends on where a number's zero lies, or on its unit or its sign."""
    if values.dtype != np.float64:
        codes = pd.factorize(values.to_numpy(dtype=object), use_na_sentinel=False)[0]
        masses = np.bincount(codes, shares)
        common = [code for code in np.argsort(-masses, kind="stable")[:6] if masses[code] >= _LEAST_SHARE]
        yield from ((codes == code).astype(float) for code in common)
    else:
        yield from _number_traits(values.to_numpy())


def _number_traits(values: Floats) -> Floats:
    """A row each for the standard score, being missing, the rank around the middle, and its square."""
    is_known = ~np.isnan(values)
    known = values[is_known]
    _, places, counts = np.unique(known, return_inverse=True, return_counts=True)
    traits = np.zeros((4, len(values)))
    traits[1] = ~is_known
    if len(counts) < 2:
        return traits[:0] if is_known.all() else traits
    scaled = (known - known.mean()) / known.std(ddof=1)
    traits[0, is_known] = scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    traits[2, is_known] = ((counts.cumsum() - counts / 2) / len(known) - 0.5)[places]
    traits[3] = traits[2] ** 2
    return traits


class _Regression:
    """The mean of the draws, corrected for how far their controls strayed from the known means."""

    def __init__(self, controls: Floats) -> None:
        count, offsets = len(controls), controls.mean(axis=0)
        basis, sizes, rotation = np.linalg.svd(controls - offsets, full_matrices=False)
        # The mean lies far outside of what the draws show in some directions, so those are not trusted.
        strays = rotation @ offsets / sizes.clip(min=_NO_SPREAD)
        is_sound = (sizes > _NO_SPREAD) & (strays**2 * count < 1)
        self._basis = np.column_stack([np.full(count, count**-0.5), basis[:, is_sound]])
        self._weights = 1 / count - basis[:, is_sound] @ strays[is_sound]
        leverages = (self._basis**2).sum(axis=1)
        self._influence = self._weights / (1 - leverages).clip(min=0.1)

    def mean_and_errors(self, credits: Floats) -> tuple[Floats, Floats]:
        """The last axis holds the draws. The squares of the errors add up to the variance of the mean."""
        residuals = credits - credits @ self._basis @ self._basis.T
        return credits @ self._weights, residuals * self._influence
