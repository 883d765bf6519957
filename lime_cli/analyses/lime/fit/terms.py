"""What each term of a surrogate stands for, and its estimates in the user's own units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lime_cli.analyses.lime.fit.surrogate import Surrogates
from lime_cli.rows import Bools, Floats, Ints, Objects
from lime_cli.tables import INTERCEPT


@dataclass(frozen=True)
class Terms:
    """Arrays (queries, terms), but for `inputs`, which all queries share."""

    variable: Objects
    level: Objects
    value: Floats  # at the query
    sd: Floats  # in the reference data
    unit: Floats  # the design holds (x - value) / unit
    is_shown: Bools  # false for a slot that this query does not use
    # Among the levels of an input, the estimable one with the highest number is the baseline. Else 0.
    precedence: Ints
    inputs: Ints  # the number of each term's input, rising, with 0 for the intercept

    @classmethod
    def of(
        cls, variable: str, value: Floats, level: ArrayLike = "", is_one_input: bool = True, **more: ArrayLike
    ) -> Terms:
        """The terms of one input, or of as many inputs. Each field is broadcast to the shape of `value`."""
        given = {"sd": 0.0, "unit": 1.0, "is_shown": True, "precedence": 0, **more}
        arrays: dict[str, Any] = {name: np.full(value.shape, content) for name, content in given.items()}
        names = [np.full(value.shape, np.asarray(text, dtype=object)) for text in (variable, level)]
        inputs = np.zeros(value.shape[1], np.intp) if is_one_input else np.arange(value.shape[1])
        return cls(names[0], names[1], value, inputs=inputs, **arrays)

    @classmethod
    def after_intercept(cls, parts: Sequence[Terms], queries: int) -> Terms:
        parts = [cls.of(INTERCEPT, np.ones((queries, 1))), *parts]
        joined = {
            f.name: np.concatenate([getattr(part, f.name) for part in parts], axis=-1) for f in fields(cls)
        }
        first_of_input = np.concatenate([np.diff(part.inputs, prepend=-1) for part in parts])
        return cls(**{**joined, "inputs": first_of_input.cumsum() - 1})

    def take(self, queries: Ints) -> Terms:
        by_query = {f.name: getattr(self, f.name)[queries] for f in fields(self) if f.name != "inputs"}
        return Terms(**by_query, inputs=self.inputs)

    @cached_property
    def starts(self) -> Ints:
        """The first term of each input."""
        return np.flatnonzero(np.diff(self.inputs, prepend=-1))

    def by_input(self, reduction: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Reduce the second axis from terms to inputs."""
        return reduction.reduceat(values, self.starts, axis=1)

    def input_names(self, query: int, inputs: Sequence[int] | Ints) -> list[str]:
        """Inputs by their variable, or, where they are parts of one variable (words, say), by their level."""
        variables = self.variable[query]
        are_parts = len(self.starts) > 2 and variables[1] == variables[-1]
        return list((self.level[query] if are_parts else variables)[self.starts[inputs]])


class Estimates:
    """Surrogates as the tables state them: slopes per unit, and levels against their baseline."""

    def __init__(self, terms: Terms, fitted: Surrogates) -> None:
        self.terms = terms
        self._each = np.arange(len(terms.value))[:, None]
        self._baselines = self._find_baselines(fitted.estimable)
        self._estimable = fitted.estimable

        self.values = self._restate(fitted.coefficients[..., None])[..., 0]
        self.deviations = self._restate(fitted.deviations)
        variance = np.einsum("qtr,qtr->qt", self.deviations, self.deviations) + self._lone(
            fitted.lone_variance
        )
        is_known = fitted.estimable | self._is_idle(fitted)
        self.estimate = np.where(is_known, self.values, np.nan)
        self.std_err = np.where(is_known, np.sqrt(variance), np.nan)

    def _find_baselines(self, estimable: Bools) -> Ints:
        """For each term, the term that it is measured against, or -1."""
        terms, count = self.terms, estimable.shape[1]
        claims = np.where(estimable & (terms.precedence > 0), terms.precedence * count + np.arange(count), -1)
        winners = terms.by_input(np.maximum, claims)[:, terms.inputs]
        return np.where(winners < 0, -1, winners % count)

    def _restate(self, coefficients: Floats) -> Floats:
        """The linear map from the design's coefficients to the table's, along the second axis."""
        restated = coefficients[self._each, self._baselines]
        restated[self._baselines < 0] = 0
        np.subtract(coefficients, restated, out=restated)
        restated *= (self._estimable / self.terms.unit)[..., None]
        # A running sum adds in one order whatever the batch's shape, so the last digit is the query's own.
        restated[:, 0] -= (self.terms.value[:, 1:, None] * restated[:, 1:]).cumsum(axis=1)[:, -1:].sum(axis=1)
        return restated + 0.0  # no negative zeros

    def _lone(self, variance: Floats) -> Floats:
        of_baseline = np.where(self._baselines < 0, 0, variance[self._each, self._baselines])
        lone: Floats = np.where(self._baselines == np.arange(variance.shape[1]), 0, variance + of_baseline)
        lone[:, 0] = (of_baseline * self.terms.value**2).sum(axis=1)
        return lone

    def _is_idle(self, fitted: Surrogates) -> Bools:
        """Terms that are 0 though never drawn: of a constant input, or of one that was tried and left out."""
        terms = self.terms
        was_tried = terms.by_input(np.add, fitted.estimable.astype(np.intp)) > 1
        is_left_out = was_tried & ~terms.by_input(np.logical_or, fitted.coefficients != 0)
        is_constant = (terms.sd == 0) & (terms.precedence == 0) & (terms.level == "")
        return np.asarray(is_left_out[:, terms.inputs] | is_constant)

    def columns(self) -> dict[str, NDArray[Any]]:
        """What every table of estimates says about a term."""
        return {
            "Variable": self.terms.variable,
            "Level": self.terms.level,
            "Estimate": self.estimate,
            "StdErr": self.std_err,
            "StandardizedEstimate": self.estimate * self.terms.sd + 0.0,
        }
