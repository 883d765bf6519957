"""Trying the model before any work: in which form it takes its columns, and whether it can be explained."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from lime_cli.analyses.context import Context
from lime_cli.data.inputs import Interval, Nominal
from lime_cli.data.parsing.typed import frame_of
from lime_cli.data.profile import Profile
from lime_cli.errors import DataError, ModelError, UsageError, listing
from lime_cli.explainer.admission import admit
from lime_cli.explainer.names import Names
from lime_cli.explainer.sources import Sources
from lime_cli.explainer.steadiness import find_unsteadiness
from lime_cli.explainer.unread import without_unread_inputs
from lime_cli.models.base import Model
from lime_cli.models.foreign import cause, for_logs, recorded_warnings
from lime_cli.models.masking import mask, values_of
from lime_cli.models.scorer import find_outputs, refuse_foreign_columns
from lime_cli.models.targets import choose_targets
from lime_cli.rows import Floats, Rows

_WITH_A_SIGN = re.compile(r"-?[$€£] ?-?[\d.,]+|-?[\d.,]+ ?[%€]")
# Rows of each file to try singly before concluding that the model accepts none.
_TRIAL_ROWS = 25
_TRIAL_IMAGES = 3
_REFERENCE_ROWS = 200
_ROWS_TO_JUDGE_LABELS = 20
_MOST_WARNINGS = 5
_ONLY_LABELS = (
    "The model returned only 0 and 1. If these are classes, return a probability instead: "
    "the number is explained as it is, whichever class predictedTarget names."
)


@dataclass(frozen=True)
class Trial:
    sources: Sources
    model: Model  # with its outputs known
    row: Rows | None  # one that it accepts, if there was any to try
    findings: tuple[str, ...] = ()

    @property
    def targets(self) -> dict[int, str]:
        """The label of each wanted output, by its position."""
        plan = self.sources.names.plan
        if not self.model.outputs:  # a function, and no row to try it on
            return dict(enumerate(plan.spec.predicted_target or ["Prediction"]))
        try:
            return dict(choose_targets(self.model, plan.spec.predicted_target))
        except UsageError as error:
            raise plan.refuse("predictedTarget", str(error)) from error

    @property
    def notes(self) -> list[str]:
        return [
            *self.model.notes,
            *self.findings,
            *self.sources.notes,
            *_signs(self.sources),
            *_column_notes(self.sources.names),
        ]


def try_model(names: Names) -> Trial:
    failures = []
    for sources in _readings(names):
        try:
            trial = _try(sources)
            _check_hashed(sources)
        except ModelError as error:
            failures.append(error)
        else:
            return _examined(trial)
    spec = names.plan.spec
    if spec.data and not names.source and spec.input and names.model.is_function:
        return Trial(sources, sources.model, None)  # it may need a column that only the queries will have
    raise ModelError(
        " ".join(["A trial prediction failed.", *_signs(sources), str(failures[0])])
    ) from failures[0]


def _signs(sources: Sources) -> Iterator[str]:
    """Whether 88% is 88 or 0.88, only the model's author knows."""
    for item in sources.profile.inputs:
        is_known = item.name in sources.model.levels or sources.profile.groups[item.name].level
        levels = item.levels if isinstance(item, Nominal) and not is_known else ()
        if len(levels) and all(_WITH_A_SIGN.fullmatch(str(level)) for level in levels):
            yield (
                f"{item.name} holds numbers with a % or currency sign, which are read as text. "
                "Save them as plain numbers, or give it `level: nominal`."
            )


def _column_notes(names: Names) -> Iterator[str]:
    model = names.model
    if names.plan.spec.kind != "table":
        return
    if model.is_function:
        if model.estimator is not None:
            yield "The model does not name its columns, so it gets them all; list them in model.columns."
        return
    if (model.width or 0) > 1 and not (model.columns or names.plan.spec.model.columns):
        yield (
            f"The model has no column names, so it gets the inputs in this order: {listing(names.inputs)}. "
            "If that is the order of its training, confirm it in model.columns."
        )
    used = {ours for theirs, ours in names.arguments.items() if theirs not in model.unused} | {
        *names.operands
    }
    if idle := [name for name in names.inputs if name not in used]:
        yield f"The model does not take {listing(idle)}, which can have no effect; remove it from input."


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
            tried = find_outputs(model, sources.profile.model_rows(row))
            _context(tried, sources).outputs_of(row)
            return Trial(sources, tried, row)
        except (ModelError, DataError) as error:
            error.args = (for_logs(str(error)),)
            failures.append(error)
    if failures and isinstance(failures[0], ModelError):
        raise failures[0]
    # Later rows might be scored, with no way to tell which of a function's outputs is the target.
    if failures and not model.outputs:
        raise DataError(f"None of the first queries can be scored: {failures[0]}")
    return Trial(sources, model, None)


