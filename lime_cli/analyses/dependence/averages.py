"""Partial dependence: the average of the ICE curves of a sample of reference rows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lime_cli import flags
from lime_cli.analyses.background import ReferenceRows
from lime_cli.analyses.base import ModelAnalysis, Survey, spread
from lime_cli.analyses.context import Context
from lime_cli.analyses.dependence.association import Associations
from lime_cli.analyses.dependence.means import RunningMean
from lime_cli.analyses.dependence.shapes import Shapes
from lime_cli.analyses.dependence.sweeps import at_every_point, points_of, sweep
from lime_cli.analyses.grids import Grid, find_input, labels, listed_grid, numbers, spread_grid
from lime_cli.data.inputs import Input
from lime_cli.errors import ModelError
from lime_cli.rows import Floats, Ints
from lime_cli.spec import limits
from lime_cli.spec.analyses import PartialDependence
from lime_cli.tables import DEPENDENCE, DEPENDENCE_SUMMARY, FLAG_SEPARATOR, ICE, ICE_ROWS, Piece

_POINTS, POINTS_IN_A_PAIR = 50, 20
_MOST_CURVES = 1000  # of one input, in the ICE table
_MOST_ICE_ROWS = 2_000_000
_STRONG_CORRELATION = 0.7
_KEY = "partialDependence"


@dataclass(frozen=True, eq=False)
class _Curves:
    """The predictions along one input, or over a pair."""

    grids: list[Grid]
    mean: Floats  # (points, targets)
    error: Floats
    extremes: Floats  # the largest size of a score, by target
    shown: Floats  # (rows, points, targets), for the first rows of the sample


class Dependence(ModelAnalysis):
    """Each input or pair is a part."""

    tables = (DEPENDENCE.name, DEPENDENCE_SUMMARY.name, ICE.name, ICE_ROWS.name)

    def __init__(self, context: Context, options: PartialDependence) -> None:
        self.context, self.options = context, options
        self.inputs: dict[str, Input] = {}
        self.entries = list(dict.fromkeys(self._find_entries()))
        self._listed = {grid.name: grid for grid in self._listed_grids()}
        self._grids = [[self._grid(name, len(entry)) for name in entry] for entry in self.entries]
        self._points = [math.prod(map(len, grids)) for grids in self._grids]
        if max(self._points) > limits.PAIR_POINTS:
            message = f"a pair may have at most {limits.PAIR_POINTS:,} grid points; lower nBins or list fewer"
            raise context.plan.refuse(_KEY, message)
        self.parts = len(self._grids)
        self.rows_to_score = sum(self._points) * min(options.sample_size, len(context.reference))

    def analyse(self, part: int, survey: Survey) -> Sequence[Mapping[str, Piece]]:
        curves = self._curves([self._with_missing(grid) for grid in self._grids[part]])
        return [dict(self._describe(curves, target)) for target in range(len(self.context.targets))]

    def _find_entries(self) -> Iterator[tuple[str, ...]]:
        for place, entry in enumerate(self.options.variables or self.context.listed):
            key = f"{_KEY}.variables.{place}"
            items = [find_input(self.context, n, key) for n in ([entry] if isinstance(entry, str) else entry)]
            if len({item.name for item in items}) < len(items):
                raise self.context.plan.refuse(key, "a pair needs two different inputs")
            self.inputs.update({item.name: item for item in items})
            yield tuple(item.name for item in items)

    def _listed_grids(self) -> Iterator[Grid]:
        for name, texts in ({} if isinstance(self.options.grid, str) else self.options.grid).items():
            key = f"{_KEY}.grid.{name}"
            item = find_input(self.context, name, key)
            if item.name not in self.inputs:
                raise self.context.plan.refuse(key, f"{name} has a grid but no curve; add it to variables")
            try:
                yield listed_grid(item, texts)
            except ValueError as error:
                raise self.context.plan.refuse(key, str(error)) from None

    def _grid(self, name: str, ways: int) -> Grid:
        if name in self._listed:
            return self._listed[name]
        count = self.options.n_bins or (_POINTS if ways == 1 else POINTS_IN_A_PAIR)
        return spread_grid(self.inputs[name], count, self.options.grid == "uniform")

    def _with_missing(self, grid: Grid) -> Grid:
        is_wanted = self.inputs[grid.name].missing_share and grid.name not in self._listed
        return grid.with_missing() if is_wanted and grid.name not in self.context.acceptance.refused else grid

    @cached_property
    def _sample(self) -> ReferenceRows:
        return ReferenceRows.of(self.context, self.context.acceptance.usable, self.options.sample_size)

    @cached_property
    def _shown(self) -> Ints:
        """The rows of the sample whose curves are kept, in the order of the reference data."""
        most = _MOST_ICE_ROWS // (sum(self._points) * len(self.context.targets))
        order = self.context.generator("curves").permutation(len(self._sample))
        return np.sort(order[: min(_MOST_CURVES, max(1, most))])

    @cached_property
    def _shares(self) -> Floats:
        weights = self._sample.weights[self._shown]
        return np.asarray(weights / weights.sum())

    @cached_property
    def _own_scores(self) -> Floats:
        return self.context.predict(self._sample.rows.take(self._shown))[:, 0]

    @cached_property
    def _associations(self) -> Associations:
        names = [*dict.fromkeys([*self.context.listed, *self.inputs])]
        return Associations(self._sample.frame[names].iloc[self._shown], self._shares)

    def _curves(self, grids: list[Grid]) -> _Curves:
        """Sums are kept block by block, so memory does not grow with the sample."""
        sample, blocks, shown = self._sample, self._blocks(grids), []
        first = next(blocks)
        running = RunningMean(sample.weights, sample.frequencies, first[1][0])
        extremes = np.zeros(len(self.context.targets))
        is_shown = np.isin(np.arange(len(sample)), self._shown)
        for block, scores in itertools.chain([first], blocks):
            running.add(block, scores)
            extremes = np.maximum(extremes, np.abs(scores).max(axis=(0, 1)))
            shown.append(scores[is_shown[block]])
        return _Curves(grids, running.mean, running.error, extremes, np.concatenate(shown))

    def _blocks(self, grids: list[Grid]) -> Iterator[tuple[slice, Floats]]:
        try:
            yield from sweep(self.context, self._sample.rows, grids)
        except ModelError as error:
            names = " and ".join(grid.name for grid in grids)
            raise ModelError(
                f"Partial dependence on {names} failed. {str(error).rstrip('.')}. "
                "Set min and max in input, or list values that the model takes in partialDependence.grid"
            ) from error

    def _describe(self, curves: _Curves, target: int) -> Iterator[tuple[str, Piece]]:
        grids, case = curves.grids, self.context.targets[target]
        names = {"Target": case, "Variable": grids[0].name, "Variable2": "".join(g.name for g in grids[1:])}
        means = {"MeanPrediction": curves.mean[:, target], "StdErr": curves.error[:, target]}
        yield DEPENDENCE.name, spread({**names, **_coordinates(grids), **means})
        is_present = np.all([at < grid.present for grid, at in zip(grids, points_of(grids), strict=True)], 0)
        shapes = Shapes(curves.shown[:, is_present | ~is_present.any(), target], self._shares)
        yield DEPENDENCE_SUMMARY.name, spread({**names, **self._summary(curves, target, shapes)})
        if len(grids) == 1:
            yield from self._ice(grids[0], curves.shown[:, :, target], target, shapes)

    def _summary(self, curves: _Curves, target: int, shapes: Shapes) -> dict[str, Any]:
        grids = curves.grids
        other, strength = self._associations.strongest(grids[0].name) if len(grids) == 1 else ("", np.nan)
        doubts = (
            *([flags.OPPOSITE.name] if shapes.hides_opposite_effects() else []),
            *flags.CORRELATED.about([other] if strength >= _STRONG_CORRELATION else []),
            *flags.LEVELS_LEFT_OUT.about(grid.name for grid in grids if not grid.is_complete),
            *([flags.CLIPPED.name] if self.context.is_clipped(curves.extremes[target]) else []),
            *flags.ROWS_LEFT_OUT.about(sorted(self.context.acceptance.refused)),
        )
        return {
            "Range": np.ptp(curves.mean[:, target]),
            "Disagreement": shapes.disagreement(),
            "LeftOutShare": self._left_out(grids),
            "CorrelatedWith": other,
            "Correlation": strength,
            "Rows": len(self._sample),
            "Flags": FLAG_SEPARATOR.join(doubts),
        }

    def _left_out(self, grids: list[Grid]) -> float:
        is_out = np.zeros(len(self.context.reference), dtype=bool)
        for grid in grids:
            if not grid.is_complete:
                values = self.context.reference[grid.name]
                is_out |= (values.notna() & ~values.isin(grid.values)).to_numpy()
        return float(np.average(is_out, weights=self.context.weights))

    def _ice(self, grid: Grid, scores: Floats, target: int, shapes: Shapes) -> Iterator[tuple[str, Piece]]:
        clusters = shapes.clusters(self.options.clusters, self.context.generator("clusters"))
        own, item = self._sample.rows.flat(grid.name)[self._shown], self.inputs[grid.name]
        common = {
            "Target": self.context.targets[target],
            "Variable": grid.name,
            "Row": self._sample.frame.index.to_numpy()[self._shown, None] + 1,
            "Cluster": clusters[:, None],
        }
        moved = at_every_point(self._sample.rows.take(self._shown), [grid])
        is_impossible = self.context.profile.rules.is_impossible(moved)
        starts = np.take_along_axis(scores, is_impossible.argmin(axis=1)[:, None], 1)
        scores = np.where(is_impossible, np.nan, scores)
        along = {"Value": grid.labels, "Number": grid.numbers, "Prediction": scores}
        yield ICE.name, spread({**common, **along, "CenteredPrediction": scores - starts})
        rug = {
            "Value": labels(own, item),
            "Number": numbers(own, item),
            "Prediction": self._own_scores[:, target],
        }
        yield ICE_ROWS.name, {**spread(common), **rug, "Weight": self._shares}


def _coordinates(grids: list[Grid]) -> dict[str, Any]:
    columns: dict[str, Any] = {"Value2": "", "Number2": np.nan}
    for suffix, grid, places in zip(("", "2"), grids, points_of(grids), strict=False):
        columns.update({f"Value{suffix}": grid.labels[places], f"Number{suffix}": grid.numbers[places]})
    return columns
