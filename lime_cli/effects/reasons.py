"""Why each query scores as it does: its gap to a baseline, shared among the inputs."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lime_cli import flags
from lime_cli.effects.baseline import Baseline
from lime_cli.effects.orderings import Orderings
from lime_cli.effects.pieces import cases, spread
from lime_cli.effects.shapley import Effects, Ranking
from lime_cli.effects.wording import find_players
from lime_cli.errors import DataError, LimeError, ModelError
from lime_cli.rows import Floats, Ints, Objects
from lime_cli.setting import Batch, Setting
from lime_cli.spec.effects import Cutoff, Reasons
from lime_cli.tables import FLAG_SEPARATOR, REASON_EFFECTS, REASON_GAPS, REASONS, Piece

# The orderings of each round. All queries get the first; those whose list of reasons is in doubt, the
# second; those whose first reason is still in doubt, the third.
_ROUNDS = (256, 768, 3072)
# Among many players, the later rounds measure only a query's reasons and this many that come next.
_RUNNERS_UP = 6
_CELLS_PER_BATCH = 4_000_000


class ReasonFinder:
    tables = (REASONS.name, REASON_EFFECTS.name, REASON_GAPS.name)

    def __init__(self, setting: Setting, options: Reasons) -> None:
        self.setting, self.options = setting, options
        self._cutoff = options.baseline if isinstance(options.baseline, Cutoff) else None
        self._players = find_players(setting, options)
        self._names = np.array([player.name for player in self._players], dtype=object)
        self._counts = (options.orderings,) if options.orderings else _ROUNDS
        self._baseline: Baseline | None = None
        self._rounds: dict[int, Orderings] = {}
        players = len(self._players)
        self._contenders = len(setting.targets) * (options.count + _RUNNERS_UP)
        later = min(players - 1, 2 * self._contenders) * sum(self._counts[1:2])
        self.rows_per_query = 2 * ((players - 1) * self._counts[0] + later)
        cells = len(setting.targets) * players * max(players, *self._counts)
        self.batch_size = int(np.clip(_CELLS_PER_BATCH // cells, 1, 256))

    def analyse(self, batch: Batch) -> Mapping[str, Piece]:
        baseline = self._baseline = self._baseline or self._open_baseline(batch)
        try:
            scores = baseline.scores(batch.rows)
            means = np.broadcast_to(baseline.shares @ scores, batch.predictions.shape)
            effects, ranking, counts = self._sample(batch, baseline, scores, means)
        except ModelError as error:
            raise ModelError(
                f"Reasons mix the query with reference rows, and that failed. {error}"
            ) from error
        ties = self._ties(ranking)
        listed = np.argsort([self.setting.listed.index(player.inputs[0]) for player in self._players])
        each = {"Effect": effects.values[..., listed], "StdErr": effects.errors[..., listed]}
        gaps = {
            "ModelPrediction": batch.predictions,
            "Baseline": means,
            "Gap": batch.predictions - means,
            "Direction": self.options.direction,
            "Reasons": ranking.ranks.max(axis=2),
            "Orderings": counts[:, None],
            "Flags": _query_flags(batch, baseline, np.where(ranking.decides, ties, "")),
        }
        return {
            REASONS.name: self._reasons(batch, effects, ranking, ties),
            REASON_EFFECTS.name: spread(
                {**cases(self.setting, batch, 3), "Variable": self._names[listed], **each}
            ),
            REASON_GAPS.name: spread({**cases(self.setting, batch, 2), **gaps}),
        }

    def _open_baseline(self, batch: Batch) -> Baseline:
        try:
            return Baseline(self.setting, self._cutoff, batch.rows.take(slice(1)))
        except (ModelError, DataError) as error:  # no query is at fault, so the run stops
            raise LimeError(f"Reasons need the scores of the reference rows. {error}") from error

    def _orderings(self, baseline: Baseline, turn: int) -> Orderings:
        if turn not in self._rounds:
            players = [player.inputs for player in self._players]
            generator = self.setting.generator(f"orderings {turn}")
            self._rounds[turn] = Orderings(baseline, players, self._counts[turn], generator)
        return self._rounds[turn]

    def _sample(
        self, batch: Batch, baseline: Baseline, scores: Floats, means: Floats
    ) -> tuple[Effects, Ranking, Ints]:
        """Round after round for the queries in doubt. Returns also how many orderings each one got."""
        shape = (*means.shape, len(self._players))
        totals, squares = np.zeros(shape), np.zeros((*shape, shape[2]))
        counts = np.zeros((len(batch), 1, shape[2]), int)
        queries, chosen = np.arange(len(batch)), None
        for turn, count in enumerate(self._counts):
            values, covariance = self._orderings(baseline, turn).estimate(
                batch.rows.take(queries),
                batch.predictions[queries],
                scores[queries] if len(scores) > 1 else scores,
                chosen,
            )
            totals[queries] += count * values
            squares[queries] += count**2 * covariance
            counts[queries[:, None], 0, np.arange(shape[2]) if chosen is None else chosen] += count
            pooled = Effects(totals / counts, squares / (counts[..., None] * counts[..., None, :]))
            effects = pooled.adding_up_to(batch.predictions - means)
            ranking = Ranking(effects, self.options, np.abs(batch.predictions) + np.abs(means))
            first, any_other = ranking.doubts()
            if not len(queries := np.flatnonzero(first if turn else any_other)):
                break
            if 2 * self._contenders < shape[2] - 1:  # a player alone takes two scores instead of one
                chosen = ranking.leaders(self._contenders)[queries]
        return effects, ranking, counts.max(axis=(1, 2))

    def _ties(self, ranking: Ranking) -> Objects:
        ties = np.full(ranking.players.shape, "", dtype=object)
        for query, target, place in zip(*np.nonzero(ranking.is_tied), strict=True):
            [ties[query, target, place]] = flags.NEAR_TIE.about(
                self._names[ranking.players[query, target, place : place + 2]]
            )
        return ties

    def _reasons(self, batch: Batch, effects: Effects, ranking: Ranking, ties: Objects) -> Piece:
        queries, targets, _ = places = np.nonzero(ranking.ranks)
        players = ranking.players[places]
        shown = {name: batch.rows.flat(name) for p in set(players) for name in self._players[p].inputs}
        found = [
            (self._players[player], [shown[name][query] for name in self._players[player].inputs])
            for query, player in zip(queries, players, strict=True)
        ]
        return {
            "QueryID": batch.ids[queries],
            "Target": np.array(self.setting.targets, dtype=object)[targets],
            "Rank": ranking.ranks[places],
            "Variable": self._names[players],
            "QueryValue": np.array([player.value(values) for player, values in found], dtype=object),
            "Effect": effects.values[queries, targets, players],
            "StdErr": effects.errors[queries, targets, players],
            "Text": np.array([player.text(values) for player, values in found], dtype=object),
            "Flags": ties[places],
        }


def _query_flags(batch: Batch, baseline: Baseline, ties: Objects) -> Objects:
    left_out = flags.ROWS_LEFT_OUT.about(sorted(baseline.refused))
    cells = [
        [FLAG_SEPARATOR.join([*doubts, *filter(None, places), *left_out]) for places in by_target]
        for doubts, by_target in zip(batch.flags, ties, strict=True)
    ]
    return np.array(cells, dtype=object)
