"""How strongly each pair of inputs interacts, and the curves of the strongest pairs.

A row takes two inputs from another row: one, the other, and both. Unless they interact, the change from both
is the sum of the other two. A quarter of the mean square of what is left is the variance of all that needs
both inputs (Liu and Owen's superset importance). It takes one call a row, where Friedman's H takes one for
every two rows, and it also sees a pair whose interaction depends on a third input.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from math import comb

import numpy as np

from lime_cli.analyses.background import INPUTS_PER_CALL, draw, mix
from lime_cli.analyses.base import ModelAnalysis, Survey, spread
from lime_cli.analyses.context import Context
from lime_cli.analyses.dependence.averages import POINTS_IN_A_PAIR, Dependence
from lime_cli.errors import ModelError
from lime_cli.rows import Floats, Rows
from lime_cli.tables import DEPENDENCE, DEPENDENCE_SUMMARY, INTERACTIONS, Piece

_MOST_INPUTS = 40  # those that move the score most, since no pair is stronger than either of its inputs
_ROUNDING, _WORTH_A_CURVE = 1e-5, 0.02
# Where the spec does not ask for them, the ranking gets this share of the rows that the curves take ...
_SHARE_OF_WORK, _FEWEST_ROWS = 0.2, 100
# ... and so many pairs get a coarse curve.
_PAIRS, _COARSE_POINTS, _COARSE_ROWS = 2, 10, 200


class Interactions(ModelAnalysis):
    """The survey has a part for the pairs of each input. The first part after it is the table."""

    tables = (INTERACTIONS.name, DEPENDENCE.name, DEPENDENCE_SUMMARY.name)

    def __init__(self, context: Context, curves: Dependence) -> None:
        self._context, self._curves, options = context, curves, curves.options
        self._is_asked = bool(options.interactions or options.pairs)
        count = min(len(curves.inputs), _MOST_INPUTS)
        trials = len(curves.inputs) + comb(count, 2)
        affordable = max(
            _FEWEST_ROWS, min(options.sample_size, int(_SHARE_OF_WORK * curves.rows_to_score / trials))
        )
        self._count = max(_FEWEST_ROWS, options.sample_size) if self._is_asked else affordable
        pairs = _PAIRS * (not options.variables) if options.pairs is None else options.pairs
        self.survey_parts, self.parts = count - 1, 1 + min(pairs, comb(count, 2))
        points, rows = options.n_bins or POINTS_IN_A_PAIR, options.sample_size
        if not options.pairs:
            points, rows = min(points, _COARSE_POINTS), min(rows, _COARSE_ROWS)
        grid = "uniform" if options.grid == "uniform" else "quantile"  # a listed grid is for its own curves
        self._pair_options = options.model_copy(update={"grid": grid, "n_bins": points, "sample_size": rows})
        for_a_pair = points**2 * min(rows, len(context.reference))
        self.rows_to_score = trials * self._count + (self.parts - 1) * for_a_pair

    def survey(self, part: int) -> list[tuple[str, str, list[float], list[float]]] | None:
        """Pairs, each with its strength and standard error by target. None if the model refuses the rows."""
        with self._unless_refused():
            first, *others = list(self._alone)[part:]
            changes = self._changes([(first, other) for other in others])
            left = changes - self._alone[first][:, None] - np.stack([self._alone[n] for n in others], axis=1)
            strengths, errors = _root_of_ratio(left**2 / 4, (self._scores - self._scores.mean(axis=0)) ** 2)
            return [
                (first, *found) for found in zip(others, strengths.tolist(), errors.tolist(), strict=True)
            ]
        return None

    def analyse(self, part: int, survey: Survey) -> Sequence[Mapping[str, Piece]]:
        # A ranking with gaps could pass over the strongest pair.
        pairs = [] if None in survey else [pair for found in survey for pair in found]
        targets = self._context.targets
        if part == 0 and pairs:
            return [{INTERACTIONS.name: self._ranking(pairs, place)} for place in range(len(targets))]
        drawn = {frozenset(entry) for entry in self._curves.entries}
        wanted = [p for p in pairs if frozenset(p[:2]) not in drawn and max(p[2]) >= _WORTH_A_CURVE]
        if 0 < part <= len(wanted):
            names = sorted(wanted, key=lambda pair: -max(pair[2]))[part - 1][:2]
            options = self._pair_options.model_copy(update={"variables": [list(names)]})
            with self._unless_refused():
                return Dependence(self._context, options).analyse(0, ())
        return [{} for _ in targets]

    @contextmanager
    def _unless_refused(self) -> Iterator[None]:
        """What the spec did not ask for must not end the run."""
        try:
            yield
        except ModelError as error:
            if self._is_asked:
                raise ModelError(f"Ranking or drawing the pairs of inputs failed. {error}") from error

    def _ranking(self, pairs: Sequence[Sequence[Sequence[object]]], target: int) -> Piece:
        first, second, strengths, errors = (np.array(column) for column in zip(*pairs, strict=True))
        order = np.argsort(-strengths[:, target], kind="stable")
        names = {
            "Target": self._context.targets[target],
            "Variable": first[order],
            "Variable2": second[order],
        }
        return spread({**names, "Strength": strengths[order, target], "StdErr": errors[order, target]})

    @cached_property
    def _rows(self) -> tuple[Rows, Rows]:
        """Reference rows, and for each the one that it takes values from."""
        context, generator = self._context, self._context.generator("interactions")
        usable = generator.permutation(context.acceptance.usable)
        own, others = (
            context.reference.iloc[
                generator.permutation(usable[draw(context.weights[usable], self._count, generator)])
            ]
            for _ in range(2)
        )
        return Rows.from_frame(own), Rows.from_frame(others)

    @cached_property
    def _scores(self) -> Floats:
        return self._context.predict(self._rows[0])

    @cached_property
    def _alone(self) -> dict[str, Floats]:
        """The change that each leading input makes by itself: (rows, targets)."""
        names = list(self._curves.inputs)
        changes = self._changes([(name,) for name in names])
        sizes = np.nansum(changes**2, axis=0)
        shares = sizes / sizes.sum(axis=0).clip(1e-300)
        leading = np.argsort(-shares.max(axis=1), kind="stable")[:_MOST_INPUTS]
        return {names[place]: changes[:, place] for place in np.sort(leading)}

    def _changes(self, trials: Sequence[tuple[str, ...]]) -> Floats:
        """What taking each set of inputs from the other row does to the score: (rows, trials, targets).

        It is NaN where the row would break a constraint.
        """
        (own, others), parts = self._rows, []
        for start in range(0, len(trials), INPUTS_PER_CALL):
            some = trials[start : start + INPUTS_PER_CALL]
            varied = {
                name: mix(
                    np.array([[name not in trial for trial in some]]), own.columns[name], others.columns[name]
                )
                for name in dict.fromkeys(name for trial in some for name in trial)
            }
            changes = self._context.predict(rows := own.vary(len(some), varied)) - self._scores
            changes[self._context.profile.rules.is_impossible(rows)] = np.nan
            parts.append(changes)
        return np.concatenate(parts, axis=1)


def _root_of_ratio(above: Floats, below: Floats) -> tuple[Floats, Floats]:
    """The root of a ratio of two means over the first axis, and its standard error by the delta method."""
    scale = np.where(below.any(axis=0), below.mean(axis=0), np.inf)
    known = (~np.isnan(above)).sum(axis=0).clip(1)
    ratio = np.nansum(above, axis=0) / known / scale
    error = np.sqrt(np.nansum(((above - ratio * below) / scale) ** 2, axis=0)) / known
    is_real = (root := np.sqrt(ratio)) > _ROUNDING
    return root * is_real, error / (2 * root.clip(_ROUNDING)) * is_real
