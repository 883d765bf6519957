"""Scoring reference rows at every point of some grids."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lime_cli.analyses.context import Context
from lime_cli.analyses.grids import Grid
from lime_cli.rows import Floats, Ints, Rows


def points_of(grids: list[Grid]) -> Ints:
    """For each grid, its place in every combination of values."""
    return np.indices([len(grid) for grid in grids]).reshape(len(grids), -1)


def sweep(context: Context, rows: Rows, grids: list[Grid]) -> Iterator[tuple[slice, Floats]]:
    """Blocks of the rows, each with its scores (rows, points, targets)."""
    points = points_of(grids)
    varied = {grid.name: grid.column(places) for grid, places in zip(grids, points, strict=True)}
    moved, step = rows.vary(points.shape[1], varied), max(1, context.rows_per_call // points.shape[1])
    for start in range(0, rows.shape[0], step):
        block = slice(start, start + step)
        yield block, context.predict(moved.take(block))