def _context(model: Model, sources: Sources) -> Context:
    return Context(sources.names.plan, sources.profile, model, dict(enumerate(model.outputs)))


def _examined(trial: Trial) -> Trial:
    """The trial with notes on how the model behaves on a sample. It stops a model that is not steady."""
    model, score = trial.model, _context(trial.model, trial.sources).outputs_of
    for rows in _samples(trial.sources, trial.row) if trial.row else ():
        try:
            with recorded_warnings() as caught:
                scores = score(rows)
        except (ModelError, DataError):
            continue
        if fault := find_unsteadiness(score, rows, scores, is_library=model.estimator is not None):
            raise ModelError(fault)
        said = [
            cause(cast(Warning, warning.message), partial(mask, columns=values_of(rows)))
            for warning in caught
        ]
        notes = [f"The model warns: {text}" for text in dict.fromkeys(said)][:_MOST_WARNINGS]
        if _gives_labels(model, scores):
            notes.append(_ONLY_LABELS)
        spec = trial.sources.spec
        if model.is_function and not (spec.input or spec.model.columns):
            trial.sources.profile = without_unread_inputs(_context(model, trial.sources), rows)
        return replace(trial, findings=tuple(notes))
    return trial


def _gives_labels(model: Model, scores: Floats) -> bool:
    is_unknown = not model.is_classifier and len(model.outputs) == 1
    return is_unknown and len(scores) >= _ROWS_TO_JUDGE_LABELS and bool(np.isin(scores, (0, 1)).all())


def _samples(sources: Sources, accepted: Rows) -> Iterator[Rows]:
    """Rows like those of the run, the fullest sample first, since the model may refuse some."""
    own = frame_of({name: accepted.flat(name) for name in accepted.columns}, 1)
    count = _TRIAL_IMAGES if sources.spec.kind == "image" else _TRIAL_ROWS
    queries = own[:0]
    if sources.queries and (first := next(sources.queries.chunks(count), None)):
        batch, causes = admit(first, sources.profile)
        queries = frame_of({name: batch.rows.flat(name) for name in own}, len(batch))[causes == ""]
    varied = _with_reference_inputs(own, sources.profile)
    for parts in ([queries, varied], [varied], [queries], [own]):
        if filled := [part for part in parts if len(part)]:
            yield Rows.from_frame(pd.concat(filled, ignore_index=True))


def _with_reference_inputs(own: pd.DataFrame, profile: Profile) -> pd.DataFrame:
    """Copies of a row in which the inputs take the values of reference rows, where those are legal."""
    count = min(len(profile.reference), _REFERENCE_ROWS) if profile.inputs else 0
    reference = profile.reference.iloc[np.linspace(0, len(profile.reference) - 1, count, dtype=int)]
    columns = {name: own[name].to_numpy().repeat(count) for name in own}
    for item in profile.inputs:
        values = reference[item.name].to_numpy()
        values = item.legal(values) if isinstance(item, Interval) else values
        columns[item.name] = np.where(pd.isna(values), columns[item.name], values)
    varied = frame_of(columns, count)
    return (
        varied[~profile.rules.is_impossible(Rows.from_frame(varied))[:, 0]]
        if profile.rules.constraints
        else varied
    )


def _check_hashed(sources: Sources) -> None:
    model, profile = sources.model, sources.profile
    if model.hashed and {*profile.reference, *sources.names.derived}.issuperset(
        filter(None, profile.arguments.values())
    ):
        complete = profile.reference.dropna()
        sample = complete.iloc[:: max(len(complete) // 5000, 1)]
        if len(sample):
            refuse_foreign_columns(model, profile.model_rows(Rows.from_frame(sample)))


def _candidates(sources: Sources) -> Iterator[Rows]:
    profile, reference = sources.profile, sources.profile.reference
    if sources.queries and (first := next(sources.queries.chunks(_TRIAL_ROWS), None)):
        batch, causes = admit(first, profile)
        yield from (batch.rows.take(np.array([query])) for query in np.flatnonzero(causes == ""))
    stored = {column for dummies in profile.dummies for column in dummies.columns}.union(
        reference, sources.names.derived
    )
    if sources.names.model.is_function or stored.issuperset(filter(None, profile.arguments.values())):
        complete_first = reference.isna().sum(axis=1).to_numpy().argsort(kind="stable")
        for row in complete_first[:_TRIAL_ROWS]:
            yield Rows.from_frame(reference.iloc[[row]])
