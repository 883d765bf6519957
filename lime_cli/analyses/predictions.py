"""Each query's score and its flags, for a run without a surrogate."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lime_cli import flags
from lime_cli.analyses.base import Analysis, Batch, cases, spread
from lime_cli.analyses.context import Context
from lime_cli.tables import FLAG_SEPARATOR, PREDICTIONS, Piece


class Predictions(Analysis):
    tables, batch_size, rows_per_query = (PREDICTIONS.name,), 4096, 1

    def __init__(self, context: Context) -> None:
        self.context = context

    def analyse(self, batch: Batch) -> Mapping[str, Piece]:
        cells = np.array(list(map(FLAG_SEPARATOR.join, batch.flags)), object)[:, None]
        clipped = np.where(cells == "", flags.CLIPPED.name, flags.CLIPPED.name + FLAG_SEPARATOR + cells)
        cells = np.where(self.context.is_clipped(batch.predictions), clipped, cells)
        columns = {**cases(self.context, batch, 2), "ModelPrediction": batch.predictions, "Flags": cells}
        return {PREDICTIONS.name: spread(columns)}
