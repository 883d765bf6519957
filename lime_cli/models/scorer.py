"""The plain Scorer, which hands a DataFrame to the model's own predict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lime_cli.errors import ModelError
from lime_cli.models.base import Model
from lime_cli.models.foreign import foreign_code
from lime_cli.models.frames import build_frame
from lime_cli.rows import Floats, Rows


@dataclass(frozen=True, eq=False)
class ModelScorer:
    """Scores rows for the model's outputs at the given positions."""

    model: Model
    outputs: Sequence[int]

    @property
    def path(self) -> str:
        return "the model's own predict"

    def score(self, rows: Rows) -> Floats:
        if 0 in rows.shape:  # most libraries refuse an empty frame
            return np.empty((*rows.shape, len(self.outputs)))
        table = _as_table(_predict(self.model, rows), rows)
        if table.shape[1] != len(self.model.outputs):
            raise ModelError(
                f"The model returned {table.shape[1]} values for each row, not {len(self.model.outputs)}"
            )
        return table[:, list(self.outputs)].reshape(*rows.shape, len(self.outputs))


def find_outputs(model: Model, rows: Rows) -> Model:
    """The model with `outputs` filled in from a trial prediction, unless they are known already."""
    if model.outputs:
        return model
    result = _predict(model, rows)
    count = _as_table(result, rows).shape[1]
    if isinstance(result, pd.DataFrame):
        return replace(model, outputs=tuple(map(str, result.columns)))
    return replace(model, outputs=numbered_outputs(count))


def numbered_outputs(count: int) -> tuple[str, ...]:
    """Names for outputs that have none."""
    return ("Prediction",) if count == 1 else tuple(map(str, range(count)))


def _predict(model: Model, rows: Rows) -> object:
    frame = build_frame(model, rows)
    with foreign_code("The model failed"):
        return model.predict(frame)


def _as_table(result: object, rows: Rows) -> Floats:
    count = rows.shape[0] * rows.shape[1]
    try:
        table = np.asarray(result, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ModelError(
            "The model returned something other than numbers. It must return scores or probabilities"
        ) from error
    if table.ndim not in (1, 2) or len(table) != count or not table.size:
        got = "nothing" if result is None else f"an array of shape {table.shape}"
        raise ModelError(f"The model returned {got} for {count} rows. It must return one score for each row")
    return table.reshape(count, -1)
