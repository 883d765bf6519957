"""Opening the model and the data, and trying one on the other before any work starts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lime_cli.data.queries import QueryFile
from lime_cli.errors import DataError, ModelError, UsageError, listing
from lime_cli.job.admission import admit
from lime_cli.job.images import image_reader, taking_rows
from lime_cli.job.names import Names
from lime_cli.job.predictor import Predictor, model_rows
from lime_cli.job.sources import Sources
from lime_cli.job.work import Blueprint, Job
from lime_cli.models.base import Model
from lime_cli.models.loading import read_model
from lime_cli.models.scorer import ModelScorer, find_outputs
from lime_cli.models.targets import choose_targets
from lime_cli.plan import RunPlan
from lime_cli.rows import Rows
from lime_cli.setting import Batch
from lime_cli.spec import limits

# Rows of each file to try singly before concluding that the model accepts none.
_TRIAL_ROWS = 25


@dataclass(frozen=True)
class Opened:
    job: Job
    queries: QueryFile | None
    notes: list[str]


def open_job(plan: RunPlan) -> Opened:
    stored = read_model(plan.spec.model)
    model = stored.load()
    if plan.spec.scale == "logOdds" and model.is_classifier is False:
        raise plan.refuse("scale", "scale: logOdds is for a classifier's probabilities; remove it")
    images = image_reader(plan, model)
    model = taking_rows(model, plan, images)
    names = Names(plan, model)
    sources = Sources(names)
    try:
        model, trial = _try_model(sources)
    except ModelError as first_error:
        if not sources.dates:
            raise
        # The model may want its dates as dates, where the file has them as text.
        sources = Sources(names, frozenset(sources.dates))
        try:
            model, trial = _try_model(sources)
        except ModelError:
            raise first_error from None
    count = sources.queries.count if sources.queries else 0
    targets = _targets(plan, model)
    job = Job(Blueprint(plan, stored, sources.profile, model.outputs, targets, count, trial, images), model)
    if plan.spec.diagnostics.samples and job.analyses.rows_to_score(count) > limits.SAMPLED_ROWS:
        message = f"diagnostics.samples may write at most {limits.SAMPLED_ROWS:,} rows"
        raise plan.refuse(
            "diagnostics.samples", f"{message}; pick a few queries with data.rows or data.where"
        )
    return Opened(job, sources.queries, [*model.notes, *sources.notes, *_notes(names)])


def _try_model(sources: Sources) -> tuple[Model, Batch | None]:
    """The model with its outputs known, and a row that it accepts, if there was any to try."""
    failure = None
    for candidate in _candidates(sources):
        try:
            tried = find_outputs(sources.names.model, model_rows(candidate.rows, sources.profile))
            Predictor(ModelScorer(tried, range(len(tried.outputs))), sources.profile, False)(candidate.rows)
            return tried, candidate
        except (ModelError, DataError) as error:
            failure = failure or error
    # Later rows might be scored, with no way to tell which of a function's outputs is the target.
    if isinstance(failure, DataError) and not sources.names.model.outputs:
        raise DataError(f"None of the first queries can be scored: {failure}")
    if isinstance(failure, ModelError):
        raise ModelError(f"A trial prediction failed. {failure}") from failure
    return sources.names.model, None


def _candidates(sources: Sources) -> Iterator[Batch]:
    profile = sources.profile
    if sources.queries and (first := next(sources.queries.chunks(_TRIAL_ROWS), None)):
        batch, causes = admit(first, profile)
        yield from (batch.take(np.array([query])) for query in np.flatnonzero(causes == ""))
    stored = {column for dummies in profile.dummies for column in dummies.columns}.union(profile.reference)
    is_function = sources.names.model.columns is None
    if len(profile.reference) and (
        is_function or stored.issuperset(filter(None, profile.arguments.values()))
    ):
        complete_first = profile.reference.isna().sum(axis=1).to_numpy().argsort(kind="stable")
        for row in complete_first[:_TRIAL_ROWS]:
            ids = np.array([""], dtype=object)
            yield Batch(ids, Rows.from_frame(profile.reference.iloc[[row]]), np.empty((1, 0)), ids)


def _targets(plan: RunPlan, model: Model) -> dict[int, str]:
    if not model.outputs:  # a function, and no row to try it on
        return dict(enumerate(plan.spec.predicted_target or ["Prediction"]))
    try:
        return dict(choose_targets(model, plan.spec.predicted_target))
    except UsageError as error:
        raise plan.refuse("predictedTarget", str(error)) from error


def _notes(names: Names) -> Iterator[str]:
    model = names.model
    if names.plan.spec.kind != "table":
        return
    if model.columns is None and model.width is not None:
        yield f"The model has no column names, so it gets the inputs in this order: {listing(names.inputs)}."
    if model.columns is not None:
        used = {ours for theirs, ours in names.arguments.items() if theirs not in model.unused}
        if idle := [name for name in names.inputs if name not in used]:
            yield f"The model does not take {listing(idle)}, which therefore can have no effect."
