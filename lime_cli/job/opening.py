"""From a plan to a job that is known to work."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from lime_cli.data.queries import QueryFile
from lime_cli.errors import UsageError, listing
from lime_cli.job.images import image_reader, taking_rows
from lime_cli.job.names import Names
from lime_cli.job.trial import try_model
from lime_cli.job.work import Blueprint, Job
from lime_cli.models.base import Model
from lime_cli.models.loading import read_model
from lime_cli.models.targets import choose_targets
from lime_cli.plan import RunPlan
from lime_cli.spec import limits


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
    trial = try_model(Names(plan, taking_rows(model, plan, images)))
    model, sources, targets = trial.model, trial.sources, _targets(plan, trial.model)
    stored = replace(stored, dtypes=model.dtypes)
    count = sources.queries.count if sources.queries else 0
    job = Job(
        Blueprint(plan, stored, sources.profile, model.outputs, targets, count, trial.row, images), model
    )
    explainer = job.analyses.explainer
    sampled = count * len(targets) * explainer.sampler.sample_size if explainer else 0
    if plan.spec.diagnostics.samples and sampled > limits.SAMPLED_ROWS:
        message = f"diagnostics.samples may write at most {limits.SAMPLED_ROWS:,} rows"
        raise plan.refuse(
            "diagnostics.samples", f"{message}; pick a few queries with data.rows or data.where"
        )
    return Opened(job, sources.queries, [*model.notes, *trial.notes, *sources.notes, *_notes(sources.names)])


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
    if model.is_function:
        if model.estimator is not None:
            yield "The model does not name its columns, so it gets them all; list them in model.columns."
        return
    if (model.width or 0) > 1 and not names.plan.spec.model.columns:
        yield f"The model has no column names, so it gets the inputs in this order: {listing(names.inputs)}."
    used = {ours for theirs, ours in names.arguments.items() if theirs not in model.unused}
    if idle := [name for name in names.inputs if name not in used]:
        yield f"The model does not take {listing(idle)}, which therefore can have no effect."
