"""Linear models: each level's share of the score is worked out once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from lime_cli.models.fast import links
from lime_cli.models.fast.preparation import Prepared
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


class Linear:
    path = "level tables and the model's coefficients"
    tolerance = 1e-10

    def __init__(self, estimator: Any, link: links.Link, outputs: Sequence[int]) -> None:
        self._weights = np.atleast_2d(estimator.coef_).astype(np.float64)  # (scores, features)
        self._intercepts = np.reshape(estimator.intercept_, (-1, 1, 1))
        self._link, self._outputs = link, list(outputs)

    def __call__(self, prepared: Prepared) -> Floats:
        scores = np.zeros((len(self._weights), *prepared.shape)) + self._intercepts
        for position, feature in prepared.numbers.items():
            scores += self._weights[:, position, None, None] * feature()
        for table, codes in prepared.lookups:
            scores += (self._weights[:, table.features] @ table.values.T).take(codes, axis=1)
        return self._link(scores.reshape(len(scores), -1), self._outputs).T
