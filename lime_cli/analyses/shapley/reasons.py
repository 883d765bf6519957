"""Why each query scores as it does: its gap to a baseline, shared out, ranked and put in words."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

import numpy as np

from lime_cli import flags
from lime_cli.analyses.base import Analysis, Batch, cases, spread
from lime_cli.analyses.context import Context
from lime_cli.analyses.decisions import adverse_direction, cutoff_score, is_adverse
from lime_cli.analyses.shapley.ranking import Ranking
from lime_cli.analyses.shapley.shares import Shapley, Shares
from lime_cli.analyses.shapley.wording import find_players
from lime_cli.rows import Ints, Objects
from lime_cli.spec.analyses import Cutoff, Reasons
from lime_cli.tables import FLAG_SEPARATOR, NOTICES, REASON_EFFECTS, REASON_GAPS, REASONS, Piece


class ReasonFinder(Analysis):
    """With a decision, only the adverse queries get reasons, and each of them a notice."""

    def __init__(self, context: Context, options: Reasons) -> None:
        baseline = Cutoff() if options.baseline == "cutoff" else options.baseline
        if isinstance(baseline, Cutoff):
            baseline = baseline.model_copy(
                update={"cutoff": cutoff_score(context, baseline.cutoff, "reasons.baseline")}
            )
        self.context, self._players = context, find_players(context, options)
        resolved = {"direction": adverse_direction(context, options.direction), "baseline": baseline}
        self.options = options = options.model_copy(update=resolved)
        self.tables = (REASONS.name, REASON_EFFECTS.name, REASON_GAPS.name)
        if context.spec.decision:
            self.tables += (NOTICES.name,)
        self._names = np.array([player.name for player in self._players], dtype=object)
        self.shapley = Shapley(context, {player.name: player.inputs for player in self._players}, options)
        self._of_members = self.shapley.ungrouped() if options.groups else self.shapley
        self.rows_per_query, self.batch_size = self.shapley.rows_per_query, self.shapley.batch_size

    def analyse(self, batch: Batch) -> Mapping[str, Piece]:
        spec = self.context.spec
        adverse = np.flatnonzero(is_adverse(spec.decision, spec.scale, batch.predictions[:, 0]))
        if not len(adverse):
            return {NOTICES.name: self._notices(batch.take(adverse), {}, np.empty(0, object))}
        shares, batch = self.shapley.shares_of(batch, adverse), batch.take(adverse)
        effects, ranking = shares.effects, Ranking(shares.effects, self.options)
        ties = self._ties(ranking)
        clipped = np.where(shares.is_clipped, flags.CLIPPED.name, "")[..., None]
        doubts = np.concatenate([np.where(ranking.decides, ties, ""), clipped], axis=2)
        listed = np.argsort([self.context.listed.index(player.inputs[0]) for player in self._players])
        each = {"Effect": effects.values[..., listed], "StdErr": effects.errors[..., listed]}
        notes = self._why_no_more(ranking)
        gaps = {
            "ModelPrediction": batch.predictions,
            "Baseline": shares.baseline,
            "Gap": batch.predictions - shares.baseline,
            "Direction": self.options.direction,
            "Reasons": ranking.ranks.max(axis=2),
            "Orderings": shares.orderings[:, None],
            "Flags": self._query_flags(batch, doubts),
            "Note": notes,
        }
        if shares.is_clipped.any():
            ties = ties + np.where((ties != "") & (clipped != ""), FLAG_SEPARATOR, "") + clipped
        reasons = self._reasons(batch, shares, ranking, ties)
        pieces = {
            REASONS.name: reasons,
            REASON_EFFECTS.name: spread(
                {**cases(self.context, batch, 3), "Variable": self._names[listed], **each}
            ),
            REASON_GAPS.name: spread({**cases(self.context, batch, 2), **gaps}),
        }
        if self.context.spec.decision:
            found = {**reasons, "query": np.nonzero(ranking.ranks)[0]}
            pieces[NOTICES.name] = self._notices(batch, found, notes[:, 0].copy())
        return pieces

    def _ties(self, ranking: Ranking) -> Objects:
        ties = np.full(ranking.players.shape, "", dtype=object)
        for query, target, place in zip(*np.nonzero(ranking.is_tied), strict=True):
            [ties[query, target, place]] = flags.NEAR_TIE.about(
                self._names[ranking.players[query, target, place : place + 2]]
            )
        return ties

    def _why_no_more(self, ranking: Ranking) -> Objects:
        given, way = ranking.ranks.max(axis=2), self.options.direction
        causes = [
            f"No {{}}input pushes the score {way}.",
            f"Every {{}}input that pushes the score {way} weighs too little to be a reason.",
            f"Every {{}}input that may push the score {way} is within the sampling error.",
        ]
        texts = np.array([[cause.format(other) for cause in causes] for other in ("", "other ")], object)
        return np.where(given < self.options.count, texts[np.minimum(given, 1), ranking.left_out], "")

    def _query_flags(self, batch: Batch, found: Objects) -> Objects:
        left_out = flags.ROWS_LEFT_OUT.about(sorted(self.shapley.baseline.refused))
        cells = [
            [FLAG_SEPARATOR.join([*doubts, *filter(None, places), *left_out]) for places in by_target]
            for doubts, by_target in zip(batch.flags, found.tolist(), strict=True)
        ]
        return np.array(cells, dtype=object)

    def _reasons(self, batch: Batch, shares: Shares, ranking: Ranking, ties: Objects) -> Piece:
        queries, targets, _ = places = np.nonzero(ranking.ranks)
        players = ranking.players[places]
        texts = np.empty((len(players), 3), object)
        for place in np.unique(players).tolist():
            rows, player = np.flatnonzero(players == place), self._players[place]
            columns = (batch.rows.flat(name)[queries[rows]].tolist() for name in player.inputs)
            values = list(zip(*columns, strict=True))
            drivers = self._drivers(batch, place, values, queries[rows], targets[rows])
            texts[rows] = list(map(cache(player.describe), values, drivers))
        return {
            "QueryID": batch.ids[queries],
            "Target": np.array(self.context.targets, dtype=object)[targets],
            "Rank": ranking.ranks[places],
            "Variable": self._names[players],
            "QueryValue": texts[:, 0],
            "Effect": shares.effects.values[queries, targets, players],
            "StdErr": shares.effects.errors[queries, targets, players],
            "Text": texts[:, 2],
            "Flags": ties[places],
            "Code": texts[:, 1],
        }

    def _drivers(
        self, batch: Batch, place: int, values: list[tuple[object, ...]], queries: Ints, targets: Ints
    ) -> list[int]:
        """For each reason, the member of the group that pushes the score most, if the wording needs it."""
        player, drivers = self._players[place], np.zeros(len(queries), int)
        if len(player.members) > 1 and len(asked := np.flatnonzero(list(map(player.needs_driver, values)))):
            shares = self._of_members.shares_of(batch, queries[asked])
            effects = shares.effects.values[np.arange(len(asked)), targets[asked]]
            members = [shares.names.index(name) for name in player.inputs]
            drivers[asked] = (effects[:, members] * self.options.sign).argmax(axis=1)
        return list(drivers.tolist())

    def _notices(self, batch: Batch, reasons: Piece, notes: Objects) -> Piece:
        cells = np.full((min(self.options.count, len(self._players)), 2, len(batch)), "", object)
        if reasons:
            cells[reasons["Rank"] - 1, :, reasons["query"]] = np.column_stack(
                [reasons["Code"], reasons["Text"]]
            )
        ranked = {
            f"{name}{rank}": pair[at]
            for rank, pair in enumerate(cells, 1)
            for at, name in enumerate(("Code", "Text"))
        }
        # A letter that rests on a doubtful value should be read before it is sent.
        for query in np.flatnonzero(batch.flags.astype(bool)):
            doubts = flags.sentences(FLAG_SEPARATOR.join(batch.flags[query]))
            notes[query] = " ".join([*doubts, notes[query]]).strip()
        return {"QueryID": batch.ids, "ModelPrediction": batch.predictions[:, 0], **ranked, "Note": notes}
