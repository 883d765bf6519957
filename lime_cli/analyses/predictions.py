"""Each query's score and its flags, for a run without a surrogate."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from lime_cli import flags
from lime_cli.analyses.base import Analysis, Batch, cases, spread
from lime_cli.analyses.context import Context
from lime_cli.data.inputs import Interval
from lime_cli.tables import FLAG_SEPARATOR, PREDICTIONS, Piece


class Predictions(Analysis):
    tables, batch_size, rows_per_query = (PREDICTIONS.name,), 4096, 1

    def __init__(self, context: Context) -> None:
        self.context = context

    def analyse(self, batch: Batch) -> Mapping[str, Piece]:
        cells = np.array(list(map(FLAG_SEPARATOR.join, query_flags(self.context, batch))), object)[:, None]
        clipped = np.where(cells == "", flags.CLIPPED.name, flags.CLIPPED.name + FLAG_SEPARATOR + cells)
        cells = np.where(self.context.is_clipped(batch.predictions), clipped, cells)
        columns = {**cases(self.context, batch, 2), "ModelPrediction": batch.predictions, "Flags": cells}
        return {PREDICTIONS.name: spread(columns)}


def query_flags(context: Context, batch: Batch) -> list[tuple[str, ...]]:
    """The doubts that follow from each query itself."""
    outside, unseen = {}, {}
    for item in context.inputs:
        values = batch.rows.flat(item.name)
        if isinstance(item, Interval):
            outside[item.name] = item.is_outside(values)
        else:
            unseen[item.name] = (item.places(values) < 0) & ~pd.isna(values)
    found = flags.OUTSIDE.by_query(outside, len(batch)), flags.UNSEEN.by_query(unseen, len(batch))
    return [first + second + own for first, second, own in zip(*found, batch.flags, strict=True)]
