"""The reference rows that a query's score is compared with, and what the model makes of them."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pandas as pd

from lime_cli.analyses.background import ReferenceRows, along_each, draw
from lime_cli.analyses.context import Context
from lime_cli.analyses.shapley.best import best_row
from lime_cli.data.inputs import Interval
from lime_cli.errors import DataError, ModelError
from lime_cli.rows import Codes, Column, Floats, Ints, Numbers
from lime_cli.spec.analyses import Cutoff, Reasons

# Main effects are measured at some values of each input, on some rows. More inputs leave fewer draws to a
# query, so they get more rows here, and fewer values.
_GRID_POINTS, _POINTS_IN_ALL = (12, 48), 1400
_ANCHORS, _INPUTS_PER_ANCHOR = (4, 16), 4


class Baseline:
    """The legal reference rows that the model accepts. Columns that are not inputs are *held*."""

    def __init__(self, context: Context, options: Reasons | None) -> None:
        self.context = context
        kind = options.baseline if options else "reference"
        self.refused = context.acceptance.refused & (
            set(context.listed if kind == "reference" else context.reference)
        )
        # The scores are (rows, targets), or None if the model needs a column that only the queries have.
        self.sample, self.scores = _scored_rows(context)
        if options and kind != "reference":
            if self.scores is None:
                raise DataError("The reference data lacks a column that the model needs")
            if isinstance(kind, Cutoff):
                near = _near(context, kind, self.scores[:, 0], self.sample.weights)
                self.sample, self.scores = self.sample.take(near), self.scores[near]
            else:
                self.sample = best_row(context, self.sample, self.scores[:, 0], options.sign)
                self.scores = context.predict(self.sample.rows)[:, 0]
        self.shares = self.sample.weights / self.sample.weights.sum()
        self.columns = {name: self.sample.rows.columns[name] for name in context.listed}
        # The same without special codes, which count as missing wherever only the size of a value matters.
        self.amounts = self.columns | {
            item.name: Numbers(item.amounts(self.columns[item.name].cells))  # type: ignore[arg-type]
            for item in context.inputs
            if isinstance(item, Interval) and item.special
        }

    def mean(self, values: Floats) -> Floats:
        """Over the rows, which lie along the first axis. One target's digits never depend on another's."""
        return np.asarray((np.ascontiguousarray(values.T) * self.shares).sum(axis=-1).T)

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of the scores."""
        assert self.scores is not None
        mean = self.mean(self.scores)
        return mean, np.sqrt(self.mean((self.scores - mean) ** 2))

    @cached_property
    def kinds(self) -> Ints:
        """A number for each row, which rows with the same inputs share, in order of first appearance."""
        hashes = pd.util.hash_pandas_object(self.sample.frame[list(self.columns)], index=False)
        return np.asarray(pd.factorize(hashes)[0])

    @cached_property
    def extremes(self) -> Floats:
        assert self.scores is not None
        return np.asarray(np.abs(self.scores).max(axis=0))

    def main_effect(self, name: str) -> Floats:
        """Roughly what each row's value of an input adds to its score, with a mean of 0: (rows, targets).

        It only takes noise out of sampled shares, so it needs no accuracy. For a linear model it is exact.
        """
        column = self.columns[name]
        if name not in self._curves:
            return np.zeros((len(self.shares), len(self.context.targets)))
        grid, curve = self._curves[name]
        if isinstance(column, Codes):
            by_level = np.tile(np.median(curve, axis=0), (len(column.levels), 1))
            by_level[grid] = curve
            effects = by_level[column.codes[:, 0]]
        else:
            values, amounts = column.values[:, 0], self.amounts[name].cells[:, 0]
            is_amount = np.isin(grid, amounts)
            effects = np.zeros((len(values), curve.shape[1]))
            if is_amount.any():
                for target, along in enumerate(curve[is_amount].T):
                    effects[:, target] = np.interp(amounts, grid[is_amount], along)
            for code, effect in zip(grid[~is_amount], curve[~is_amount], strict=True):
                effects[np.isnan(values) if np.isnan(code) else values == code] = effect
        return np.asarray(effects - self.mean(effects))

    @cached_property
    def _curves(self) -> dict[str, tuple[np.ndarray, Floats]]:
        """Each input's partial dependence on a few rows, where the model can give it."""
        if self.scores is None:
            return {}
        points = int(np.clip(_POINTS_IN_ALL // len(self.columns), *_GRID_POINTS))
        grids = {
            name: _grid(column, self.amounts[name], self.shares, points)
            for name, column in self.columns.items()
        }
        count = int(np.clip(len(grids) // _INPUTS_PER_ANCHOR, *_ANCHORS))
        anchors = self.sample.rows.take(draw(self.shares, count, self.context.generator("anchors")))
        names = [item.name for item in self.context.inputs]
        columns = {name: _holding(self.columns[name], grids[name]) for name in names}
        curves: dict[str, tuple[np.ndarray, Floats]] = {}
        try:
            for rows, spans in along_each(anchors, columns):
                means = self.context.predict(rows).mean(axis=0)
                # From its first point, the curve of an input without effect is exactly 0.
                curves |= {name: (grids[name], means[at] - means[at.start]) for name, at in spans.items()}
        except ModelError:
            return {}
        return curves


def _holding(column: Column, grid: np.ndarray) -> Column:
    return Codes(grid[None], column.levels) if isinstance(column, Codes) else Numbers(grid[None])


def _grid(column: Column, amounts: Column, shares: Floats, points: int) -> np.ndarray:
    """The commonest levels' codes; or numbers that occur, from the least to the most, then codes and NaN."""
    if isinstance(column, Codes):
        masses = np.bincount(column.codes[:, 0], shares)
        return np.argsort(-masses, kind="stable")[: min(points, np.count_nonzero(masses))]
    is_known = ~np.isnan(amounts.cells[:, 0])
    grid, places = np.unique(column.values[is_known, 0], return_inverse=True)
    if len(grid) > points:
        # Half of the way along the grid is measured in rows, and half in the input's own unit.
        masses = np.bincount(places, shares[is_known])
        way = (masses.cumsum() - masses / 2) / masses.sum() + (grid - grid[0]) / (grid[-1] - grid[0])
        marks = np.linspace(way[0], way[-1], points)
        grid = np.unique(grid[np.interp(marks, way, np.arange(len(grid))).round().astype(int)])
    return np.append(grid, np.unique(column.values[~is_known, 0]))


def _scored_rows(context: Context) -> tuple[ReferenceRows, Floats | None]:
    """The usable rows. If there is none, all of them, moved within the bounds and with their gaps filled."""
    everyone = ReferenceRows(context.reference, context.frequencies, context.weights)
    acceptance = context.acceptance
    if (scores := acceptance.scores) is not None:
        kept = np.flatnonzero(~np.isnan(scores[:, 0]))
        return everyone.take(kept), scores[kept]
    if acceptance.is_usable.any():
        return everyone.take(np.flatnonzero(acceptance.is_usable)), None
    intervals = (item for item in context.inputs if isinstance(item, Interval))
    frame = context.reference.assign(
        **{item.name: item.legal(context.reference[item.name].to_numpy()) for item in intervals}
    )
    frame = frame.assign(**{name: frame[name].ffill().bfill() for name in acceptance.refused})
    mended = ReferenceRows(frame, context.frequencies, context.weights)
    return mended, context.predict(mended.rows)[:, 0]


def _near(context: Context, cutoff: Cutoff, scores: Floats, weights: Floats) -> Ints:
    """The nearest share of the rows, and any that are just as near as the last of them."""
    assert cutoff.cutoff is not None
    if not scores.min() <= cutoff.cutoff <= scores.max():
        message = f"the reference rows score from {scores.min():.4g} to {scores.max():.4g}"
        raise context.plan.refuse("reasons.baseline", f"{message}; choose a cutoff in that range")
    distances = np.abs(scores - cutoff.cutoff)
    order = np.argsort(distances)
    covered = np.cumsum(weights[order])
    reach = distances[order[np.searchsorted(covered, cutoff.share * covered[-1] * (1 - 1e-12))]]
    return np.flatnonzero(distances <= reach + 1e-12 * np.abs(scores).max())
