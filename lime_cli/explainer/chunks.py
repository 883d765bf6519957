"""From a chunk of queries to the rows of their tables. A query is in all of them, or else rejected."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.special import expit

from lime_cli import flags
from lime_cli.analyses.base import Analysis, Batch
from lime_cli.analyses.context import Context
from lime_cli.data.queries import Queries
from lime_cli.errors import DataError, ModelError, NothingExplained, listing
from lime_cli.explainer.admission import admit
from lime_cli.models.foreign import for_logs
from lime_cli.rows import Numbers
from lime_cli.tables import REJECTED, TABLES, Piece

T = TypeVar("T")
# A batch that fails is split this many ways, again and again, until the rows at fault stand alone.
_WAYS = 8


def explain_chunk(
    context: Context, analyses: Sequence[Analysis], queries: Queries
) -> dict[str, pd.DataFrame]:
    def analyse(batch: Batch) -> dict[str, Piece]:
        return {name: piece for analysis in analyses for name, piece in analysis.analyse(batch).items()}

    batch, causes = admit(queries, context.profile)
    rejected = {name: cause for name, cause in zip(batch.ids, causes, strict=True) if cause}
    batch = _scored(context, _without(batch, rejected), rejected)
    size = min(analysis.batch_size for analysis in analyses)
    found = list(_each_sound_part(analyse, _without(batch, rejected), size, rejected))
    names = [name for analysis in analyses for name in analysis.tables]
    tables = {name: TABLES[name].frame([part[name] for part in found if name in part]) for name in names}
    return {
        **tables,
        REJECTED.name: REJECTED.of((id_, rejected[id_]) for id_ in queries.ids if id_ in rejected),
    }


def refuse_if_all_rejected(rejected: pd.DataFrame, queries: int) -> None:
    if 0 < len(rejected) == queries:
        raise NothingExplained("every row is rejected", for_logs(rejected["Cause"].iloc[0]))


def _scored(context: Context, batch: Batch, rejected: dict[str, str]) -> Batch:
    size = 1 if context.spec.kind == "image" else context.rows_per_call
    parts = list(_each_sound_part(lambda part: context.predict(part.rows)[:, 0], batch, size, rejected))
    predictions = np.concatenate([np.empty((0, len(context.targets))), *parts])
    batch = replace(_without(batch, rejected), predictions=predictions)
    if (column := context.profile.prediction) and context.spec.data:
        ours = expit(predictions[:, 0]) if context.is_log_odds else predictions[:, 0]
        theirs = batch.rows.flat(column)
        differs = np.abs(ours - theirs) > context.spec.data.prediction_tolerance * np.maximum(
            1, np.abs(theirs)
        )
        cause = f"the model does not reproduce the score in {column}; check the model and the class"
        rejected.update(dict.fromkeys(batch.ids[differs], cause))
    return batch


def _without(batch: Batch, rejected: dict[str, str]) -> Batch:
    return batch.take(np.flatnonzero([name not in rejected for name in batch.ids])) if rejected else batch


def _each_sound_part(
    work: Callable[[Batch], T], batch: Batch, size: int, rejected: dict[str, str]
) -> Iterator[T]:
    """The results of `work` in query order. Queries on which it fails are added to `rejected`."""
    for start in range(0, len(batch), size):
        part = batch.take(slice(start, start + size))
        try:
            yield work(part)
            continue
        except (ModelError, DataError) as error:
            cause = str(error)
        if len(part) == 1:
            rejected[part.ids[0]] = _with_suspects(cause, part)
        else:
            yield from _each_sound_part(work, part, -(-len(part) // _WAYS), rejected)


def _with_suspects(cause: str, query: Batch) -> str:
    """Models seldom say which value they refuse, and most often it is a blank or a new level."""
    blanks = [name for name in query.rows.columns if pd.isna(query.rows.flat(name)[0])]
    can_impute = all(isinstance(query.rows.columns[name], Numbers) for name in blanks)
    remedy = "fill it in, or set impute" if can_impute else "fill it in as for training"
    suspects = [f"The row has no value of {listing(blanks, 5)}; {remedy}."] if blanks else []
    for flag in query.flags[0]:
        suspects += flags.sentences(flag) if flag.startswith(flags.UNSEEN.name) else []
    shown = for_logs(cause)
    return " ".join([shown.rstrip(".") + ".", *suspects]) + cause[len(shown) :] if suspects else cause
