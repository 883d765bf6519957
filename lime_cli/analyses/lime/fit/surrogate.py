"""The weighted linear surrogate: order the inputs by the LASSO, stop by Schwarz, refit without penalty.

A *case* is one target of one query. Arrays have cases along their first axis, and no case affects another.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.linalg import lapack

from lime_cli.analyses.lime.fit.lasso import entry_order
from lime_cli.rows import Bools, Floats, Ints
from lime_cli.spec.options import Spec

# Relative to the size of the predictions, anything below this is the rounding of doubles.
_ROUNDING = 1e-13
# A term with less than this share of its square left, given the terms before it, repeats them.
_ALIASED = 1e-10
# With fewer effective rows than this for each coefficient, a close fit is no evidence of anything.
_ROWS_PER_COEFFICIENT = 3
_STUDENT = 2.262 / 1.96
_HEAVY_TAILS = 16  # one level may well have four times the effect that is typical of its input


class Sample(ABC):
    """The scored rows of some cases, with the value of each term in each row.

    Term 0 is the intercept, and the others are zero at the query. The rows fall into about ten *replicates*,
    whose disagreement gives the standard errors.
    """

    predictions: Floats  # (cases, rows)
    weights: Floats | None  # None if all are equal
    size: Floats  # the effective number of rows
    inputs: Ints  # the number of each term's input, rising
    counts: Floats  # (cases, terms): the rows that have a level, and infinite for any other term
    # Where its terms stand among the query's, (cases, terms), if they are not the same.
    places: Ints | None = None
    is_zero: Bools  # which of the query's terms are 0 without being fitted, as its own levels are
    is_balanced: bool  # each replicate is a run of Sobol points
    is_exhaustive = False  # it holds every possible row, so nothing is left to chance
    is_orthogonal = False  # inputs move independently and mostly alone

    @abstractmethod
    def gram(self) -> Floats:
        """The weighted product of every two terms: a new array (cases, terms, terms)."""

    @abstractmethod
    def sums(self, values: Floats) -> Floats:
        """Each term's weighted product with `values` in each replicate: (cases, replicates, terms)."""

    @abstractmethod
    def combine(self, coefficients: Floats) -> Floats:
        """The surrogates' predictions: (cases, rows)."""

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights


@dataclass(frozen=True)
class Surrogates:
    """Fitted surrogates, with the query's terms along the second axis."""

    coefficients: Floats
    estimable: Bools
    # Along a third axis, independent shifts of the coefficients whose squares add up to their variance.
    deviations: Floats
    lone_variance: Floats  # more variance for a level with so few rows that its residuals say little
    rmse: Floats
    r_square: Floats
    spread: Floats  # the standard deviation of the model's predictions
    extreme: Floats  # the largest size of a prediction
    effective_size: Floats
    is_thin: Bools  # few effective rows
    is_aliased: Bools  # a term that varies had to be left out, because it repeats others

    @classmethod
    def joined(cls, parts: Sequence[Surrogates]) -> Surrogates:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def fit_surrogates(sample: Sample, spec: Spec) -> Surrogates:
    full = _FullFit(sample)
    path = _NestedFits(full, *_order(full, spec))
    wanted = _schwarz(path, sample, spec)
    kept = np.minimum(wanted, spec.max_effects or wanted)
    coefficients, error = path.coefficients(kept), path.errors[full.each, kept]
    deviations, lone = _sampling_errors(path, coefficients, kept, wanted)
    coefficients[:, 0] += full.level

    def placed(values: np.ndarray) -> np.ndarray:
        if sample.places is None:
            return values
        wide = np.zeros(sample.is_zero.shape + values.shape[2:], values.dtype)
        wide[full.each[:, None], sample.places] = values
        return wide

    is_flat = full.variance <= full.noise**2
    evidence = np.full(len(kept), np.inf) if sample.is_exhaustive else sample.size
    error = np.where(evidence >= _ROWS_PER_COEFFICIENT * path.ends[full.each, kept], error, np.nan)
    return Surrogates(
        coefficients=placed(coefficients),
        estimable=placed(full.estimable) | sample.is_zero,
        deviations=placed(deviations),
        lone_variance=placed(lone),
        rmse=np.sqrt(error),
        r_square=np.maximum(0, 1 - error / np.where(is_flat, np.nan, full.variance)),
        spread=np.where(is_flat, 0, np.sqrt(full.variance)),
        extreme=np.abs(sample.predictions).max(axis=1),
        effective_size=sample.size,
        is_thin=evidence < np.maximum(50, 5 * full.estimable.sum(axis=1)),
        is_aliased=full.is_aliased,
    )


