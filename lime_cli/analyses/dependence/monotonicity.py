"""Whether the score of every row moves only one way along an input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from lime_cli.analyses.background import ReferenceRows
from lime_cli.analyses.base import ModelAnalysis, Survey, spread
from lime_cli.analyses.context import Context
from lime_cli.analyses.dependence.sweeps import at_every_point, sweep
from lime_cli.analyses.grids import Grid, find_input, spread_grid
from lime_cli.analyses.verdicts import Verdict
from lime_cli.data.inputs import Interval, spoken
from lime_cli.errors import ModelError, listing
from lime_cli.rows import Floats
from lime_cli.tables import MONOTONICITY, Piece

_ROWS, _QUANTILES, _EVEN_POINTS = 1000, 200, 50
# A reversal counts as rounding below this share of the largest score, and this share of the scores' range.
_OF_SCORE, _OF_RANGE = 1e-6, 1e-3
_GATE = "monotonic"

Finding = dict[str, Any]  # a row of the table, and its range in words


class Monotonicity(ModelAnalysis):
    """Each input is a part of the survey, from which both the table and the verdict follow."""

    tables = (MONOTONICITY.name,)
    parts = 1

    def __init__(self, context: Context) -> None:
        self._context = context
        self._rules = [(self._grid(name), way) for name, way in context.spec.gates.monotonic.items()]
        self.survey_parts = len(self._rules)
        self.rows_to_score = sum(len(grid) for grid, _ in self._rules) * min(_ROWS, len(context.reference))

    def _grid(self, name: str) -> Grid:
        """Dense where the rows are, and with even steps out to both ends."""
        item = find_input(self._context, name, key := f"gates.{_GATE}.{name}")
        if isinstance(item, Interval):
            grids = spread_grid(item, _QUANTILES), spread_grid(item, _EVEN_POINTS, is_uniform=True)
            values = np.concatenate([grid.numbers for grid in grids])
            return Grid(item.name, np.unique(values[~np.isnan(values)]))
        if not item.is_ordered:
            message = f"the levels of {item.name} have no order; give it level: ordinal and list its levels"
            raise self._context.plan.refuse(key, message)
        return Grid(item.name, item.levels)

    @cached_property
    def _sample(self) -> ReferenceRows:
        return ReferenceRows.of(self._context, self._context.acceptance.usable, _ROWS)

    def survey(self, part: int) -> list[Finding]:
        grid, way = self._rules[part]
        try:
            scores = np.concatenate([block for _, block in sweep(self._context, self._sample.rows, [grid])])
        except ModelError as error:
            message = f"The check that {grid.name} is monotonic failed. {str(error).rstrip('.')}"
            raise ModelError(f"{message}. Set min and max in input to values that the model takes") from error
        rows = at_every_point(self._sample.rows, [grid])
        scores[self._context.profile.rules.is_impossible(rows)] = np.nan  # a curve skips these points
        return [
            {"Target": target, "Variable": grid.name, "Direction": way, "Rows": len(self._sample)}
            | self._reversals(grid, scores[:, :, place], 1 if way == "up" else -1)
            for place, target in enumerate(self._context.targets)
        ]

    def _reversals(self, grid: Grid, scores: Floats, sign: int) -> Finding:
        # Rounding happens in the model's own output. Log-odds would magnify it.
        outputs = sign * (expit(scores) if self._context.is_log_odds else scores)
        known = np.zeros(1) if np.isnan(outputs).all() else outputs[~np.isnan(outputs)]
        rounding = min(_OF_SCORE * np.abs(known).max(), _OF_RANGE * np.ptp(known))
        is_wrong = _falls(outputs) > rounding
        if not is_wrong.any():
            places = dict.fromkeys(("From", "To", "WorstFrom", "WorstTo", "WorstRow"), "")
            return {"WrongShare": 0.0, "LargestReversal": np.nan, **places}
        falls = _falls(sign * scores) * is_wrong
        row, end = np.unravel_index(falls.argmax(), falls.shape)
        start = end - np.nanargmax(outputs[row, end::-1])
        steps = np.flatnonzero((np.diff(outputs) < -rounding).any(axis=0))
        ends = [steps.min(initial=start), (steps + 1).max(initial=end)]
        return {
            "WrongShare": float(np.average(is_wrong.any(axis=1), weights=self._sample.weights)),
            "From": grid.labels[ends[0]],
            "To": grid.labels[ends[1]],
            "Between": " and ".join(
                spoken(value, grid.values.dtype != object) for value in grid.values[ends].tolist()
            ),
            "LargestReversal": float(falls[row, end]),
            "WorstFrom": grid.labels[start],
            "WorstTo": grid.labels[end],
            "WorstRow": str(self._sample.frame.index[row] + 1),
        }

    def analyse(self, part: int, survey: Survey) -> Sequence[Mapping[str, Piece]]:
        return [
            {
                MONOTONICITY.name: spread(
                    {name: np.array([row[name] for row in rows], object) for name in MONOTONICITY.columns}
                )
            }
            for rows in zip(*survey, strict=True)
        ]

    def verdicts(self, survey: Survey) -> Sequence[Verdict]:
        rows = [row for by_target in survey for row in by_target]
        broken = sorted((row for row in rows if row["WrongShare"]), key=lambda row: -row["WrongShare"])
        finding = (
            f"The score moves only the stated way along {listing(grid.name for grid, _ in self._rules)}."
        )
        if broken:
            finding = listing(map(self._sentence, broken), 5, " ")
        return [Verdict(_GATE, 0, not broken, len(broken), len(rows), finding)]

    def _sentence(self, row: Finding) -> str:
        score = f"The score of {row['Target']}" if len(self._context.targets) > 1 else "The score"
        return (
            f"{score} {'falls' if row['Direction'] == 'up' else 'rises'} as {row['Variable']} goes up, "
            f"between {row['Between']}, in {100 * row['WrongShare']:.3g}% of the "
            f"reference rows, by up to {row['LargestReversal']:.3g}."
        )


def _falls(curves: Floats) -> Floats:
    """How far each point lies below the highest before it, so that many small steps count as one."""
    return np.asarray(np.nan_to_num(np.fmax.accumulate(curves, axis=1) - curves))
