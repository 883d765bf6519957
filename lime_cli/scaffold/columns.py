"""Which columns a model takes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from lime_cli.data.parsing.columns import Need
from lime_cli.data.reference import column_names, read_reference
from lime_cli.errors import DataError, ModelError, listing
from lime_cli.models.base import Model
from lime_cli.models.memory import likelier_order
from lime_cli.models.scorer import ModelScorer, find_outputs
from lime_cli.rows import Floats, Rows
from lime_cli.spec.base import matches
from lime_cli.spec.sources import Source

_SAMPLE = 2000  # rows that are enough to judge a column
_CLEAR_CORRELATION = 0.3
_ANYTHING = Need(lenient=True)


def needs_of(model: Model, names: list[str]) -> dict[str, Need]:
    """How to read the model's columns, which are given in its order."""
    keys: Sequence[str | int] = range(len(names)) if model.width or not model.columns else model.used_columns
    return {name: _need(model, key) for name, key in zip(names, keys, strict=True)}


def _need(model: Model, key: str | int) -> Need:
    if key in model.levels:
        return Need("level", model.levels[key])
    return Need(likely=model.later_levels.get(key, ()))


def spellings(names: Iterable[str], source: Source) -> list[str]:
    """A file's spelling of each column that the model reads."""
    header = column_names(source)
    found = {name: matches(name.strip(), header) for name in names}
    if absent := [name for name, candidates in found.items() if not candidates]:
        raise DataError(f"The model needs {listing(absent)}, which {source.title} lacks; add them")
    return [candidates[0] for candidates in found.values()]


def unnamed_columns(model: Model, reference: Source, candidates: list[str]) -> list[str]:
    """The columns of a model without names, taken to be in the reference data's order."""
    if model.width is None:
        return _columns_in_use(model, reference, candidates)
    if model.width == len(candidates):
        return candidates
    frame = _sample(reference, dict.fromkeys(candidates, _ANYTHING))
    numeric = [name for name in frame if pd.api.types.infer_dtype(frame[name]) in ("floating", "boolean")]
    documents = [name for name in frame if is_prose(frame[name])]
    # A model that has no encoder can have taken only the numbers, or only a document.
    for names in [candidates] if model.levels else [documents, numeric, candidates]:
        if len(names) == model.width and (names is documents or not _may_hold_target(model, frame[names])):
            return names
        if len(names) == model.width + 1 and (target := _find_target(model, frame[names])):
            return [name for name in names if name != target]
    raise ModelError(
        f"The model takes {model.width} columns by position, and it is not clear which of these they are: "
        f"{listing(candidates)}. Give --data a file with only those columns, or train on a DataFrame"
    )


def in_likeliest_order(model: Model, reference: Source, names: list[str]) -> list[str]:
    """The columns as they are, unless what the model remembers of them points to another order."""
    if not model.width:
        return names
    return likelier_order(model, read_reference(reference, dict.fromkeys(names, _ANYTHING)).frame) or names


def _sample(reference: Source, needs: dict[str, Need]) -> pd.DataFrame:
    frame = read_reference(reference, needs).frame
    return frame.iloc[:: max(len(frame) // _SAMPLE, 1)]


def _columns_in_use(model: Model, reference: Source, candidates: list[str]) -> list[str]:
    """The columns without which a function fails or gives other scores. All, if it cannot be tried."""
    needs = dict.fromkeys(column_names(reference), _ANYTHING)
    frame = _sample(reference, needs)
    if (scores := _scores(model, frame)) is None:  # it may want dates, and no missing value
        dates = dict.fromkeys(read_reference(reference, needs).dates, Need("date", lenient=True))
        frame = _sample(reference, needs | dates).dropna(axis=1, how="all").dropna()
        scores = _scores(model, frame)
    if scores is None:
        return candidates

    def is_used(name: str) -> bool:
        without = _scores(model, frame.drop(columns=name, errors="ignore"))
        return without is None or not np.array_equal(without, scores, equal_nan=True)

    return list(filter(is_used, candidates)) or candidates


def _scores(model: Model, frame: pd.DataFrame) -> Floats | None:
    """Every output for each row, or None if the model fails."""
    rows = Rows.from_frame(frame)
    try:
        tried = find_outputs(model, rows)
        return ModelScorer(tried, range(len(tried.outputs))).score(rows)[:, 0]
    except ModelError:
        return None


def is_prose(values: pd.Series) -> bool:
    """Whether a column holds documents: several words in a cell, and few cells alike."""
    texts = [value for value in values.head(_SAMPLE) if isinstance(value, str)]
    return 2 * len(set(texts)) > len(texts) > 0 and sum(len(text.split()) for text in texts) > 3 * len(texts)


def _may_hold_target(model: Model, frame: pd.DataFrame) -> bool:
    """Whether a column holds just the model's classes. If so, a matching count may be chance."""
    classes = set(model.outputs)
    return bool(model.is_classifier) and any(
        set(map("{:g}".format, frame[name].dropna())) == classes for name in frame
    )


def _find_target(model: Model, frame: pd.DataFrame) -> str | None:
    """The column that the model predicts best from all the others."""
    frame = frame.dropna() if len(frame.dropna()) >= 30 else frame
    agreement = {name: _agreement(model, frame.drop(columns=name), frame[name]) for name in frame}
    best = max(agreement, key=agreement.__getitem__)
    return str(best) if agreement[best] > _CLEAR_CORRELATION else None


def _agreement(model: Model, inputs: pd.DataFrame, target: pd.Series) -> float:
    if model.is_classifier and target.nunique() != len(model.outputs):
        return 0.0
    if (scores := _scores(model, inputs)) is None:
        return 0.0
    predicted = scores @ np.arange(scores.shape[1]) if model.is_classifier else scores[:, 0]
    # By rank, so that a model of the target's logarithm, or of its sorted labels, agrees as well.
    ranks = pd.DataFrame({"predicted": predicted, "target": target.rank().to_numpy()})
    return float(np.nan_to_num(ranks.corr(method="spearman").iloc[0, 1]))
