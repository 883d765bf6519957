"""Scoring reference rows at every point of some grids."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lime_cli.analyses.context import Context
from lime_cli.analyses.grids import Grid
from lime_cli.rows import Bools, Floats, Ints, Rows


def points_of(grids: list[Grid]) -> Ints:
    """For each grid, its place in every combination of values."""
    return np.indices([len(grid) for grid in grids]).reshape(len(grids), -1)


def at_every_point(rows: Rows, grids: list[Grid]) -> Rows:
    points = points_of(grids)
    varied = {grid.name: grid.column(places) for grid, places in zip(grids, points, strict=True)}
    return rows.vary(points.shape[1], varied)


def sweep(context: Context, rows: Rows, grids: list[Grid]) -> Iterator[tuple[slice, Floats]]:
    """Blocks of the rows, each with its scores (rows, points, targets)."""
    moved = at_every_point(rows, grids)
    step = max(1, context.rows_per_call // moved.shape[1])
    for start in range(0, rows.shape[0], step):
        block = slice(start, start + step)
        scores = context.predict(part := moved.take(block))
        if context.profile.rules.constraints:
            nearest = _nearest_possible(context.profile.rules.is_impossible(part), grids)
            scores = np.take_along_axis(scores, nearest[..., None], 1)
        yield block, scores


def _nearest_possible(is_impossible: Bools, grids: list[Grid]) -> Ints:
    """For each row and point, the point itself, or the nearest at which the row breaks no constraint.

    Falling back on the row's own values instead would bend the average of a model that never turns.
    """
    points, nearest = points_of(grids), np.indices(is_impossible.shape)[1]
    for point in np.flatnonzero(is_impossible.any(axis=0)):
        steps = np.zeros(points.shape[1])
        for grid, places in zip(grids, points, strict=True):
            is_amount = (
                (places < grid.present) & (places[point] < grid.present) & (grid.values.dtype != object)
            )
            steps += np.where(is_amount | (places == places[point]), np.abs(places - places[point]), np.inf)
        rows = np.flatnonzero(is_impossible[:, point])
        distances = np.where(is_impossible[rows], np.inf, steps)
        nearest[rows, point] = np.where(np.isfinite(distances.min(axis=1)), distances.argmin(axis=1), point)
    return np.asarray(nearest)
