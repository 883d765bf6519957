"""Choosing the fastest Scorer that agrees with the model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from lime_cli.errors import ModelError
from lime_cli.models.base import Model, Scorer
from lime_cli.models.fast.arrays import OwnPredict
from lime_cli.models.fast.linear import LINEAR_LINKS, Linear
from lime_cli.models.fast.preparation import Preparation, Prepared
from lime_cli.models.fast.steps import Unsupported, flatten, kind
from lime_cli.models.fast.support_vectors import SUPPORT_VECTOR_MACHINES, SupportVectors
from lime_cli.models.fast.tree_readers import TREE_READERS
from lime_cli.models.foreign import foreign_code
from lime_cli.models.scorer import ModelScorer
from lime_cli.rows import Floats, Rows

# The rows that a run must score before setting up and checking a path pays.
_ROWS_FOR_TABLES = 30_000
_ROWS_FOR_TREES = 150_000
_ROWS_FOR_NETWORK = 1_000_000
_USUAL_FEATURES = 100  # with more, the library is slower by the row, and compiled trees pay sooner


class Predictor(Protocol):
    """The part of a model that follows its column-wise steps."""

    @property
    def path(self) -> str: ...

    @property
    def tolerance(self) -> float:
        """The largest difference from the model, as a share of its largest output, that is only rounding."""

    def __call__(self, prepared: Prepared) -> Floats:
        """An array (rows, outputs)."""


@dataclass(frozen=True, eq=False)
class FastScorer:
    """Leaves a batch to the model if it holds anything that the model might refuse."""

    preparation: Preparation
    predictor: Predictor
    plain: ModelScorer

    @property
    def path(self) -> str:
        return self.predictor.path

    @property
    def is_quick(self) -> bool:
        return not isinstance(self.predictor, OwnPredict | SupportVectors)

    def score(self, rows: Rows) -> Floats:
        try:
            return self.score_fast(rows) if all(rows.shape) else self.plain.score(rows)
        except Unsupported:
            return self.plain.score(rows)

    def score_fast(self, rows: Rows) -> Floats:
        with np.errstate(all="ignore"):
            return self.predictor(self.preparation.prepare(rows)).reshape(*rows.shape, -1)


def choose_scorer(
    model: Model, outputs: Sequence[int], check: Rows, expected_rows: int
) -> tuple[Scorer, str]:
    """The fastest Scorer that gives the model's own answers on `check`, and a sentence that says why.

    `expected_rows` is how many rows the whole run will score. The same arguments give the same choice.
    """
    plain = ModelScorer(model, outputs)
    if model.estimator is None:
        return plain, "There is no fast path, because only the model knows what it computes."
    if expected_rows < _ROWS_FOR_TABLES:
        return plain, "There is no fast path, because the run is too short to repay setting one up."
    trial = _Trial(plain, flatten(model.estimator), check, expected_rows)
    try:
        return trial.attempt(trial.whole_model), "Every step is known, and a check against the model agreed."
    except Unsupported as error:
        obstacle = str(error)
    try:
        return trial.attempt(trial.first_steps), f"Only the preprocessing is faster, because {obstacle}."
    except Unsupported:
        return plain, f"There is no fast path, because {obstacle}."


@dataclass(frozen=True, eq=False)
class _Trial:
    plain: ModelScorer
    steps: list[Any]
    check: Rows
    expected_rows: int

    def attempt(self, build: Callable[[], FastScorer]) -> FastScorer:
        """Whatever goes wrong here, the model itself can still be used."""
        try:
            with foreign_code("The fast path failed"), np.errstate(all="ignore"):
                return self._verified(build())
        except ModelError as error:
            if isinstance(error.__cause__, Unsupported):
                raise error.__cause__ from None
            raise Unsupported("the check against the model could not be made") from error

    def whole_model(self) -> FastScorer:
        *steps, final = self.steps
        if getattr(final, "_preprocessor", None) is not None and kind(final) in TREE_READERS:
            steps.append(final._preprocessor)  # histogram boosting encodes its own categories
        preparation = Preparation(self.plain.model, steps, list(self.check.columns))
        if preparation.obstacle:
            raise Unsupported(preparation.obstacle)
        return FastScorer(preparation, self._predictor(final, preparation), self.plain)

    def first_steps(self) -> FastScorer:
        preparation = Preparation(self.plain.model, self.steps[:-1], list(self.check.columns))
        if not preparation.steps:
            raise Unsupported("no step is known")
        rest = self.steps[len(preparation.steps) :]
        predictor = OwnPredict(rest, self.plain.outputs, preparation.transform(self.check))
        return FastScorer(preparation, predictor, self.plain)

    def _predictor(self, final: Any, preparation: Preparation) -> Predictor:
        if kind(final) in LINEAR_LINKS:
            return Linear(final, LINEAR_LINKS[kind(final)], self.plain.outputs)
        if kind(final) in SUPPORT_VECTOR_MACHINES:
            return SupportVectors(final, self.plain.outputs)
        if kind(final) in TREE_READERS:
            self._require_compiler(_ROWS_FOR_TREES / max(1, len(preparation.features) / _USUAL_FEATURES))
            from lime_cli.models.fast.trees import CompiledTrees

            return CompiledTrees(
                TREE_READERS[kind(final)](final, preparation.features[0].sparse), self.plain.outputs
            )
        if kind(final) not in ("sklearn.MLPClassifier", "sklearn.MLPRegressor"):
            raise Unsupported(f"{type(final).__name__} is not an estimator whose arithmetic is known")
        if len(final.coefs_) != 2 or final.activation != "relu":
            raise Unsupported("only networks with one hidden layer of relu units are compiled")
        self._require_compiler(_ROWS_FOR_NETWORK)
        from lime_cli.models.fast.network import CompiledNetwork

        return CompiledNetwork(final, self.plain.outputs)

    def _require_compiler(self, fewest_rows: float) -> None:
        if self.expected_rows < fewest_rows:
            raise Unsupported("the run is too short to repay loading compiled code")
        try:
            import numba  # noqa: F401
        except ImportError as error:
            raise Unsupported("compiled scoring needs the 'fast' extra (pip install '.[fast]')") from error

    def _verified(self, scorer: FastScorer) -> FastScorer:
        if not scorer.preparation.is_exact(self.check):
            raise Unsupported("a check found other features than the model's own")
        expected, found = self.plain.score(self.check), scorer.score_fast(self.check)
        scale = 1 if self.plain.model.is_classifier else np.abs(expected).max(axis=(0, 1))
        if not (np.abs(found - expected) <= scorer.predictor.tolerance * scale).all():
            raise Unsupported("a check found other predictions than the model's own")
        return scorer
