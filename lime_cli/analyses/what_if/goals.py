"""For each query that misses the goal, what would have to change."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lime_cli import flags
from lime_cli.analyses.base import Analysis, Batch, spread
from lime_cli.analyses.context import Context
from lime_cli.analyses.decisions import adverse_direction, cutoff_score
from lime_cli.analyses.grids import find_input, labels
from lime_cli.analyses.what_if.moves import moves_of
from lime_cli.analyses.what_if.search import Changes, Search, Threshold, pair_points
from lime_cli.data.inputs import Input, Interval, spoken
from lime_cli.data.relations import find_relations
from lime_cli.errors import ModelError, listing
from lime_cli.rows import Ints
from lime_cli.spec.analyses import Direction, Goal, WhatIf
from lime_cli.tables import FLAG_SEPARATOR, MISSING_LEVEL, SUGGESTIONS, Piece, joined

_NO_CHANGE: dict[str, Any] = {
    "Rank": 1,
    **dict.fromkeys(("Variable", "QueryValue", "Value", "Variable2", "QueryValue2", "Value2"), ""),
    "NewPrediction": np.nan,
    "Distance": np.nan,
}


class Suggestions(Analysis):
    tables = (SUGGESTIONS.name,)

    def __init__(self, context: Context, inputs: Sequence[Input], options: WhatIf, goal: Goal) -> None:
        self.context = context
        self._side = goal.side or ("below" if adverse_direction(context, None) == "up" else "above")
        score = cutoff_score(context, goal.value, "whatIf.goal")
        self._goal = Threshold(score, 1 if self._side == "above" else -1, is_inclusive=goal.value is None)
        directions = dict(_directions(context, inputs, options))
        self._inputs = {item.name: item for item in _free_to_change(context, inputs)}
        self._moves = [
            moves_of(item, options.n_bins, directions.get(name)) for name, item in self._inputs.items()
        ]
        self.rows_per_query = sum(len(item.candidates) for item in self._moves)
        in_pairs = (len(inputs) * pair_points(len(inputs))) ** 2 // 2
        self.batch_size = max(1, 4 * context.rows_per_call // (self.rows_per_query + in_pairs))

    def analyse(self, batch: Batch) -> Mapping[str, Piece]:
        is_met = self._goal.is_met(batch.predictions[:, 0])
        search = Search(self.context, self._moves, self._goal, batch.rows)
        try:
            found = search.run(np.flatnonzero(~is_met))
        except ModelError as error:
            raise ModelError(f"The search for the goal failed. {error}") from error
        names = listing(item.name for item in self._moves)
        some = "one or two of " if len(self._moves) > 1 else ""
        none = f"No change to {some}{names} was found that reaches the goal."
        unhelped = np.setdiff1d(np.flatnonzero(~is_met), np.concatenate([c.queries for c in found]))
        rows = dict(
            joined(
                [
                    _unchanged(np.flatnonzero(is_met), "met", "The goal is met already."),
                    _unchanged(unhelped, "none", none),
                    *(self._changed(batch, changes) for changes in found),
                ]
            )
        )
        queries = rows.pop("query")
        cases = {"QueryID": batch.ids[queries], "ModelPrediction": batch.predictions[queries, 0]}
        is_clipped = self.context.is_clipped(np.array([cases["ModelPrediction"], rows["NewPrediction"]]))
        doubts = [
            (*own, flags.CLIPPED.name) if clipped else own
            for own, clipped in zip(batch.flags[queries], is_clipped[0] | is_clipped[1], strict=True)
        ]
        rows["Flags"] = np.array(list(map(FLAG_SEPARATOR.join, doubts)), object)
        goal = {"Target": self.context.targets[0], "Side": self._side, "Goal": self._goal.value}
        order = np.argsort(queries, kind="stable")
        return {SUGGESTIONS.name: {name: cells[order] for name, cells in spread(cases | goal | rows).items()}}

    def _changed(self, batch: Batch, changes: Changes) -> Piece:
        changes, places = changes.ranked()
        # For each row and each of its two changes: the input, the query's value and the new value.
        cells = np.full((len(places), 2, 3), "", dtype=object)
        for place, item in enumerate(self._moves):
            rows, ways = np.nonzero(changes.inputs == place)
            cells[rows, ways, 0] = item.name
            cells[rows, ways, 1] = labels(batch.rows.flat(item.name), self._inputs[item.name])[
                changes.queries[rows]
            ]
            cells[rows, ways, 2] = item.labels(changes.values[rows, ways])
        # A closer look at a pair may find that one of the two need not move after all.
        cells[(cells[:, :, 1] == cells[:, :, 2])] = ""
        cells = np.where(cells[:, :1, :1] == "", cells[:, ::-1], cells)
        names = [name + suffix for suffix in ("", "2") for name in ("Variable", "QueryValue", "Value")]
        return {
            "query": changes.queries,
            "Outcome": np.where(cells[:, 1, 0] == "", "one change", "two changes").astype(object),
            "Rank": places + 1,
            **dict(zip(names, cells.reshape(-1, 6).T, strict=True)),
            "NewPrediction": changes.scores,
            "Distance": changes.distances,
            "Text": np.array([self._sentence(row) for row in cells], dtype=object),
        }

    def _sentence(self, changes: Sequence[Sequence[str]]) -> str:
        return f"Change {' and '.join(self._clause(*change) for change in changes if change[0])}."

    def _clause(self, name: str, old: str, new: str) -> str:
        """The new value keeps every digit, as a rounded one might miss the goal."""
        if old == MISSING_LEVEL:
            return f"{name}, which is missing, to {new}"
        item = self._inputs[name]
        is_amount = isinstance(item, Interval) and old not in map(item.label, item.special)
        rounded = spoken(float(old), is_interval=True) if is_amount else old
        return f"{name} from {old if rounded == new else rounded} to {new}"


def _free_to_change(context: Context, inputs: Sequence[Input]) -> list[Input]:
    """Those that no other column of the model is computed from without the spec's saying so."""
    profile, tied, formulas = context.profile, set(), []
    read = [
        name
        for name in profile.arguments.values()
        if name in context.reference and name not in profile.optional
    ]
    for column in find_relations(context.reference[read], profile.rules.codes):
        if names := {column.name, *column.formula.names} & {item.name for item in inputs}:
            tied |= names
            formulas.append(f"{column.name}: {column.formula.text}")
    if not tied:
        return list(inputs)
    message = f"changing {listing(sorted(tied))} would leave a computed column stale; "
    message += f"add derived: {{{', '.join(formulas)}}}"
    if len(tied) == len(inputs):
        raise context.plan.refuse("whatIf.variables", message)
    context.notes["whatIf.variables"] = f"Some suggestions are left out, because {message}."
    return [item for item in inputs if item.name not in tied]


def _unchanged(queries: Ints, outcome: str, text: str) -> Piece:
    return spread({"query": queries, "Outcome": outcome, **_NO_CHANGE, "Text": text})


def _directions(
    context: Context, inputs: Sequence[Input], options: WhatIf
) -> Iterator[tuple[str, Direction]]:
    for name, direction in options.direction.items():
        key = f"whatIf.direction.{name}"
        item = find_input(context, name, key)
        if item.name not in [other.name for other in inputs]:
            raise context.plan.refuse(key, f"{name} has a direction but may not change; add it to variables")
        if not (isinstance(item, Interval) or item.is_ordered):
            raise context.plan.refuse(key, f"{name} is nominal, so it has no direction; make it ordinal")
        yield item.name, direction
