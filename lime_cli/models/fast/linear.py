"""Linear models: each level's share of the score is worked out once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from lime_cli.models.fast import links
from lime_cli.models.fast.grids import COUNT, OWN, START, Grids, Parts
from lime_cli.models.fast.preparation import TABLES_KEPT, LevelTable, Prepared
from lime_cli.models.fast.steps import tolerance_of
from lime_cli.rows import Floats

Term = tuple[Parts, Callable[[Floats], Floats]]

_HUGE_TERM = 1e5
_REGRESSORS = (
    "LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV BayesianRidge HuberRegressor "
    "QuantileRegressor SGDRegressor"
)
LINEAR_LINKS: dict[str, links.Link] = {
    **{f"sklearn.{name}": links.identity for name in _REGRESSORS.split()},
    **dict.fromkeys(("sklearn.PoissonRegressor", "sklearn.GammaRegressor"), links.exponential),
    **dict.fromkeys(("sklearn.LogisticRegression", "sklearn.LogisticRegressionCV"), links.probabilities),
}
# Only the decision scores of these are linear.
LINEAR_CLASSIFIERS = {
    f"sklearn.{name}" for name in ("LinearSVC", "RidgeClassifier", "RidgeClassifierCV", "SGDClassifier")
}


class Linear:
    path = "the model's coefficients"

    def __init__(self, estimator: Any, link: links.Link, outputs: Sequence[int]) -> None:
        self.tolerance = tolerance_of(estimator.coef_.dtype)
        self._weights = np.atleast_2d(estimator.coef_).astype(np.float64)  # (scores, features)
        self._largest = np.abs(self._weights).max(axis=0)
        self._intercepts = np.reshape(estimator.intercept_, (-1, 1))
        self._link, self._outputs = link, list(outputs)
        self._level_terms = lru_cache(TABLES_KEPT)(self._tabulate)

    def _tabulate(self, tables: tuple[LevelTable, ...]) -> list[Floats]:
        return [table.times(self._weights.T).T for table in tables]

    def __call__(self, prepared: Prepared) -> Floats:
        # Unless a link squeezes it, a huge term makes a score in which its rounding is negligible.
        is_plain = self._link is links.identity
        scores = self._sum(prepared) if is_plain else without_cancellation(self._sum, prepared, self._largest)
        return self._link(scores.reshape(len(scores), -1) + self._intercepts, self._outputs)

    def _sum(self, prepared: Prepared) -> Floats:
        columns, numbers = prepared.grids.columns(), len(prepared.positions)
        levels = self._level_terms(prepared.tables)
        scores = np.empty((len(self._weights), *prepared.shape))
        for score, weights in enumerate(self._weights[:, prepared.positions]):
            # For each column, the function from its values to its terms.
            terms = [*(partial(np.multiply, w) for w in weights), *(partial(_pick, t[score]) for t in levels)]
            pairs = list(zip(columns, terms, strict=True))
            scores[score] = _own_sum([pair for pair in pairs if pair[0].own.size], prepared.shape[1])
            for group in (pairs[:numbers], pairs[numbers:]):
                if patched := [pair for pair in group if pair[0].values.size]:
                    scores[score] += _patch_sum(patched, prepared.shape[1])
        return scores


def without_cancellation(score: Callable[[Prepared], Floats], prepared: Prepared, weights: Floats) -> Floats:
    """Scores (scores, queries, samples), from a function that takes replaced terms out of a query's own sum.

    A huge term would leave its rounding behind, so such a query is scored again, written out in full.
    `weights` has each feature's largest.
    """
    scores, grids = score(prepared), prepared.grids
    layout = grids.layout[: len(prepared.positions)]
    patched = (layout[:, OWN] < layout[:, START]) & (layout[:, COUNT] > 0)
    if patched.any():
        own = grids.data[layout[patched, OWN] + np.arange(grids.shape[0])[:, None]]
        huge = (np.abs(own) * weights.take(prepared.positions)[patched] > _HUGE_TERM).any(axis=1)
        if huge.any():
            full = [
                Parts.dense(np.broadcast_to(c.grid(grids.shape), grids.shape)[huge]) for c in grids.columns()
            ]
            scores[:, huge] = score(
                replace(prepared, grids=Grids.pack((int(huge.sum()), grids.shape[1]), full))
            )
    return scores


def _pick(terms: Floats, codes: Floats) -> Floats:
    return terms.take(codes.astype(np.intp))


def _own_sum(columns: Sequence[Term], samples: int) -> Floats:
    """All of a query's own terms, less those that a sample replaces. BLAS would round by the batch's size."""
    if not columns:
        return np.zeros((1, 1))
    own = np.array([term(column.own[:, 0]) for column, term in columns])
    whole: Floats = own.cumsum(axis=0)[-1]
    places = np.concatenate([column.places for column, _ in columns]).view(np.int32)
    if not len(places):
        return whole[:, None]
    bounds = np.cumsum([0, *(len(column.places) for column, _ in columns)], dtype=np.int32)
    replaced: Floats = sparse.csc_matrix((np.ones(len(places)), places, bounds), (samples, len(own))) @ own
    np.subtract(whole, replaced, out=replaced)
    return replaced.T


def _patch_sum(columns: Sequence[Term], samples: int) -> Floats:
    """If every column's values are shared, they are added just once."""
    total = np.zeros((max(len(column.values) for column, _ in columns), samples))
    starts = np.arange(len(total))[:, None] * samples
    for column, term in columns:
        if column.own.size:
            terms = (
                term(column.values)
                if len(column.values) == len(total)
                else np.tile(term(column.values), len(total))
            )
            np.add.at(total.reshape(-1), (starts + column.places).ravel(), terms.ravel())
        else:
            total += term(column.values)
    return total
