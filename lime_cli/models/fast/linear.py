"""Linear models: each level's share of the score is worked out once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from lime_cli.models.fast import links
from lime_cli.models.fast.grids import COUNT, END, FIRST_PLACE, OWN, START, Grids
from lime_cli.models.fast.preparation import TABLES_KEPT, Prepared, Table
from lime_cli.models.fast.steps import tolerance_of
from lime_cli.rows import Floats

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
        self._intercepts = np.reshape(estimator.intercept_, (-1, 1))
        self._link, self._outputs = link, list(outputs)
        self._level_terms = lru_cache(TABLES_KEPT)(self._tabulate)

    def _tabulate(self, tables: tuple[Table, ...]) -> list[Floats]:
        return [table.times(self._weights.T).T for table in tables]

    def __call__(self, prepared: Prepared) -> Floats:
        grids, numbers = prepared.grids, len(prepared.positions)
        scores, terms = np.empty((len(self._weights), *grids.shape)), np.empty(len(grids.data))
        spans = [slice(*span) for span in grids.layout[:, [OWN, END]].tolist()]
        for score, weights in enumerate(self._weights):
            for span, position in zip(spans, prepared.positions, strict=False):
                np.multiply(grids.data[span], weights[position], out=terms[span])
            for span, levels in zip(spans[numbers:], self._level_terms(prepared.tables), strict=True):
                levels[score].take(grids.data[span].astype(np.intp), out=terms[span], mode="clip")
            _add_up(Grids(grids.shape, grids.layout, grids.places, terms), numbers, scores[score])
        return self._link(scores.reshape(len(scores), -1) + self._intercepts, self._outputs)


def _add_up(terms: Grids, numbers: int, sums: Floats) -> None:
    """All the own terms, less those that a sample replaces, plus what replaces them.

    Shared values are added just once. The order of the additions is the same for one query as for many.
    """
    queries, samples = terms.shape
    owned = terms.layout[terms.layout[:, OWN] < terms.layout[:, START]]
    own = terms.data[owned[:, OWN, None] + np.arange(queries)]
    sums[:] = own.cumsum(axis=0)[-1:].T if len(own) else 0
    if owned[:, COUNT].any():
        bounds = np.append(owned[:, FIRST_PLACE], len(terms.places)) - samples
        ones, places = np.ones(bounds[-1]), terms.places[samples:].view(np.int32)
        sums -= (sparse.csc_matrix((ones, places, bounds.astype(np.int32)), (samples, len(own))) @ own).T
    columns = terms.columns()
    for group in (columns[:numbers], columns[numbers:]):
        patched = [column for column in group if column.values.size]
        total = np.zeros((max((len(column.values) for column in patched), default=1), samples))
        starts = np.arange(len(total))[:, None] * samples
        for column in patched:
            if column.own.size:
                values = (
                    column.values if len(column.values) == len(total) else np.tile(column.values, len(total))
                )
                np.add.at(total.reshape(-1), (starts + column.places).ravel(), values.ravel())
            else:
                total += column.values
        if patched:
            sums += total
