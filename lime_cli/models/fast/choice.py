"""Choosing the fastest Scorer that agrees with the model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lime_cli.errors import ModelError
from lime_cli.models.base import Model, Scorer
from lime_cli.models.fast.arrays import OwnPredict
from lime_cli.models.fast.preparation import Preparation, Prepared
from lime_cli.models.fast.steps import Unsupported, flatten
from lime_cli.models.foreign import foreign_code
from lime_cli.models.scorer import ModelScorer
from lime_cli.rows import Floats, Rows


class Predictor(Protocol):
    @property
    def path(self) -> str: ...

    def __call__(self, prepared: Prepared) -> Floats: ...


@dataclass(frozen=True, eq=False)
class FastScorer:
    preparation: Preparation
    predictor: Predictor
    plain: ModelScorer

    @property
    def path(self) -> str:
        return self.predictor.path

    def score(self, rows: Rows) -> Floats:
        try:
            with np.errstate(all="ignore"):
                return self.predictor(self.preparation.prepare(rows)).reshape(*rows.shape, -1)
        except Unsupported:
            return self.plain.score(rows)


def choose_scorer(
    model: Model, outputs: Sequence[int], check: Rows, expected_rows: int
) -> tuple[Scorer, str]:
    plain = ModelScorer(model, outputs)
    if model.estimator is None or expected_rows < 30_000:
        return plain, "There is nothing to gain from a fast path."
    try:
        with foreign_code("no fast path"):
            steps = flatten(model.estimator)
            preparation = Preparation(model, steps[:-1], list(check.columns))
            if preparation.steps:
                rest = OwnPredict(steps[len(preparation.steps) :], outputs, preparation.transform(check))
                fast = FastScorer(preparation, rest, plain)
                if np.allclose(fast.score(check), plain.score(check), rtol=1e-9, atol=1e-12):
                    return fast, "The preprocessing works column by column."
    except ModelError:
        pass
    return plain, "No fast path fits this model."
