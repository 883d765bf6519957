"""The weighted linear surrogate: order the inputs by the LASSO, stop by Schwarz, refit without penalty."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.linalg import lapack

from lime_cli.lime.design import Design, Factored
from lime_cli.lime.lasso import entry_order
from lime_cli.rows import Bools, Floats, Ints
from lime_cli.spec.options import Spec

# Relative to the size of the predictions, anything below this is the rounding of doubles.
_ROUNDING = 1e-13
# With fewer effective rows than this for each coefficient, a close fit is no evidence of anything.
_ROWS_PER_COEFFICIENT = 3
_STUDENT = 2.262 / 1.96
_HEAVY_TAILS = 16  # one level may well have four times the effect that is typical of its input


@dataclass(frozen=True)
class Sample:
    """What one surrogate is fitted to."""

    design: Design
    predictions: Floats
    weights: Floats | None  # None if all are equal
    is_exhaustive: bool = False  # it holds every possible row, so nothing is left to chance


@dataclass(frozen=True)
class Surrogates:
    """Fitted surrogates along the first axis, and terms along the second. Term 0 is the intercept."""

    coefficients: Floats
    estimable: Bools
    # Along a third axis, independent shifts of the coefficients whose squares add up to their variance.
    deviations: Floats
    lone_variance: Floats  # more variance for a level with so few rows that its residuals say little
    rmse: Floats
    r_square: Floats
    spread: Floats  # the standard deviation of the model's predictions
    effective_size: Floats
    is_thin: Bools  # few effective rows
    is_aliased: Bools
    is_clipped: Bools  # some of its rows had log-odds at the limit
    width: Floats

    @property
    def has_effect(self) -> Bools:
        return np.asarray(self.coefficients[:, 1:].any(axis=1))

    def take(self, places: Ints) -> Surrogates:
        return Surrogates(*(getattr(self, field.name)[places] for field in fields(self)))

    def put(self, places: Ints, other: Surrogates) -> None:
        for field in fields(self):
            getattr(self, field.name)[places] = getattr(other, field.name)

    @classmethod
    def joined(cls, parts: Sequence[Surrogates]) -> Surrogates:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @classmethod
    def blank(cls, count: int, terms: int, deviations: int) -> Surrogates:
        return cls(
            coefficients=np.zeros((count, terms)),
            estimable=np.ones((count, terms), bool),
            deviations=np.zeros((count, terms, deviations)),
            lone_variance=np.zeros((count, terms)),
            rmse=np.full(count, np.nan),
            r_square=np.full(count, np.nan),
            spread=np.zeros(count),
            effective_size=np.zeros(count),
            is_thin=np.zeros(count, bool),
            is_aliased=np.zeros(count, bool),
            is_clipped=np.zeros(count, bool),
            width=np.zeros(count),
        )


def fit_surrogates(samples: Sequence[Sample], inputs: Ints, spec: Spec, width: float) -> Surrogates:
    """One surrogate for each sample. `inputs` numbers the input of each term, with 0 for the intercept."""
    fits = [_Fit(sample, inputs) for sample in samples]
    fitted = Surrogates.blank(len(fits), len(inputs), fits[0].replicates + 1)
    fitted.width[:] = width
    for position, (fit, order) in enumerate(zip(fits, _orders(fits, spec), strict=True)):
        fit.finish(order, spec, fitted, position)
    return fitted


def _orders(fits: Sequence[_Fit], spec: Spec) -> list[Ints]:
    """For each fit, the inputs that have any effect, in the order in which they enter the path.

    An input enters whole: it is one term here, its part of the fit on all inputs.
    """
    covariances = np.stack([fit.covariances() for fit in fits])
    sds = np.sqrt(np.maximum(np.diagonal(covariances, axis1=1, axis2=2), 0))
    eligible = sds > np.array([[fit.noise] for fit in fits])
    if spec.selection == "none" or not eligible.any():
        return [np.flatnonzero(row) for row in eligible]
    scales = eligible / np.where(eligible, sds, 1)
    correlations = covariances * scales[:, :, None] * scales[:, None, :]
    orders = entry_order(correlations, covariances.sum(axis=2) * scales, eligible)
    return [order[:count] for order, count in zip(orders, eligible.sum(axis=1), strict=True)]


class _Fit:
    """The fit on all inputs, from which the chosen one follows."""

    def __init__(self, sample: Sample, inputs: Ints) -> None:
        self.sample, self.design = sample, sample.design
        self.weights = weights = sample.weights
        self.system = system = self.design.factored(weights)
        self.total = float(system.gram[0, 0])
        self.size = self.total if weights is None else self.total**2 / float(weights @ weights)
        # The design's inputs are numbered afresh, since it may hold only some of the query's.
        places = self.design.places
        numbers = inputs if places is None else np.unique(inputs[places], return_inverse=True)[1]
        self.inputs, self.input_count = numbers[system.terms], int(numbers[-1]) + 1

        self.level = float(np.add.reduce(self._weighted(sample.predictions))) / self.total
        self.response = sample.predictions - self.level
        weighted = self._weighted(self.response)
        self.variance = float(weighted @ self.response) / self.total
        self.noise = _ROUNDING * math.sqrt(self.level**2 + self.variance) + 1e-150
        self.moments = np.add.reduce(self.design.sums(weighted))[system.terms]
        self.full = system.solve(self.moments)
        self.unexplained, self.scores = self._residuals(system.terms, self.full)
        self.replicates = len(self.scores)

    def _weighted(self, vector: Floats) -> Floats:
        return vector if self.weights is None else vector * self.weights

    def _residuals(self, terms: Ints, solution: Floats) -> tuple[float, Floats]:
        """The mean squared residual, and its product with each term in each replicate."""
        coefficients = np.zeros(self.design.width)
        coefficients[terms] = solution
        residuals = self.response - self.design.combine(coefficients)
        weighted = self._weighted(residuals)
        return float(weighted @ residuals) / self.total, self.design.sums(weighted).take(terms, 1)

    def covariances(self) -> Floats:
        """Among the inputs' parts of the fit."""
        parts = np.zeros((len(self.full), self.input_count))
        parts[np.arange(1, len(self.full)), self.inputs[1:]] = self.full[1:]
        products = self.system.gram @ parts / self.total
        return np.asarray(parts.T @ products - products[0, :, None] * products[0])

    def finish(self, order: Ints, spec: Spec, fitted: Surrogates, position: int) -> None:
        """Choose how many inputs of `order` to keep, and store that surrogate."""
        ranks = np.full(self.input_count, len(order) + 1)
        ranks[0], ranks[order] = 0, np.arange(1, len(order) + 1)
        ranks = ranks[self.inputs]
        sequence = ranks.argsort(kind="stable")
        ordered = self._reordered(sequence)
        # One factor holds the fit of every prefix, and `steps` what each further term explains.
        steps = lapack.dtrtrs(ordered.root, self.moments[sequence], trans=1)[0]
        ends = np.bincount(ranks, minlength=len(order) + 1).cumsum()[: len(order) + 1]
        errors = self.unexplained + np.append((steps[::-1] ** 2).cumsum()[::-1], 0)[ends] / self.total
        wanted = self._schwarz(errors, ends, spec)
        kept = min(wanted, spec.max_effects or wanted)
        end = ends[kept]
        solution = lapack.dtrtrs(ordered.root[:end, :end], steps[:end])[0]

        terms, deviations = self._deviations(ordered, sequence, solution, ends[-1] if kept == wanted else end)
        places = np.arange(self.design.width) if self.design.places is None else self.design.places
        fitted.coefficients[position, places[ordered.terms[:end]]] = solution
        fitted.coefficients[position, 0] += self.level
        fitted.estimable[position, places] = self._estimable()
        if not self.sample.is_exhaustive:
            lone = np.zeros(self.design.width)
            lone[terms] = errors[kept] / self.design.counts[terms] ** 2
            if self.design.coded and len(terms) > end:
                self._temper_levels(terms[end:], deviations[end:], lone)
            fitted.deviations[position, places[terms]] = deviations
            fitted.lone_variance[position, places] = lone
        self._measure(float(errors[kept]), end, fitted, position)

    def _reordered(self, sequence: Ints) -> Factored:
        gram = self.system.gram.take(sequence, 0).take(sequence, 1)
        root, failed = lapack.dpotrf(gram)
        if failed:  # nearly collinear terms: slower, but it cannot fail
            root = np.linalg.qr(self.system.root[:, sequence], mode="r")
        return Factored(self.system.terms[sequence], gram, root, self.system.is_aliased)

    def _schwarz(self, errors: Floats, coefficients: Ints, spec: Spec) -> int:
        if spec.selection == "none":
            return len(errors) - 1
        # An exhaustive sample stands for as many draws as were asked for.
        size = spec.sample_size if self.sample.is_exhaustive else self.size
        criterion = size * np.log(errors + self.noise**2) + coefficients * math.log(size)
        criterion[coefficients >= size] = np.inf
        fewest = min(spec.min_effects or 0, len(errors) - 1)
        return fewest + int(criterion[fewest:].argmin())

    def _deviations(
        self, ordered: Factored, sequence: Ints, solution: Floats, end: int
    ) -> tuple[Ints, Floats]:
        """The first `end` terms, which another seed might select, and how it would move them."""
        terms, kept = ordered.terms[:end], len(solution)
        if kept == end < len(sequence):  # what is left out for good is part of the noise
            scores = self._residuals(terms, solution)[1]
        else:
            scores = self.scores.take(sequence[:end], 1)
        deviations = np.zeros((end, self.replicates + 1))
        # Ten independent replicates need Student's t where readers use 1.96. Those of one Sobol
        # sequence, which has equal weights, err on the wide side already.
        inflation = math.sqrt(self.replicates / max(self.replicates - 1, 1))
        inflation *= 1 if self.weights is None else _STUDENT
        deviations[:, :-1] = inflation * lapack.dpotrs(ordered.root[:end, :end], scores.T)[0]
        # An input that just missed selection is off by the estimate that it would have had.
        deviations[kept:, -1] = self.full[sequence[kept:end]]
        return terms, deviations

    def _temper_levels(self, left_out: Ints, deviations: Floats, lone: Floats) -> None:
        """Shrink what a rare level of a left-out input might be, towards the size of that input's effects.

        Its estimate stays 0 under another seed, however wildly a fit to its few rows would swing.
        """
        is_level = left_out >= self.design.dense.width
        levels, shifts = left_out[is_level], deviations[is_level]
        inputs, counts = self.inputs[self.system.terms.searchsorted(levels)], self.design.counts[levels]
        noise = (shifts[:, :-1] ** 2).sum(axis=1) + lone[levels]
        squares = np.maximum(shifts[:, -1] ** 2 - noise, 0) + noise / 2
        typical = np.bincount(inputs, counts * squares)[inputs] / np.bincount(inputs, counts)[inputs]
        trust = 1 - noise / (_HEAVY_TAILS * typical + noise + 1e-300)
        shifts[:, :-1] *= np.sqrt(trust)[:, None]
        shifts[:, -1] *= trust
        deviations[is_level] = shifts
        lone[levels] *= trust

    def _estimable(self) -> Bools:
        estimable = np.zeros(self.design.width, bool)
        estimable[self.system.terms] = True
        estimable[self.design.own] = self.design.counts[self.design.own] > 0
        return estimable

    def _measure(self, error: float, coefficients: int, fitted: Surrogates, position: int) -> None:
        is_flat = self.variance <= self.noise**2
        evidence = math.inf if self.sample.is_exhaustive else self.size
        fitted.spread[position] = 0 if is_flat else math.sqrt(self.variance)
        fitted.effective_size[position] = self.size
        fitted.is_thin[position] = evidence < max(50, 5 * len(self.full))
        fitted.is_aliased[position] = self.system.is_aliased
        if evidence >= _ROWS_PER_COEFFICIENT * coefficients:
            fitted.rmse[position] = math.sqrt(error)
            fitted.r_square[position] = math.nan if is_flat else max(0.0, 1 - error / self.variance)
