"""The order in which terms enter the LASSO path, for many problems at once."""

from __future__ import annotations

import numpy as np

from lime_cli.rows import Bools, Floats, Ints

# The path costs the cube of its length. Terms that are still out by then follow by their correlation.
_MOST_STEPS = 100


def entry_order(correlations: Floats, with_response: Floats, eligible: Bools) -> Ints:
    """Terms by their first entry into the path: (problems, terms), ineligible ones last.

    `correlations` (problems, terms, terms) is among standardized terms, and `with_response` their
    covariance with the response.
    """
    size = eligible.shape[1]
    steps = min(2 * size, _MOST_STEPS)
    path = _Path(correlations, with_response, eligible, steps)
    entered = np.full(eligible.shape, steps)
    # The last term needs no step: it can only come last.
    wanted = eligible.sum(axis=1) - 1
    for step in range(steps):
        going = (entered < steps).sum(axis=1) < wanted
        if not going.any():
            break
        path.advance(going)
        entered[(path.signs != 0) & (entered == steps)] = step
    return np.lexsort((-np.abs(path.remaining), entered, ~eligible), axis=1)


class _Path:
    """Least angle regression with the LASSO's drop rule.

    With R the correlations, A the active terms and B = [R | I] restricted to the rows in A, the matrix
    B' inv(R_AA) B is kept as a signed sum of outer products, one for each event. Its product with the
    signs gives at once how the correlations (first half) and the coefficients (second half) move.
    """

    def __init__(self, correlations: Floats, with_response: Floats, eligible: Bools, steps: int) -> None:
        problems, self.size = eligible.shape
        self.each = np.arange(problems)
        self.correlations = correlations
        self.eligible = eligible
        self.remaining = np.where(eligible, with_response, 0.0)
        self.penalty = np.abs(self.remaining).max(axis=1, keepdims=True)
        self.coefficients = np.zeros(eligible.shape)
        self.signs = np.zeros(eligible.shape)
        self.direction = np.zeros((problems, 2 * self.size))
        self.factors = np.empty((problems, steps, 2 * self.size))
        self.factor_signs = np.empty((problems, steps))
        self.events = 0

    def advance(self, going: Bools) -> None:
        """Move to the next entry or exit of a term, in the problems that are still `going`."""
        distances = self._distances()
        event = distances.argmin(axis=1)
        length = distances[self.each, event]
        going = going & np.isfinite(length)
        length = np.where(going, length, 0.0)[:, None]
        self.remaining -= length * self.direction[:, : self.size]
        self.coefficients += length * self.direction[:, self.size :]
        self.penalty -= length
        self._switch(event, going)

    def _distances(self) -> Floats:
        """How far the penalty must fall for each term to enter (first half) or to leave (second half)."""
        slope, speed = self.direction[:, : self.size], self.direction[:, self.size :]
        out = self.eligible & (self.signs == 0)
        distances = np.full((3, *out.shape), np.inf)
        np.divide(self.penalty - self.remaining, 1 - slope, out=distances[0], where=out & (slope < 1 - 1e-12))
        np.divide(self.penalty + self.remaining, 1 + slope, out=distances[1], where=out & (slope > 1e-12 - 1))
        np.divide(-self.coefficients, speed, out=distances[2], where=speed * self.signs < 0)
        return np.concatenate((np.minimum(distances[0], distances[1]), distances[2]), axis=1)

    def _switch(self, event: Ints, going: Bools) -> None:
        term, enters = event % self.size, event < self.size
        past = self.factors[:, : self.events]
        loadings = past[self.each, :, event] * self.factor_signs[:, : self.events]
        column = (loadings[:, None, :] @ past)[:, 0]
        fresh = np.concatenate((self.correlations[self.each, term], np.zeros_like(self.signs)), axis=1)
        fresh[self.each, self.size + term] = 1
        factor = np.where(enters[:, None], fresh - column, column)
        factor *= (going / np.sqrt(np.maximum(factor[self.each, event], 1e-12)))[:, None]

        arriving, leaving = going & enters, going & ~enters
        self.signs[arriving, term[arriving]] = np.copysign(1, self.remaining[arriving, term[arriving]])
        sign = np.where(enters, 1.0, -1.0)
        self.direction += factor * (sign * (factor[:, self.size :] * self.signs).sum(axis=1))[:, None]
        self.signs[leaving, term[leaving]] = 0
        self.factors[:, self.events], self.factor_signs[:, self.events] = factor, sign
        self.events += 1
