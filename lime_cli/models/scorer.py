"""The plain Scorer, which hands a DataFrame to the model's own predict."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd

from lime_cli.errors import DataError, ModelError, did_you_mean
from lime_cli.models.base import UNSEEN_LEVEL, Model
from lime_cli.models.distinct import distinct_rows
from lime_cli.models.foreign import MODEL_FAILED, foreign_code
from lime_cli.models.frames import build_frame
from lime_cli.models.masking import mask, values_of
from lime_cli.rows import Codes, Floats, Rows

_ROUNDING = 1e-4  # how far float32 arithmetic may push a probability past 0 or 1
_REPEATS = 2  # of a call that failed, before its rows are blamed
# The predictions as (rows, outputs), and the outputs' names if the model gives any.
Prediction = tuple[Floats, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class ModelScorer:
    """Scores rows for the model's outputs at the given positions."""

    model: Model
    outputs: Sequence[int]
    is_quick = False

    @property
    def path(self) -> str:
        return "the model's own predict"

    def score(self, rows: Rows) -> Floats:
        if 0 in rows.shape:  # most libraries refuse an empty frame
            return np.empty((*rows.shape, len(self.outputs)))
        table, _ = _predict(self.model, rows)
        return table.take(np.array(self.outputs, np.intp), axis=1).reshape(*rows.shape, len(self.outputs))


def find_outputs(model: Model, rows: Rows) -> Model:
    """The model with `outputs` filled in from a trial prediction, unless they are known already."""
    return model if model.outputs else _with_outputs(model, *_predict(model, rows))


def _with_outputs(model: Model, table: Floats, names: tuple[str, ...]) -> Model:
    numbered = ("Prediction",) if table.shape[1] == 1 else tuple(map(str, range(table.shape[1])))
    return replace(model, outputs=model.outputs or names or numbered)


def refuse_foreign_columns(model: Model, reference: Rows) -> None:
    """Stop if a column that the model uses, but has no levels on record for, might as well be made up."""
    made_up = Codes(np.zeros((1, 1), dtype=np.intp), np.array([UNSEEN_LEVEL], dtype=object))
    for position, name in enumerate(model.columns or reference.columns):
        if (position if model.width else name) in model.hashed and np.array_equal(
            _predict(model, reference)[0], _predict(model, reference.vary(1, {name: made_up}))[0]
        ):
            raise DataError(
                f"No reference value of {name} is a level that the model was trained on; "
                "code the column as it was coded in training"
            )


class _NotFinite(ModelError):
    """Scores that hold NaN. They are a result, unless the model is down and gives NaN for every row."""

    def __init__(self, result: Prediction) -> None:
        super().__init__("It returned NaN or an infinite value")
        self.result = result


def _predict(model: Model, rows: Rows) -> Prediction:
    """Each distinct row is scored once, in calls of at most the model's batch size."""
    _check_categorical(model, rows)
    distinct, places = distinct_rows(rows)
    tables = []
    for batch in _batches(distinct, model.batch_size):
        table, names = _predict_batch(model, batch)
        model = _with_outputs(model, table, names)  # which the later calls must return too
        tables.append(table)
    return np.concatenate(tables).take(places, axis=0), names


def _batches(rows: Rows, size: int | None) -> Iterable[Rows]:
    if size is None or rows.shape[0] <= size:
        return [rows]
    written_out = Rows(rows.shape, dict(rows.columns))
    return (written_out.take(slice(start, start + size)) for start in range(0, rows.shape[0], size))


def _predict_batch(model: Model, rows: Rows) -> Prediction:
    availability = model.availability
    repeats = _REPEATS if model.runs_own_code else 0
    hide = cache(lambda text: mask(text, values_of(rows)))
    frames = [build_frame(model, rows)]  # each try needs its own, since the model may write to it

    def call() -> Prediction:
        return _call(model, frames.pop() if frames else build_frame(model, rows), hide)

    try:
        result = availability.persist(call, partial(_is_working, model), repeats)
    except _NotFinite as error:
        return error.result
    if availability.scored is None or rows.shape[0] < len(availability.scored):
        availability.scored = build_frame(model, rows)
    return result


def _is_working(model: Model) -> bool:
    """Whether it still scores the rows that it has scored before, if there are any."""
    try:
        if (frame := model.availability.scored) is not None:
            _call(model, frame.copy(), str)
    except (ModelError, DataError):
        return False
    return True


def _call(model: Model, frame: pd.DataFrame, hide: Callable[[str], str]) -> Prediction:
    index = frame.index
    with foreign_code(MODEL_FAILED, model.mismatch, hide):
        result = model.predict(frame)
    if isinstance(result, pd.Series | pd.DataFrame) and _is_shuffled(result.index, index):
        result = result.sort_index()
    table = _as_table(result, len(index))
    names = tuple(map(str, result.columns)) if isinstance(result, pd.DataFrame) else ()
    _check_outputs(model, table, names)
    if not np.isfinite(table).all():
        raise _NotFinite((table, names))
    return table, names


def _check_categorical(model: Model, rows: Rows) -> None:
    """A model that names no columns gets its categoricals from the spec, where a name may be misspelt."""
    for name in model.categorical:
        if isinstance(name, str) and name not in rows.columns:
            raise ModelError(
                f"model.categories names {name}, which is not a column{did_you_mean(name, rows.columns)}"
            )


def _is_shuffled(found: pd.Index, given: pd.Index) -> bool:
    """Whether a function sorted or grouped the rows, whose index then says where each belongs."""
    return found.dtype.kind == "i" and not found.equals(given) and bool(found.sort_values().equals(given))


def _as_table(result: object, count: int) -> Floats:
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


def _check_outputs(model: Model, table: Floats, names: tuple[str, ...]) -> None:
    if model.outputs and table.shape[1] != len(model.outputs):
        raise ModelError(f"The model returned {table.shape[1]} values for each row, not {len(model.outputs)}")
    if model.outputs and names not in ((), model.outputs) and model.estimator is None:
        raise ModelError(
            "The function returned other columns than before. They must be the same in every call"
        )
    if model.is_classifier and (np.abs(table - 0.5) > 0.5 + _ROUNDING).any():
        raise ModelError(
            "The classifier returned scores outside 0 to 1 as its probabilities. "
            "To explain such scores, return them from a function (model.code and model.function)"
        )
