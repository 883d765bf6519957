"""Choosing the fastest Scorer that agrees with the model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from lime_cli.errors import ModelError
from lime_cli.models.base import Model, Scorer
from lime_cli.models.fast.building import Builder, Predictor
from lime_cli.models.fast.grids import Parts
from lime_cli.models.fast.own_predict import OwnPredict
from lime_cli.models.fast.steps import Unsupported
from lime_cli.models.fast.support_vectors import SupportVectors
from lime_cli.models.fast.wrappers import Compiled
from lime_cli.models.foreign import foreign_code
from lime_cli.models.pipelines import flatten
from lime_cli.models.scorer import ModelScorer
from lime_cli.rows import Floats, Rows

# The rows that a run must score before setting up and checking a path pays.
_ROWS_FOR_TABLES = 30_000
_VALUES_AT_ONCE = 1 << 20
_VALUES_OF_A_COLUMN = 25_000  # with fewer, the calls for each column take longer than its values


@dataclass(frozen=True, eq=False)
class FastScorer:
    """Leaves a batch to the model if it holds anything that the model might refuse."""

    compiled: Compiled
    predictors: Sequence[Predictor]
    plain: ModelScorer

    @property
    def path(self) -> str:
        *parts, last = "level tables", *dict.fromkeys(predictor.path for predictor in self.predictors)
        return f"{', '.join(parts)} and {last}"

    @property
    def is_quick(self) -> bool:
        return not any(isinstance(predictor, OwnPredict | SupportVectors) for predictor in self.predictors)

    def score(self, rows: Rows) -> Floats:
        try:
            return self.score_fast(rows) if all(rows.shape) else self.plain.score(rows)
        except Unsupported:
            return self.plain.score(rows)

    def score_fast(self, rows: Rows) -> Floats:
        size = _queries_at_once(rows)
        if size < rows.shape[0]:
            return np.concatenate(
                [self.score_fast(rows.take(slice(at, at + size))) for at in range(0, rows.shape[0], size)]
            )
        with np.errstate(all="ignore"):
            scores = self.compiled(cache(lambda preparation: preparation.prepare(rows)))
        return scores.T.reshape(*rows.shape, -1)


def _queries_at_once(rows: Rows) -> int:
    """So many that their packed values stay in the processor's largest cache."""
    if rows.shape[0] == 1:
        return 1
    patches = (Parts.of(column).values for column in rows.columns.values())
    budget = max(_VALUES_AT_ONCE, _VALUES_OF_A_COLUMN * len(rows.columns))
    return max(1, budget // sum(1 + values.shape[1] * (len(values) > 1) for values in patches))


def choose_scorer(
    model: Model, outputs: Sequence[int], check: Rows, expected_rows: int
) -> tuple[Scorer, str]:
    """The fastest Scorer that gives the model's own answers on `check`, and a sentence that says why.

    `expected_rows` is how many rows the whole run will score. The same arguments give the same choice.
    """
    plain, wanted = ModelScorer(model, outputs), list(outputs)
    if model.estimator is None:
        return plain, "There is no fast path, because only the model knows what it computes."
    if expected_rows < _ROWS_FOR_TABLES:
        return plain, "There is no fast path, because the run is too short to repay setting one up."
    builder = Builder(model, check, expected_rows)
    try:
        scorer = _attempt(plain, builder, lambda: builder.whole_model(wanted))
        if builder.obstacles:
            return scorer, f"Some members run their own predict, because {builder.obstacles[0]}."
        return scorer, "Every step is known, and a check against the model agreed."
    except Unsupported as error:
        obstacle = str(error)
    builder = Builder(model, check, expected_rows)
    try:
        scorer = _attempt(plain, builder, lambda: builder.first_steps(flatten(model.estimator), "", wanted))
        return scorer, f"Only the preprocessing is faster, because {obstacle}."
    except Unsupported:
        return plain, f"There is no fast path, because {obstacle}."


def _attempt(plain: ModelScorer, builder: Builder, build: Callable[[], Compiled]) -> FastScorer:
    """Whatever goes wrong here, the model itself can still be used."""
    try:
        with foreign_code("The fast path failed"), np.errstate(all="ignore"):
            return _verified(FastScorer(build(), builder.predictors, plain), builder)
    except ModelError as error:
        if isinstance(error.__cause__, Unsupported):
            raise error.__cause__ from None
        raise Unsupported("the check against the model could not be made") from error


def _verified(scorer: FastScorer, builder: Builder) -> FastScorer:
    if not all(preparation.is_exact(builder.check) for preparation in builder.preparations):
        raise Unsupported("a check found other features than the model's own")
    expected, found = scorer.plain.score(builder.check), scorer.score_fast(builder.check)
    scale = 1 if builder.model.is_classifier else np.abs(expected).max(axis=(0, 1))
    if not (np.abs(found - expected) <= builder.tolerance() * scale).all():
        raise Unsupported("a check found other predictions than the model's own")
    return scorer
