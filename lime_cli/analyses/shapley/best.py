"""The baseline of a scorecard: the row in which every input has its best attainable value."""

from __future__ import annotations

import numpy as np
import pandas as pd

from lime_cli.analyses.background import ReferenceRows
from lime_cli.analyses.context import Context
from lime_cli.analyses.grids import spread_grid
from lime_cli.rows import Floats, Rows
from lime_cli.spec import limits

_PASSES = 3


def best_row(context: Context, sample: ReferenceRows, scores: Floats, adverse: int) -> ReferenceRows:
    """From the best reference row, each input in turn takes its best value. `adverse` is 1 if high is bad.

    For a model that adds up points, one pass finds the best of all rows.
    """
    frame = sample.frame.iloc[[np.argmin(adverse * scores)]].copy()
    best = np.min(adverse * scores)
    for _ in range(_PASSES):
        before = best
        for item in context.inputs:
            grid = spread_grid(item, limits.GRID_POINTS)
            grid = grid.with_missing() if sample.frame[item.name].isna().any() else grid
            rows = Rows.from_frame(frame).vary(len(grid), {item.name: grid.column(np.arange(len(grid)))})
            found = adverse * context.predict(rows)[0, :, 0]
            if found.min() < best - 1e-12 * abs(best):
                best = found.min()
                frame[item.name] = pd.Series(grid.values[[found.argmin()]], frame.index, grid.values.dtype)
        if best == before:
            break
    return ReferenceRows(frame, np.ones(1), np.ones(1))
