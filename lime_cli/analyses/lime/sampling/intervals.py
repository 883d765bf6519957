"""Generated values and terms of an interval input."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtr, ndtri

from lime_cli.analyses.lime.fit.terms import Terms
from lime_cli.analyses.lime.sampling.draws import Cache, Draws, Kernel
from lime_cli.analyses.lime.sampling.kernel import exponential_weight
from lime_cli.analyses.lime.sampling.steps import Stepper
from lime_cli.data.inputs import Interval
from lime_cli.rows import Bools, Floats, Numbers

# Below this spread, rounding a normal draw would distort it, so each whole number gets its exact chance.
_COARSE = 8


@dataclass(frozen=True, eq=False)
class Variant:
    """An input's term in each row, for one query or for all that share it."""

    term: Floats
    values: Floats  # or, for draws that only shift with the query, their distance from it
    is_shared: bool = True

    @property
    def nbytes(self) -> int:
        return 2 * self.term.nbytes


class IntervalVariable:
    """Normal around the query's value. Where the query has no amount, the term is that it has none."""

    def __init__(self, interval: Interval, cache: Cache) -> None:
        self.input = interval
        self.cache = cache
        # Rounded draws with a smaller spread would hardly ever leave the query's value.
        self.spread = max(interval.sd, 0.5) if interval.integer and interval.sd else interval.sd
        self.unit = self.spread or 1.0

    @cached_property
    def stepper(self) -> Stepper:
        return Stepper(self.input)

    def terms(self, queries: Floats) -> Terms:
        item, is_amount = self.input, ~self.lacks_amount(queries)
        level, sd = np.full(len(queries), "", object), np.full(len(queries), item.sd)
        for query in np.flatnonzero(~is_amount).tolist():
            share = item.share_of(queries[query])
            level[query] = item.label(queries[query])
            sd[query] = math.sqrt(share * (1 - share))
        value = np.where(is_amount, queries, 1.0)
        unit = np.where(is_amount, self.unit, 1.0)
        return Terms.of(item.name, value[:, None], level[:, None], sd=sd[:, None], unit=unit[:, None])

    def lacks_amount(self, values: Floats) -> Bools:
        """Which values are missing, or special codes."""
        return np.isnan(self.input.amounts(values))

    def term(self, values: Floats, queries: Floats) -> Floats:
        """The term for rows (queries, samples) that hold `values`."""
        term = (values - queries[:, None]) / self.unit
        if (lacks := self.lacks_amount(queries)).any():
            term[lacks] = self.lacks_amount(np.broadcast_to(values, term.shape)[lacks]) - 1.0
        return term

    def costs(self, queries: Floats, mismatch_weight: float) -> Floats:
        """For each query, the weight of the squared term in the squared distance."""
        return np.where(self.lacks_amount(queries), mismatch_weight, 1.0)

    def draw(self, queries: Floats, draws: Draws, kernel: Kernel) -> tuple[Numbers, list[Variant]]:
        free = self.shared(draws, kernel, "free", partial(self._free, draws, kernel))
        values = free.values + queries[:, None]
        variants = [free] * len(queries)
        lowest, highest = queries + free.values.min(), queries + free.values.max()
        fits = ((lowest >= self.input.min) | (lowest == queries)) & (
            (highest <= self.input.max) | (highest == queries)
        )
        for position in np.flatnonzero(~fits | self.lacks_amount(queries)):
            variants[position] = self._special(float(queries[position]), draws, kernel)
            values[position] = variants[position].values
        return Numbers(values), variants

    def shared(self, draws: Draws, kernel: Kernel, key: object, make: Callable[[], Variant]) -> Variant:
        return self.cache.get((self, draws, kernel, key), make)

    def missing(self, query: float, draws: Draws, kernel: Kernel) -> Variant:
        """Half the rows keep the query's code or gap, and half take reference values, before the kernel."""

        def make() -> Variant:
            masses = kernel.masses(np.array([0.5, 0.5]), own=1)
            present_share = masses[0] / masses.sum()
            is_present = draws.uniforms < present_share
            values = np.full(len(is_present), query)
            values[is_present] = self.input.quantiles(draws.uniforms[is_present] / present_share)
            return Variant(np.where(is_present, -1.0, 0.0), values)

        return self.shared(draws, kernel, ("no amount", repr(query)), make)

    def _free(self, draws: Draws, kernel: Kernel) -> Variant:
        steps = self._steps(-np.inf, np.inf, draws, kernel)
        return Variant(steps / self.unit, steps)

    def _special(self, query: float, draws: Draws, kernel: Kernel) -> Variant:
        if math.isnan(query) or query in self.input.special:
            return self.missing(query, draws, kernel)
        if query in (self.input.min, self.input.max) or (self.input.integer and self.spread < 100):
            return self.shared(draws, kernel, query, partial(self._truncated, query, draws, kernel, True))
        return self._truncated(query, draws, kernel, False)

    def _truncated(self, query: float, draws: Draws, kernel: Kernel, is_shared: bool) -> Variant:
        # A bound taken from the reference data gives way to a query that lies beyond it.
        low, high = min(self.input.min, query), max(self.input.max, query)
        values = query + self._steps(low - query, high - query, draws, kernel)
        np.clip(values, low, high, out=values)  # against rounding only
        return Variant((values - query) / self.unit, values, is_shared)

    def _steps(self, low: float, high: float, draws: Draws, kernel: Kernel) -> Floats:
        """Distances from the query, truncated to [low, high]."""
        spread = self.spread * kernel.narrowing
        if not spread or low == high:
            return np.zeros(len(draws.uniforms))
        if not self.input.integer:
            return _truncated_normal(spread, low, high, draws)
        if spread > _COARSE:
            return np.round(_truncated_normal(spread, low - 0.5, high + 0.5, draws))
        reach = math.ceil(7 * spread) + 1
        steps = np.arange(max(low, -reach), min(high, reach) + 1, dtype=np.float64)
        chances = ndtr((0.5 - np.abs(steps)) / self.spread) - ndtr((-0.5 - np.abs(steps)) / self.spread)
        return steps[draws.pick(chances * exponential_weight(steps**2 / self.spread**2, kernel.width))]


def _truncated_normal(sd: float, low: float, high: float, draws: Draws) -> Floats:
    if math.isinf(low) and math.isinf(high):
        return sd * draws.normals
    below, above = ndtr(low / sd), ndtr(high / sd)
    return np.asarray(sd * ndtri(below + (above - below) * draws.uniforms))
