"""An interval input as the LIME paper has it: the on/off condition of lying in the query's bin."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from lime_cli.analyses.lime.fit.terms import Terms
from lime_cli.analyses.lime.sampling.draws import Cache, Draws, Kernel
from lime_cli.analyses.lime.sampling.intervals import IntervalVariable, Variant
from lime_cli.data.inputs import Interval, label
from lime_cli.rows import Floats, Ints, Numbers
from lime_cli.tables import MISSING_LEVEL

_QUARTILES = np.array([0.25, 0.5, 0.75])


class BinnedVariable(IntervalVariable):
    """Draws are reference values, so they are legal whatever the input's shape. Missing is the last bin."""

    def __init__(self, interval: Interval, cache: Cache) -> None:
        super().__init__(interval, cache)
        self.edges = _edges(interval)
        self.value_bins = self._bins(interval.legal(interval.values))
        self.shares = np.bincount(self.value_bins, interval.shares, len(self.edges) + 1).astype(np.float64)
        self.labels = np.array([*_conditions(interval.name, self.edges), MISSING_LEVEL], dtype=object)

    def _bins(self, values: Floats) -> Ints:
        return np.where(self.lacks_amount(values), len(self.edges) + 1, np.searchsorted(self.edges, values))

    def terms(self, queries: Floats) -> Terms:
        bins, plain = self._bins(queries)[:, None], super().terms(queries)
        is_amount = bins <= len(self.edges)
        share = np.append(self.shares, 0)[bins].clip(0, 1)
        levels = np.where(is_amount, self.labels[bins], plain.level)
        sd = np.where(is_amount, np.sqrt(share * (1 - share)), plain.sd)
        return Terms.of(self.input.name, np.ones(bins.shape), levels, sd=sd)

    def term(self, values: Floats, queries: Floats) -> Floats:
        return np.asarray((self._bins(values) == self._bins(queries)[:, None]) - 1.0)

    def costs(self, queries: Floats, mismatch_weight: float) -> Floats:
        return np.full(len(queries), mismatch_weight, dtype=np.float64)

    def draw(self, queries: Floats, draws: Draws, kernel: Kernel) -> tuple[Numbers, list[Variant]]:
        variants = [
            self.missing(query, draws, kernel)
            if own > len(self.edges)
            else self.shared(draws, kernel, own, partial(self._in_or_out, own, draws, kernel))
            for query, own in zip(queries.tolist(), self._bins(queries).tolist(), strict=True)
        ]
        return Numbers(np.stack([variant.values for variant in variants])), variants

    def _in_or_out(self, own: int, draws: Draws, kernel: Kernel) -> Variant:
        factors = kernel.masses(self.shares, own) / np.where(self.shares > 0, self.shares, 1)
        picked = draws.pick(self.input.shares * factors[self.value_bins])
        return Variant((self.value_bins[picked] == own) - 1.0, self.input.legal(self.input.values[picked]))


def _edges(interval: Interval) -> Floats:
    """The quartiles. A value that a quarter of the rows share, such as zero, gets a bin to itself."""
    values, positions = np.unique(interval.legal(interval.values), return_inverse=True)
    legal = replace(
        interval, values=values, shares=np.bincount(positions, interval.shares).astype(np.float64)
    )
    places = np.searchsorted(values, legal.quantiles(_QUARTILES))
    places = np.union1d(places, places[legal.shares[places] >= 0.25] - 1)
    places = places[(places >= 0) & (places < len(values) - 1)]
    return np.unique([_rounded(legal, place) for place in places])


def _rounded(interval: Interval, place: int) -> float:
    """A short number that cuts the reference data almost where the value at `place` does."""
    cumulative, exact = interval.shares.cumsum(), float(interval.values[place])
    for digits in range(3, 17):
        edge = float(f"{exact:.{digits}g}")
        last_inside = np.searchsorted(interval.values, edge, side="right") - 1
        if (
            0 <= last_inside < len(cumulative) - 1
            and abs(cumulative[last_inside] - cumulative[place]) < 0.005
        ):
            return edge
    return exact


def _conditions(name: str, edges: Floats) -> list[str]:
    if not len(edges):
        return [""]  # a constant input
    texts = [label(float(edge)) for edge in edges]
    inner = [f"{low} < {name} <= {high}" for low, high in pairwise(texts)]
    return [f"{name} <= {texts[0]}", *inner, f"{name} > {texts[-1]}"]
