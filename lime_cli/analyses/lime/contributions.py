"""`CenteredContribution`: how much of the way from the baseline to the score each term accounts for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lime_cli.analyses.lime.fit.surrogate import Surrogates
from lime_cli.analyses.lime.fit.terms import Estimates
from lime_cli.analyses.lime.fitter import Fitter
from lime_cli.analyses.shapley.ranking import Lead, two_largest
from lime_cli.analyses.shapley.shares import Shares
from lime_cli.rows import Bools, Floats


@dataclass(frozen=True)
class Contributions:
    """Arrays have cases along their first axis."""

    values: Floats  # by term
    errors: Floats
    baseline: Floats
    score_spread: Floats  # what the size of an error is judged against
    is_clipped: Bools
    lead: Lead  # whose places are the numbers of inputs

    @classmethod
    def of_inputs(cls, fitter: Fitter, shares: Shares) -> Contributions:
        """An input's Shapley share stands on its only term, or on the query's own level."""
        terms, cases = fitter.terms, len(fitter.queries)
        places = {name: place for place, name in enumerate(shares.names)}
        player_of_input = np.array([0, *map(places.get, terms.variable[0, terms.starts[1:]])])
        is_bearer = (terms.inputs > 0) & ((terms.precedence == 0) | (terms.value == 1))
        values, errors = (
            np.where(is_bearer, array.reshape(cases, -1)[:, player_of_input[terms.inputs]], 0.0)
            for array in (shares.effects.values, shares.effects.errors)
        )
        pair, sizes, error = shares.effects.lead()
        inputs = 1 + np.argsort(player_of_input[1:])[pair]
        lead = Lead(inputs.reshape(cases, 2), sizes.reshape(cases, 2), error.ravel())
        spread = shares.score_spread.ravel()
        return cls(values, errors, shares.baseline.ravel(), spread, shares.is_clipped.ravel(), lead)

    @classmethod
    def of_parts(cls, fitter: Fitter, fitted: Surrogates, estimates: Estimates) -> Contributions:
        """A word or a region counts from its absence, so its contribution is its estimate."""
        is_part, cases = fitter.terms.inputs > 0, np.arange(len(fitter.queries))[:, None]
        values, errors = (np.where(is_part, array, 0.0) for array in (estimates.estimate, estimates.std_err))
        leaders = two_largest(np.nan_to_num(values))
        shifts = estimates.deviations[cases, leaders] * np.sign(values[cases, leaders, None])
        # With no reference, a probability spreads as widely as it can, and another score as it does here.
        spread = np.full(len(cases), 0.5) if fitter.context.is_probability else 2 * fitted.spread
        baseline = fitter.predictions - np.nansum(values, axis=1)
        error = np.linalg.norm(shifts[:, 0] - shifts[:, 1], axis=1)
        lead = Lead(fitter.terms.inputs[leaders], np.abs(values[cases, leaders]), error)
        return cls(values, errors, baseline, spread, np.zeros(len(cases), bool), lead)