class _FullFit:
    """The fit on all inputs, from which the chosen one follows."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.gram = sample, sample.gram()
        self.each = np.arange(len(self.gram))
        self.starts = np.flatnonzero(np.diff(sample.inputs, prepend=-1))
        self.total = self.gram[:, 0, 0].copy()
        self.level = self._mean(sample.predictions)
        self.response = sample.predictions - self.level[:, None]
        self.variance = self._mean(self.response**2)
        self.noise = _ROUNDING * np.sqrt(self.level**2 + self.variance) + 1e-150

        varies = self.gram.diagonal(axis1=1, axis2=2) > 1e-200
        self.estimable = varies.copy()
        self.roots = self._factor()
        self.is_aliased = np.asarray((varies & ~self.estimable).any(axis=1))
        self.moments = sample.sums(self.response).sum(axis=1) * self.estimable
        self.solution = np.array(
            [lapack.dpotrs(*pair)[0] for pair in zip(self.roots, self.moments, strict=True)]
        )
        self.unexplained, self.scores = self.residuals(self.solution)

    def _mean(self, values: Floats) -> Floats:
        return np.asarray(self.sample.weighted(values).sum(axis=1) / self.total)

    def _factor(self) -> list[Floats]:
        """Each case's upper Cholesky factor. A term that cannot be estimated becomes an idle unit vector."""
        roots: list[Floats] = [np.empty(0)] * len(self.gram)
        cases, terms = np.nonzero(~self.estimable)
        pending = self.each
        while len(pending):
            self.estimable[cases, terms] = False
            self.gram[cases, terms] = self.gram[cases, :, terms] = 0
            self.gram[cases, terms, terms] = 1
            left = np.empty((len(pending), self.gram.shape[1]))
            for place, case in enumerate(pending.tolist()):
                roots[case], failed_at = lapack.dpotrf(self.gram[case].T)
                left[place] = roots[case].diagonal()
                if failed_at:
                    left[place, failed_at - 1] = 0
            repeats = left**2 < _ALIASED * self.gram.diagonal(axis1=1, axis2=2)[pending]
            has_repeat = repeats.any(axis=1)
            pending = cases = pending[has_repeat]
            terms = repeats.argmax(axis=1)[has_repeat]
        return roots

    def residuals(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The mean squared residual, and its product with each term in each replicate."""
        residuals = self.response - self.sample.combine(coefficients)
        return self._mean(residuals**2), self.sample.sums(residuals)

    def by_input(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts, axis=1)

    def variances(self) -> Floats:
        """Of each input's part of the fit. No row has two levels of one input, so terms count singly."""
        scaled = self.solution / self.total[:, None]
        squares = self.by_input(scaled * self.solution * self.gram.diagonal(axis1=1, axis2=2))
        return np.asarray(squares - self.by_input(scaled * self.gram[:, 0]) ** 2)

    def covariances(self) -> Floats:
        """Among the inputs' parts of the fit."""
        parts = self.solution[:, :, None] * (self.sample.inputs[:, None] == np.arange(len(self.starts)))
        parts[:, 0] = 0
        products = self.gram @ parts / self.total[:, None, None]
        return np.asarray(parts.swapaxes(1, 2) @ products - products[:, 0, :, None] * products[:, None, 0])


def _order(full: _FullFit, spec: Spec) -> tuple[Ints, Ints]:
    """The inputs in the order in which they enter the path, and how many of them have any effect.

    An input enters whole: it is one term here, its part of the fit on all inputs.
    """
    sds = np.sqrt(full.variances()[:, 1:].clip(min=0))
    eligible = sds > full.noise[:, None]
    order: Ints
    if spec.selection == "none" or full.sample.is_orthogonal or not eligible.any():
        order = np.argsort(-sds * eligible, axis=1, kind="stable")  # uncorrelated terms enter by size
    else:
        covariances = full.covariances()[:, 1:, 1:]
        scales = eligible / np.where(eligible, sds, 1)
        correlations = covariances * scales[:, :, None] * scales[:, None, :]
        order = entry_order(correlations, covariances.sum(axis=2) * scales, eligible)
    return np.column_stack([np.zeros(len(order), np.intp), order + 1]), eligible.sum(axis=1)


class _NestedFits:
    """The fits on the first 0, 1, 2 ... inputs of an order. One Cholesky factor holds them all."""

    def __init__(self, full: _FullFit, order: Ints, longest: Ints) -> None:
        self.full, self.longest, each = full, longest, full.each[:, None]
        # For each term, how many inputs a fit needs to hold it.
        self.ranks = np.where(full.estimable, order.argsort(axis=1)[:, full.sample.inputs], order.shape[1])
        self.sequence = self.ranks.argsort(axis=1, kind="stable")
        self.roots = list(map(_reordered, full.gram, full.roots, self.sequence))
        moments = full.moments[each, self.sequence]
        # What each further term explains.
        self.steps = np.array(
            [lapack.dtrtrs(*pair, trans=1)[0] for pair in zip(self.roots, moments, strict=True)]
        )
        self.ends = full.by_input(full.estimable.astype(np.intp))[each, order].cumsum(axis=1)
        left = np.zeros((len(order), self.steps.shape[1] + 1))
        left[:, -2::-1] = (self.steps[:, ::-1] ** 2).cumsum(axis=1)
        self.errors = full.unexplained[:, None] + left[each, self.ends] / full.total[:, None]

    def coefficients(self, inputs: Ints) -> Floats:
        ends = self.ends[self.full.each, inputs]
        steps = np.where(np.arange(self.steps.shape[1]) < ends[:, None], self.steps, 0)
        return self._unordered(
            np.array([lapack.dtrtrs(*pair)[0] for pair in zip(self.roots, steps, strict=True)])
        )

    def shifts(self, inputs: Ints, scores: Floats) -> Floats:
        """How each replicate's scores would move the coefficients: (cases, terms, replicates)."""
        ordered = scores.swapaxes(1, 2)[self.full.each[:, None], self.sequence]
        for root, sums, end in zip(
            self.roots, ordered, self.ends[self.full.each, inputs].tolist(), strict=True
        ):
            sums[:end], sums[end:] = lapack.dpotrs(root[:end, :end], sums[:end])[0], 0
        return self._unordered(ordered)

    def _unordered(self, ordered: Floats) -> Floats:
        values = np.empty_like(ordered)
        values[self.full.each[:, None], self.sequence] = ordered
        return values


def _reordered(gram: Floats, root: Floats, sequence: Ints) -> Floats:
    factor, failed = lapack.dpotrf(gram.take(sequence, 0).take(sequence, 1).T, overwrite_a=True)
    # With nearly collinear terms QR is slower, but it cannot fail.
    return np.asarray(np.linalg.qr(root[:, sequence], mode="r") if failed else factor)


def _schwarz(path: _NestedFits, sample: Sample, spec: Spec) -> Ints:
    """How many inputs to keep."""
    if spec.selection == "none":
        return path.longest
    # An exhaustive sample stands for as many draws as were asked for.
    size = np.where(sample.is_exhaustive, spec.sample_size, sample.size)[:, None]
    criterion = size * np.log(path.errors + path.full.noise[:, None] ** 2) + path.ends * np.log(size)
    inputs = np.arange(criterion.shape[1])
    fewest = np.minimum(spec.min_effects or 0, path.longest)
    criterion[(path.ends >= size) | (inputs > path.longest[:, None]) | (inputs < fewest[:, None])] = np.inf
    return np.asarray(np.maximum(criterion.argmin(axis=1), fewest))


def _sampling_errors(
    path: _NestedFits, coefficients: Floats, kept: Ints, wanted: Ints
) -> tuple[Floats, Floats]:
    """How another seed would move each coefficient, and the further variance of levels with few rows."""
    full, sample = path.full, path.full.sample
    replicates = full.scores.shape[1]
    deviations = np.zeros((*coefficients.shape, replicates + 1))
    if sample.is_exhaustive:
        return deviations, np.zeros_like(coefficients)
    # Another seed might select any input, but for those past `maxEffects`, which are part of the noise.
    is_capped, scores = kept < wanted, full.scores
    if is_capped.any():
        scores = np.where(is_capped[:, None, None], full.residuals(coefficients)[1], scores)
    possible = np.where(is_capped, kept, path.longest)
    # Ten independent replicates need Student's t where readers use 1.96. Those of one Sobol sequence err on
    # the wide side already.
    inflation = math.sqrt(replicates / max(replicates - 1, 1)) * (1 if sample.is_balanced else _STUDENT)
    deviations[..., :-1] = inflation * path.shifts(possible, scores)
    is_possible = path.ranks <= possible[:, None]
    is_left_out = is_possible & (path.ranks > kept[:, None])
    # An input that just missed selection is off by the estimate that it would have had.
    deviations[..., -1] = full.solution * is_left_out
    lone = is_possible * path.errors[full.each, kept, None] / sample.counts.clip(min=1) ** 2
    if (levels := is_left_out & np.isfinite(sample.counts)).any():
        _temper_levels(full, levels, deviations, lone)
    return deviations, lone


def _temper_levels(full: _FullFit, is_tempered: Bools, deviations: Floats, lone: Floats) -> None:
    """Shrink what a rare level of a left-out input might be, towards the size of that input's effects.

    Its estimate stays 0 under another seed, however wildly a fit to its few rows would swing.
    """
    counts = np.where(is_tempered, full.sample.counts, 0)
    noise = (deviations[..., :-1] ** 2).sum(axis=2) + lone
    squares = np.maximum(deviations[..., -1] ** 2 - noise, 0) + noise / 2
    typical = (full.by_input(counts * squares) / full.by_input(counts).clip(min=1))[:, full.sample.inputs]
    trust = np.where(is_tempered, 1 - noise / (_HEAVY_TAILS * typical + noise + 1e-300), 1)
    deviations[..., :-1] *= np.sqrt(trust)[..., None]
    deviations[..., -1] *= trust
    lone *= trust
