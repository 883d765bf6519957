"""One query's design matrix, held as blocks of terms that queries can share.

Every term but the intercept is zero at the query, so the fitted intercept is the surrogate's prediction.
The rows fall into consecutive *replicates*, whose disagreement gives the standard errors.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from lime_cli.analyses.lime.fit.surrogate import Sample
from lime_cli.rows import Bools, Floats, Ints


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

    def __init__(self, codes: Ints, width: int, own: int, distances: Floats) -> None:
        self.distances = distances  # of each row's level from the query's
        self.codes = codes.astype(np.intp)
        self.width = width
        self.own = own
        self.nbytes = 4 * self.codes.nbytes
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


class Design:
    """A dense block whose first term is the intercept, then any coded blocks."""

    def __init__(self, dense: Dense, coded: Sequence[Coded] = ()) -> None:
        self.dense = dense
        self.coded = coded
        self.blocks: tuple[Block, ...] = (dense, *coded)
        edges = list(accumulate((block.width for block in self.blocks), initial=0))
        self.spans = [slice(start, stop) for start, stop in pairwise(edges)]
        self.width = edges[-1]
        self.nbytes = 16 * self.width**2
        self.own = [start + block.own for start, block in zip(edges[1:], coded, strict=False)]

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

    def gram(self, weights: Floats | None) -> Floats:
        """The weighted product of every two terms."""
        return self._unweighted if weights is None else self._gram(weights)

    @cached_property
    def _unweighted(self) -> Floats:
        return self._gram(None)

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
        gram[self.own] = gram[:, self.own] = 0
        return gram


def _shared_product(block: Block, other: Block) -> Floats:
    """Each pair of blocks is multiplied apart from all others, so no query's digits depend on another."""
    product = block.products.get(other)
    if product is None:
        product = block.products[other] = block.product(other, None)
    return product


class DenseSample(Sample):
    """Each case has a design of its own, which it may share with others."""

    def __init__(self, designs: Sequence[Design], predictions: Floats, weights: Floats | None, inputs: Ints):
        self.designs, self.predictions, self.weights, self.inputs = designs, predictions, weights, inputs
        self.counts = np.array([design.counts for design in designs])
        self.is_zero = np.zeros(self.counts.shape, bool)
        for case, design in enumerate(designs):
            self.is_zero[case, design.own] = design.counts[design.own] > 0
        self.is_balanced = weights is None
        if weights is None:
            self.size = np.full(len(designs), float(predictions.shape[1]))
        else:
            self.size = weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1)

    def gram(self) -> Floats:
        weights = [None] * len(self.designs) if self.weights is None else self.weights
        return np.array(list(map(Design.gram, self.designs, weights)))

    def sums(self, values: Floats) -> Floats:
        return np.array(list(map(Design.sums, self.designs, self.weighted(values))))

    def combine(self, coefficients: Floats) -> Floats:
        return np.array(list(map(Design.combine, self.designs, coefficients)))
