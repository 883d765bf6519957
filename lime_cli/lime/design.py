"""One query's design matrix, held as blocks of terms that queries can share.

Every term but the intercept is zero at the query, so the fitted intercept is the surrogate's prediction.
The rows fall into consecutive *replicates*, whose disagreement gives the standard errors.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from lime_cli.rows import Bools, Floats, Ints

# A term with less than this share of its square left, given the terms before it, repeats them.
_ALIASED = 1e-10


def replicate_size(samples: int) -> int:
    """About a tenth of the rows, and a power of two because such a run of Sobol points is balanced."""
    return int(2 ** max(0, round(math.log2(samples / 10))))


class Dense:
    """Terms with a number in every row: an array (terms, samples)."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.width, samples = values.shape
        self.nbytes = 2 * values.nbytes
        self._size = replicate_size(samples)
        self._end = samples - samples % self._size
        self._replicates = values[:, : self._end].reshape(self.width, -1, self._size).transpose(1, 0, 2)
        self.products: WeakKeyDictionary[Block, Floats] = WeakKeyDictionary()

    def sums(self, vector: Floats) -> Floats:
        """Each term's product with `vector` in each replicate: (replicates, terms)."""
        sums: Floats = (self._replicates @ vector[: self._end].reshape(-1, self._size, 1))[..., 0]
        if self._end == len(vector):
            return sums
        return np.concatenate((sums, (self.values[:, self._end :] @ vector[self._end :])[None]))

    def combine(self, coefficients: Floats) -> Floats:
        return coefficients @ self.values

    def product(self, other: Block, weights: Floats | None) -> Floats:
        if other is self:  # the product of a matrix with itself costs half
            scaled = self.values if weights is None else self.values * np.sqrt(weights)
            return scaled @ scaled.T
        weighted = self._by_row if weights is None else self._by_row * weights[:, None]
        return np.asarray(np.add.reduce(other.sums(weighted)).T)

    @cached_property
    def _by_row(self) -> Floats:
        return np.ascontiguousarray(self.values.T)


class Coded:
    """One 0/1 term for each level of an input. The query's `own` level is left out of the fit."""

    def __init__(self, codes: Ints, width: int, own: int) -> None:
        self.codes = codes.astype(np.intp)
        self.width = width
        self.own = own
        self.nbytes = 3 * self.codes.nbytes
        self.products: WeakKeyDictionary[Block, Floats] = WeakKeyDictionary()

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=self.width)

    @cached_property
    def mismatches(self) -> Bools:
        return np.asarray(self.codes != self.own)

    @cached_property
    def _cells(self) -> Any:
        """A sparse matrix from rows to (replicate, level). Most rows have the own level, and cost nothing."""
        samples, rows = len(self.codes), np.flatnonzero(self.mismatches)
        size = replicate_size(samples)
        shape = (math.ceil(samples / size) * self.width, samples)
        return sparse.csr_matrix(
            (np.ones(len(rows)), (rows // size * self.width + self.codes[rows], rows)), shape
        )

    def sums(self, columns: Floats) -> Floats:
        sums: Floats = (self._cells @ columns).reshape(-1, self.width, *columns.shape[1:])
        return sums

    def combine(self, coefficients: Floats) -> Floats:
        return coefficients.take(self.codes, mode="wrap")  # "wrap" skips the bounds check

    def product(self, other: Block, weights: Floats | None) -> Floats:
        assert isinstance(other, Coded)  # the dense block comes first
        pairs = np.bincount(self.codes * other.width + other.codes, weights, self.width * other.width)
        return pairs.reshape(self.width, other.width).astype(np.float64)


Block = Dense | Coded


@dataclass(frozen=True)
class Factored:
    """The normal equations of the terms that the sample can tell apart."""

    terms: Ints  # their places in the design, the intercept first
    gram: Floats
    root: Floats  # the upper Cholesky factor
    is_aliased: bool  # whether a term that varies had to be left out

    def solve(self, right: Floats) -> Floats:
        solution: Floats = lapack.dpotrs(self.root, right)[0]
        return solution


class Design:
    """A dense block whose first term is the intercept, then any coded blocks."""

    def __init__(self, dense: Dense, coded: Sequence[Coded] = (), places: Ints | None = None) -> None:
        self.dense = dense
        self.coded = coded
        self.blocks: tuple[Block, ...] = (dense, *coded)
        edges = list(accumulate((block.width for block in self.blocks), initial=0))
        self.spans = [slice(start, stop) for start, stop in pairwise(edges)]
        self.width = edges[-1]
        self.nbytes = 16 * self.width**2
        self.own = [start + block.own for start, block in zip(edges[1:], coded, strict=False)]
        # Where its terms stand among the query's, if it holds only some of them. The rest are not selected.
        self.places = places

    def sums(self, vector: Floats) -> Floats:
        return np.concatenate([block.sums(vector) for block in self.blocks], axis=1)

    def combine(self, coefficients: Floats) -> Floats:
        total = self.dense.combine(coefficients[self.spans[0]])
        for block, span in zip(self.coded, self.spans[1:], strict=True):
            total += block.combine(coefficients[span])
        return total

    @cached_property
    def counts(self) -> Floats:
        """The rows that bear on each term; infinite for a dense one, which is never short of them."""
        return np.concatenate([np.full(self.dense.width, np.inf), *(block.counts for block in self.coded)])

    def factored(self, weights: Floats | None) -> Factored:
        return self._unweighted if weights is None else self._factor(weights)

    @cached_property
    def _unweighted(self) -> Factored:
        return self._factor(None)

    def _factor(self, weights: Floats | None) -> Factored:
        gram = self._gram(weights)
        varies = gram.diagonal() > 1e-200
        varies[self.own] = False
        terms = np.flatnonzero(varies)
        varying = len(terms)
        while True:
            kept = gram.take(terms, 0).take(terms, 1)
            root, failed_at = lapack.dpotrf(kept)
            repeats = root.diagonal() ** 2 < _ALIASED * kept.diagonal()
            if failed_at:
                repeats[failed_at - 1] = True
            if not repeats.any():
                return Factored(terms, kept, root, len(terms) < varying)
            terms = np.delete(terms, repeats.argmax())

    def _gram(self, weights: Floats | None) -> Floats:
        gram = np.empty((self.width, self.width))
        for position, (block, rows) in enumerate(zip(self.blocks, self.spans, strict=True)):
            later = self.blocks[position:]
            if weights is None:
                products = [_shared_product(block, other) for other in later]
            else:
                products = [block.product(other, weights) for other in later]
            strip = np.concatenate(products, axis=1)
            gram[rows.start :, rows] = strip.T
            gram[rows, rows.start :] = strip
        return gram


def _shared_product(block: Block, other: Block) -> Floats:
    """Each pair of blocks is multiplied apart from all others, so no query's digits depend on another."""
    product = block.products.get(other)
    if product is None:
        product = block.products[other] = block.product(other, None)
    return product
