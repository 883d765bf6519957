"""Between the data's columns and the model's, and between the model's numbers and the spec's scale."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from lime_cli.errors import ModelError
from lime_cli.job.sources import Profile
from lime_cli.models.base import Model, Scorer
from lime_cli.models.exact import exact_trees
from lime_cli.models.fast.steps import Unsupported
from lime_cli.rows import Codes, Column, Floats, Numbers, Rows
from lime_cli.setting import LOG_ODDS_LIMIT, ExactShares

_MISSING = Numbers(np.full((1, 1), np.nan))
# A model may spread every level into a column of its own, so one with many gets fewer rows at a time.
_CELLS_PER_CALL = 20_000_000
_CHECKED_ROWS = 500  # of the reference, on which the trees that were read must agree with the model
_LARGEST = 1e140  # past this, sums of squares overflow


def model_rows(rows: Rows, profile: Profile) -> Rows:
    """The model's columns, under its names and in its order."""
    columns = dict(rows.columns)
    for dummies in profile.dummies:
        levels = columns[dummies.name]
        assert isinstance(levels, Codes)
        columns.update(dummies.expand(levels))

    def argument(name: str | None) -> Column:
        column = _MISSING if name is None else columns[name]
        return column.as_whole() if name in profile.whole and isinstance(column, Numbers) else column

    # A function gets the columns that the rows have, which differ between the queries and the reference.
    given = {theirs: ours for theirs, ours in profile.arguments.items() if ours is None or ours in columns}
    return Rows(rows.shape, {theirs: argument(ours) for theirs, ours in given.items()})


@dataclass
class Predictor:
    scorer: Scorer
    profile: Profile
    is_log_odds: bool
    features: int = 1  # about how many numbers the model may make of one row

    def __call__(self, rows: Rows) -> Floats:
        scores = self._score(model_rows(rows, self.profile))
        if not -_LARGEST < scores.min(initial=0) <= scores.max(initial=0) < _LARGEST:
            raise ModelError(
                "The model returned NaN or an infinite value. It must give every row a finite score"
            )
        return _log_odds(scores) if self.is_log_odds else scores

    def _score(self, rows: Rows) -> Floats:
        if rows.shape[0] > 1 and all(column.is_shared for column in rows.columns.values()):
            return self.scorer.score(rows.take(slice(1))).repeat(rows.shape[0], axis=0)
        size = max(1, _CELLS_PER_CALL // (self.features * max(rows.shape[1], 1)))
        if self.scorer.is_quick or rows.shape[0] <= size:
            return self.scorer.score(rows)
        parts = (rows.take(slice(start, start + size)) for start in range(0, rows.shape[0], size))
        return np.concatenate([self.scorer.score(part) for part in parts])

    def as_model_gives(self, predictions: Floats) -> Floats:
        return np.asarray(expit(predictions)) if self.is_log_odds else predictions


def exact_shares(
    model: Model,
    outputs: Sequence[int],
    profile: Profile,
    is_log_odds: bool,
    reference: Rows,
    weights: Floats,
    players: Sequence[Sequence[str]],
) -> ExactShares | None:
    rows = model_rows(reference, profile)
    check = rows.take(slice(None, None, 1 + rows.shape[0] // _CHECKED_ROWS))
    if not (trees := exact_trees(model, outputs, check, is_log_odds)):
        return None
    inputs = {column: dummies.name for dummies in profile.dummies for column in dummies.columns}
    owners = {theirs: inputs.get(str(ours), ours) for theirs, ours in profile.arguments.items()}
    columns = [[theirs for theirs, owner in owners.items() if owner in names] for names in players]
    if not (shares := trees.shapley(rows, weights, columns)):
        return None

    def of_queries(queries: Rows) -> Floats | None:
        with suppress(Unsupported):
            return shares(model_rows(queries, profile))
        return None

    return of_queries


def _log_odds(probabilities: Floats) -> Floats:
    if probabilities.size and (probabilities.min() < 0 or probabilities.max() > 1 + 1e-6):
        raise ModelError(
            "scale: logOdds needs probabilities, and the model gives other numbers; remove scale"
        )
    return np.asarray(logit(np.minimum(probabilities, 1)).clip(-LOG_ODDS_LIMIT, LOG_ODDS_LIMIT))
