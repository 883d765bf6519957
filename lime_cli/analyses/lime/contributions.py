"""`CenteredContribution`: how much of the way from the baseline to the score each term accounts for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lime_cli.analyses.lime.fit.surrogate import Surrogates
from lime_cli.analyses.lime.fit.terms import Estimates
from lime_cli.analyses.lime.fitter import Fitter
from lime_cli.analyses.shapley.shares import Shares
from lime_cli.rows import Bools, Floats, Ints


@dataclass(frozen=True)
class Contributions:
    """Arrays have cases along their first axis."""

    values: Floats  # by term
    errors: Floats
    baseline: Floats
    score_spread: Floats  # what the size of an error is judged against
    is_clipped: Bools
    leaders: Ints  # the two largest terms
    lead_error: Floats  # the standard error of the difference of their sizes

    @classmethod
    def of_inputs(cls, fitter: Fitter, shares: Shares) -> Contributions:
        """An input's Shapley share stands on its only term, or on the query's own level."""
        terms, cases = fitter.terms, np.arange(len(fitter.queries))[:, None]
        places = {name: place for place, name in enumerate(shares.names)}
        players = np.array([0, *map(places.get, terms.variable[0, terms.starts[1:]])])[terms.inputs]
        is_bearer = (terms.inputs > 0) & ((terms.precedence == 0) | (terms.value == 1))
        values, errors = (
            np.where(is_bearer, array.reshape(len(cases), -1)[:, players], 0.0)
            for array in (shares.effects.values, shares.effects.errors)
        )
        leaders = _leaders(values)
        pair, signs = players[leaders], np.sign(values[cases, leaders]) * [1, -1]
        covariance = shares.effects.covariance[
            fitter.queries[:, None, None], fitter.targets[:, None, None], pair[:, :, None], pair[:, None]
        ]
        lead_error = np.sqrt((covariance * signs[:, :, None] * signs[:, None]).sum(axis=(1, 2)).clip(min=0))
        baseline, spread, is_clipped = (
            shares.baseline.ravel(),
            shares.score_spread.ravel(),
            shares.is_clipped.ravel(),
        )
        return cls(values, errors, baseline, spread, is_clipped, leaders, lead_error)

    @classmethod
    def of_parts(cls, fitter: Fitter, fitted: Surrogates, estimates: Estimates) -> Contributions:
        """A word or a region counts from its absence, so its contribution is its estimate."""
        is_part, cases = fitter.terms.inputs > 0, np.arange(len(fitter.queries))[:, None]
        values, errors = (np.where(is_part, array, 0.0) for array in (estimates.estimate, estimates.std_err))
        leaders = _leaders(np.nan_to_num(values))
        shifts = estimates.deviations[cases, leaders] * np.sign(values[cases, leaders, None])
        # With no reference, a probability spreads as widely as it can, and another score as it does here.
        spread = np.full(len(cases), 0.5) if fitter.context.is_probability else 2 * fitted.spread
        baseline = fitter.predictions - np.nansum(values, axis=1)
        lead_error = np.linalg.norm(shifts[:, 0] - shifts[:, 1], axis=1)
        return cls(values, errors, baseline, spread, np.zeros(len(cases), bool), leaders, lead_error)


def _leaders(values: Floats) -> Ints:
    """The intercept, at 0, stands in where there are fewer than two terms."""
    order = np.argsort(-np.abs(values), axis=1, kind="stable")
    return order[:, [0, min(1, order.shape[1] - 1)]]
