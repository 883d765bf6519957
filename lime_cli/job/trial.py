"""Trying the model on a row, before any work, to find the form in which it takes its columns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lime_cli.errors import DataError, ModelError
from lime_cli.job.admission import admit
from lime_cli.job.masking import masked
from lime_cli.job.names import Names
from lime_cli.job.predictor import Predictor, model_rows
from lime_cli.job.sources import Sources
from lime_cli.models.base import Model
from lime_cli.models.scorer import ModelScorer, find_outputs, refuse_foreign_columns
from lime_cli.setting import Batch

# Rows of each file to try singly before concluding that the model accepts none.
_TRIAL_ROWS = 25


@dataclass(frozen=True)
class Trial:
    sources: Sources
    model: Model  # with its outputs known
    row: Batch | None  # one that it accepts, if there was any to try


def try_model(names: Names) -> Trial:
    failures = []
    for sources in _readings(names):
        try:
            trial = _try(sources)
            _check_hashed(sources)
            return trial
        except ModelError as error:
            failures.append(error)
    raise ModelError(f"A trial prediction failed. {failures[0]}") from failures[0]


def _readings(names: Names) -> Iterator[Sources]:
    """The ways in which a model may want the data, the likeliest first."""
    for spelled in names.spellings():
        yield (sources := Sources(spelled))
        if sources.dates:  # the file has them as text
            yield Sources(spelled, frozenset(sources.dates))


def _try(sources: Sources) -> Trial:
    model, failures = sources.model, []
    for row in _candidates(sources):
        try:
            tried = find_outputs(model, model_rows(row.rows, sources.profile))
            Predictor(ModelScorer(tried, range(len(tried.outputs))), sources.profile, False)(row.rows)
            return Trial(sources, tried, row)
        except (ModelError, DataError) as error:
            values = [row.rows.flat(name)[0] for name in row.rows.columns]
            error.args = (masked(str(error), values),)
            failures.append(error)
    if failures and isinstance(failures[0], ModelError):
        raise failures[0]
    # Later rows might be scored, with no way to tell which of a function's outputs is the target.
    if failures and not model.outputs:
        raise DataError(f"None of the first queries can be scored: {failures[0]}")
    return Trial(sources, model, None)


def _check_hashed(sources: Sources) -> None:
    model, profile = sources.model, sources.profile
    if model.hashed and set(profile.reference).issuperset(filter(None, profile.arguments.values())):
        complete = profile.reference.dropna()
        sample = complete.iloc[:: max(len(complete) // 5000, 1)]
        if len(sample):
            batch = Batch.unscored(np.full(len(sample), "", dtype=object), sample)
            refuse_foreign_columns(model, model_rows(batch.rows, profile))


def _candidates(sources: Sources) -> Iterator[Batch]:
    profile, reference = sources.profile, sources.profile.reference
    if sources.queries and (first := next(sources.queries.chunks(_TRIAL_ROWS), None)):
        batch, causes = admit(first, profile)
        yield from (batch.take(np.array([query])) for query in np.flatnonzero(causes == ""))
    stored = {column for dummies in profile.dummies for column in dummies.columns}.union(reference)
    if sources.names.model.is_function or stored.issuperset(filter(None, profile.arguments.values())):
        complete_first = reference.isna().sum(axis=1).to_numpy().argsort(kind="stable")
        for row in complete_first[:_TRIAL_ROWS]:
            yield Batch.unscored(np.array([""], dtype=object), reference.iloc[[row]])
