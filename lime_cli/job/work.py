"""Processing one chunk of queries, in whichever process it lands."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from lime_cli.data.inputs import Nominal
from lime_cli.data.profile import describe
from lime_cli.data.queries import Queries
from lime_cli.data.sources.images import ImageReader
from lime_cli.errors import DataError, ModelError
from lime_cli.job.admission import admit
from lime_cli.job.analyses import Analyses
from lime_cli.job.images import taking_rows
from lime_cli.job.predictor import Predictor, exact_shares, model_rows
from lime_cli.job.sources import Profile
from lime_cli.models.base import Model, Scorer
from lime_cli.models.fast import choose_scorer
from lime_cli.models.loading import StoredModel
from lime_cli.models.scorer import ModelScorer
from lime_cli.models.word_counts import choose_text_scorer
from lime_cli.plan import RunPlan
from lime_cli.rows import Floats
from lime_cli.setting import Batch, Setting
from lime_cli.tables import INFORMATION, INPUTS, REJECTED, TABLES, Piece

T = TypeVar("T")
# A batch that fails is split this many ways, again and again, until the rows at fault stand alone.
_WAYS = 8


@dataclass(frozen=True, eq=False)
class Blueprint:
    """What a job is made from. It needs no file, so it can be sent to another machine."""

    plan: RunPlan
    stored: StoredModel
    profile: Profile
    outputs: tuple[str, ...]
    targets: dict[int, str]  # labels by position among the outputs
    query_count: int
    trial: Batch | None  # a few rows that the model is known to accept
    images: ImageReader | None


class Job:
    """Pickles as its blueprint, and loads the model again when it is first used."""

    def __init__(self, blueprint: Blueprint, model: Model | None = None) -> None:
        self.blueprint, self.plan, self._loaded = blueprint, blueprint.plan, model

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self.blueprint,)

    @cached_property
    def model(self) -> Model:
        model = self._loaded or self._load().respell(self.blueprint.profile.arguments)
        return replace(model, outputs=self.blueprint.outputs)

    def _load(self) -> Model:
        return taking_rows(self.blueprint.stored.load(), self.plan, self.blueprint.images)

    @cached_property
    def setting(self) -> Setting:
        profile = self.blueprint.profile
        return Setting(
            self.plan,
            lambda rows: self._predictor(rows),
            partial(
                exact_shares,
                self.model,
                list(self.blueprint.targets),
                profile,
                self.plan.spec.scale == "logOdds",
            ),
            tuple(self.blueprint.targets.values()),
            bool(self.model.is_classifier) and self.plan.spec.scale == "probability",
            profile.inputs,
            tuple(profile.groups),
            profile.reference,
            profile.frequencies,
            profile.weights,
        )

    @cached_property
    def analyses(self) -> Analyses:
        return Analyses(self.setting, self.blueprint.images, self.blueprint.query_count)

    @property
    def query_tables(self) -> tuple[str, ...]:
        """The tables that `process` fills."""
        names = [name for analysis in self.analyses.for_queries for name in analysis.tables]
        return (*names, REJECTED.name) if names else ()

    @cached_property
    def scoring(self) -> tuple[Scorer, str]:
        """The scorer, and why it was chosen."""
        blueprint, outputs = self.blueprint, list(self.blueprint.targets)
        if not self.plan.spec.model.fast_path:
            return ModelScorer(self.model, outputs), "model.fastPath is false."
        if self.plan.spec.kind == "text":
            return choose_text_scorer(self.model, outputs)
        if blueprint.trial is None or (check := self.analyses.typical_rows(blueprint.trial)) is None:
            return ModelScorer(self.model, outputs), "There are no table rows to check a faster path on."
        expected = self.analyses.rows_to_score(blueprint.query_count)
        return choose_scorer(self.model, outputs, model_rows(check, blueprint.profile), expected)

    @cached_property
    def _predictor(self) -> Predictor:
        profile = self.blueprint.profile
        in_reference = sum(len(item.levels) for item in profile.inputs if isinstance(item, Nominal))
        features = len(profile.arguments) + max(in_reference, sum(map(len, self.model.levels.values())))
        return Predictor(self.scoring[0], profile, self.plan.spec.scale == "logOdds", features)

    def run_tables(self) -> dict[str, pd.DataFrame]:
        """The tables that do not depend on the queries."""
        pieces = dict(self.analyses.of_the_model())
        if explainer := self.analyses.explainer:
            pieces = {INFORMATION.name: explainer.information(), **pieces}
        if self.setting.inputs:
            pieces[INPUTS.name] = self.describe_inputs()
        return {name: TABLES[name].frame([piece]) for name, piece in pieces.items()}

    def describe_inputs(self) -> Piece:
        inputs = {item.name: item for item in self.setting.inputs}
        return describe([inputs[name] for name in self.setting.listed])

    def process(self, queries: Queries) -> dict[str, pd.DataFrame]:
        """Rows of each of `query_tables`. A query is in all of the others, or else rejected."""
        batch, causes = admit(queries, self.blueprint.profile)
        rejected = {name: cause for name, cause in zip(batch.ids, causes, strict=True) if cause}
        batch = self._scored(_without(batch, rejected), rejected)
        pieces: dict[str, list[Piece]] = {name: [] for name in self.query_tables}
        size = min(analysis.batch_size for analysis in self.analyses.for_queries)
        for results in _each_sound_part(self._analyse, _without(batch, rejected), size, rejected):
            for name, piece in results.items():
                pieces[name].append(piece)
        tables = {name: TABLES[name].frame(parts) for name, parts in pieces.items()}
        listed = REJECTED.of((name, rejected[name]) for name in queries.ids if name in rejected)
        return {**tables, REJECTED.name: listed}

    def _analyse(self, batch: Batch) -> dict[str, Piece]:
        return {
            name: piece for one in self.analyses.for_queries for name, piece in one.analyse(batch).items()
        }

    def _scored(self, batch: Batch, rejected: dict[str, str]) -> Batch:
        size = self.analyses.queries_per_score
        parts = list(_each_sound_part(lambda part: self._predictor(part.rows)[:, 0], batch, size, rejected))
        predictions = np.concatenate([np.empty((0, len(self.blueprint.targets))), *parts])
        batch = replace(_without(batch, rejected), predictions=predictions)
        if (column := self.blueprint.profile.prediction) and self.plan.spec.data:
            ours = self._predictor.as_model_gives(predictions[:, 0])
            differs = _differs(ours, batch.rows.flat(column), self.plan.spec.data.prediction_tolerance)
            cause = f"the model does not reproduce the score in {column}; check the model and the class"
            rejected.update(dict.fromkeys(batch.ids[differs], cause))
        return batch


def _differs(ours: Floats, theirs: Floats, tolerance: float) -> Any:
    return np.abs(ours - theirs) > tolerance * np.maximum(1, np.abs(theirs))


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
            rejected[part.ids[0]] = cause
        else:
            yield from _each_sound_part(work, part, -(-len(part) // _WAYS), rejected)
