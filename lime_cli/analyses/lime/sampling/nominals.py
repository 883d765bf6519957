"""Generated values and terms of a nominal input."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from lime_cli.analyses.lime.fit.design import Coded
from lime_cli.analyses.lime.fit.terms import Terms
from lime_cli.analyses.lime.sampling.draws import Cache, Draws, Kernel
from lime_cli.data.inputs import Nominal, label
from lime_cli.rows import Bools, Codes, Floats, Ints, Objects
from lime_cli.tables import OTHER_LEVEL

# Past this many levels, the rarer ones share a term.
SHOWN_LEVELS = 20


@dataclass(frozen=True, eq=False)
class Layout:
    """An input's terms for a query at one level. Every layout of the input has as many, some unused."""

    slots: Ints  # the term of each code
    labels: Objects
    shares: Floats
    is_shown: Bools
    precedence: Ints
    drawn_slots: Ints  # the term of each of `drawn_levels`

    @property
    def nbytes(self) -> int:
        return self.slots.nbytes + 4 * self.shares.nbytes


@dataclass(frozen=True, eq=False)
class LevelDraws:
    codes: Ints
    block: Coded

    @property
    def nbytes(self) -> int:
        return self.codes.nbytes + self.block.nbytes


class NominalVariable:
    """Follows the reference frequencies. Codes are the reference levels, then missing, then unseen levels."""

    def __init__(self, nominal: Nominal, include_missing: bool, cache: Cache) -> None:
        self.input = nominal
        self.include_missing = include_missing and nominal.missing_share > 0
        self.cache = cache
        self.missing = len(nominal.levels)
        self.unseen = self.missing + 1
        self.levels = np.append(nominal.levels, np.array([np.nan], dtype=object))
        by_share = np.argsort(-nominal.shares, kind="stable")
        is_pooled = self.missing > SHOWN_LEVELS + 1  # a pool of one level would only hide its name
        self.common = np.sort(by_share[:SHOWN_LEVELS] if is_pooled else by_share)
        # Room for the query's own level and missing, and for the pool.
        self.width = len(self.common) + 2 + is_pooled
        # The sparse neighbourhood has the same terms for every query: these codes, with -1 for the pool.
        missing = [self.missing] if self.include_missing else []
        self.drawn_levels = np.array([*self.common, *missing, *([-1] if is_pooled else [])])
        self.drawn_terms = np.full(self.unseen + 1, len(self.drawn_levels) - 1)
        self.drawn_terms[self.drawn_levels[self.drawn_levels >= 0]] = np.flatnonzero(self.drawn_levels >= 0)

    def encode(self, values: Objects) -> Ints:
        """Codes in which all unseen levels are one."""
        places = self.input.places(values)
        return np.where(places >= 0, places, np.where(pd.isna(values), self.missing, self.unseen))

    def shares(self, own: int) -> Floats:
        """Of each code in the reference data, as a query at `own` sees it."""
        missing = self.input.missing_share if self.include_missing or own == self.missing else 0.0
        return np.append(self.input.shares * (1 - missing), [missing, 0.0])

    def distances(self, own: int) -> Floats:
        """From a query's level to each code: 1 to any other or, among ordered levels, 1 for each step."""
        codes = np.arange(self.unseen + 1)
        is_ordered = self.input.is_ordered & (np.maximum(codes, own) < self.missing)
        return np.where(is_ordered, np.abs(codes - own), codes != own).astype(np.float64)

    def layout(self, own: int) -> Layout:
        return self.cache.get((self, own), partial(self._layout, own))

    def _layout(self, own: int) -> Layout:
        named = np.union1d(self.common, [own] if own < self.missing else self.common[:1])
        extra = [code for code in (self.unseen, self.missing) if code == own]
        extra += [self.missing] if self.include_missing and own != self.missing else []
        pool = [OTHER_LEVEL] if len(named) < self.missing else []
        slots = np.full(self.unseen + 1, len(named))
        slots[named] = np.arange(len(named))
        slots[extra] = len(named) + len(pool) + np.arange(len(extra))
        # An unseen level's label is the query's to give.
        texts = [*map(label, self.levels[named]), *pool, *(label(np.nan) for _ in extra)]
        places = np.arange(self.width)
        return Layout(
            slots,
            np.array(texts + [""] * (self.width - len(texts)), dtype=object),
            np.bincount(slots, self.shares(own), self.width).clip(0, 1),
            places < len(texts),
            np.where(places < len(named), 2, 1),  # the baseline is a level of the reference data if it can be
            np.where(self.drawn_levels < 0, len(named), slots[self.drawn_levels]),
        )

    def terms(self, values: Objects, codes: Ints) -> Terms:
        distinct, which = np.unique(codes, return_inverse=True)
        layouts = [self.layout(own) for own in distinct.tolist()]
        labels, shares, is_shown, precedence = (
            np.array([getattr(layout, name) for layout in layouts])[which]
            for name in ("labels", "shares", "is_shown", "precedence")
        )
        slots = np.array([layout.slots[own] for layout, own in zip(layouts, distinct, strict=True)])[which]
        for query in np.flatnonzero(codes == self.unseen):
            labels[query, slots[query]] = label(values[query])
        is_own = 1.0 * (slots[:, None] == np.arange(self.width))
        sd = np.sqrt(shares * (1 - shares))
        return Terms.of(self.input.name, is_own, labels, sd=sd, is_shown=is_shown, precedence=precedence)

    def draw(self, values: Objects, codes: Ints, draws: Draws, kernel: Kernel) -> tuple[Codes, list[Coded]]:
        def make(own: int) -> LevelDraws:
            return self.variant(draws.pick(kernel.masses(self.shares(own), own, self.distances(own))), own)

        owns = codes.tolist()
        by_level = {own: self.cache.get((self, draws, kernel, own), partial(make, own)) for own in set(owns)}
        drawn = np.array([by_level[own].codes for own in owns])
        return self.column(drawn, values, codes), [by_level[own].block for own in owns]

    def variant(self, drawn: Ints, own: int) -> LevelDraws:
        slots = self.layout(own).slots
        return LevelDraws(
            drawn.astype(np.int32),
            Coded(slots[drawn], self.width, int(slots[own]), self.distances(own)[drawn]),
        )

    def column(self, drawn: Ints, values: Objects, codes: Ints) -> Codes:
        """The column for the model, in which each query's unseen level gets a code of its own."""
        unseen = np.flatnonzero(codes == self.unseen)
        for offset, query in enumerate(unseen):
            drawn[query, drawn[query] == self.unseen] += offset
        return Codes(drawn, np.append(self.levels, values[unseen]) if len(unseen) else self.levels)
