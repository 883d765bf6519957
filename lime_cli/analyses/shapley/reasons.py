"""Why each query scores as it does: its gap to a baseline, shared among the inputs."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lime_cli import flags
from lime_cli.analyses.base import Analysis, Batch, cases, spread
from lime_cli.analyses.context import Context
from lime_cli.analyses.shapley.ranking import Effects, Ranking
from lime_cli.analyses.shapley.shares import Shapley
from lime_cli.analyses.shapley.wording import find_players
from lime_cli.rows import Objects
from lime_cli.spec.effects import Reasons
from lime_cli.tables import FLAG_SEPARATOR, REASON_EFFECTS, REASON_GAPS, REASONS, Piece


class ReasonFinder(Analysis):
    tables = (REASONS.name, REASON_EFFECTS.name, REASON_GAPS.name)

    def __init__(self, context: Context, options: Reasons) -> None:
        self.context, self.options = context, options
        self._players = find_players(context, options)
        self._names = np.array([player.name for player in self._players], dtype=object)
        self.shapley = Shapley(context, {player.name: player.inputs for player in self._players}, options)
        self.rows_per_query, self.batch_size = self.shapley.rows_per_query, self.shapley.batch_size

    def analyse(self, batch: Batch) -> Mapping[str, Piece]:
        shares = self.shapley.shares(batch)
        effects, ranking = shares.effects, Ranking(shares.effects, self.options)
        ties, clipped = self._ties(ranking), np.where(shares.is_clipped, flags.CLIPPED.name, "")[..., None]
        left_out = flags.ROWS_LEFT_OUT.about(sorted(self.shapley.baseline(batch.rows).refused))
        doubts = np.concatenate([np.where(ranking.decides, ties, ""), clipped], axis=2)
        listed = np.argsort([self.context.listed.index(player.inputs[0]) for player in self._players])
        each = {"Effect": effects.values[..., listed], "StdErr": effects.errors[..., listed]}
        gaps = {
            "ModelPrediction": batch.predictions,
            "Baseline": shares.baseline,
            "Gap": batch.predictions - shares.baseline,
            "Direction": self.options.direction,
            "Reasons": ranking.ranks.max(axis=2),
            "Orderings": shares.orderings[:, None],
            "Flags": _query_flags(batch, doubts, left_out),
        }
        if shares.is_clipped.any():
            ties = ties + np.where((ties != "") & (clipped != ""), FLAG_SEPARATOR, "") + clipped
        return {
            REASONS.name: self._reasons(batch, effects, ranking, ties),
            REASON_EFFECTS.name: spread(
                {**cases(self.context, batch, 3), "Variable": self._names[listed], **each}
            ),
            REASON_GAPS.name: spread({**cases(self.context, batch, 2), **gaps}),
        }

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
            "Target": np.array(self.context.targets, dtype=object)[targets],
            "Rank": ranking.ranks[places],
            "Variable": self._names[players],
            "QueryValue": np.array([player.value(values) for player, values in found], dtype=object),
            "Effect": effects.values[queries, targets, players],
            "StdErr": effects.errors[queries, targets, players],
            "Text": np.array([player.text(values) for player, values in found], dtype=object),
            "Flags": ties[places],
        }


def _query_flags(batch: Batch, found: Objects, left_out: tuple[str, ...]) -> Objects:
    cells = [
        [FLAG_SEPARATOR.join([*doubts, *filter(None, places), *left_out]) for places in by_target]
        for doubts, by_target in zip(batch.flags, found, strict=True)
    ]
    return np.array(cells, dtype=object)
