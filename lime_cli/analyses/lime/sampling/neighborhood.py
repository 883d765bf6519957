"""What the fit needs from any kind of input: tables, text or images."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lime_cli.analyses.base import Batch
from lime_cli.analyses.lime.fit.surrogate import Sample
from lime_cli.analyses.lime.fit.terms import Terms
from lime_cli.rows import Floats, Ints
from lime_cli.tables import Piece


class Generated(NamedTuple):
    """A query's rows as a validator would want to see them."""

    distances: Floats
    weights: Floats
    predictions: Floats  # (rows, targets)
    values: Mapping[str, NDArray[Any]]


class Neighborhood(ABC):
    """The scored rows around some queries."""

    predictions: Floats  # (queries, rows, targets)

    @abstractmethod
    def sample(self, width: float | None) -> Sample:
        """What the surrogates are fitted to: each target of each query in turn."""

    @abstractmethod
    def rows(self, query: int, width: float | None) -> Generated: ...

    @property
    def by_case(self) -> Floats:
        """The predictions as (cases, rows)."""
        return np.ascontiguousarray(self.predictions.swapaxes(1, 2)).reshape(-1, self.predictions.shape[1])


@dataclass(frozen=True)
class Points:
    """A few scored rows around each query."""

    terms: Floats  # (queries, the design's leading terms, points), the intercept's ones included
    predictions: Floats  # (queries, points, targets)


class BatchSampler(ABC):
    """A batch of queries, ready to have neighbourhoods drawn around them."""

    terms: Terms
    term_order: Ints  # the order in which tables list the terms

    @abstractmethod
    def neighborhood(self, queries: Ints, width: float | None) -> Neighborhood:
        """Around some of the queries. Unless rows are drawn from the kernel, any width serves for all."""

    @abstractmethod
    def probe(self) -> Points:
        """Fresh rows close to each query, in a region that does not depend on the kernel."""

    def flags(self, query: int) -> tuple[str, ...]:
        """Doubts about how a query was divided."""
        return ()

    def pieces(self) -> Mapping[str, Piece]:
        """Rows for the sampler's own `tables`."""
        return {}


class Sampler(ABC):
    """Makes neighbourhoods for one kind of input."""

    width: float | None  # of the kernel; None for the sparse neighbourhood
    sample_size: int
    # Whether rows are drawn from the density times the kernel, which leaves nothing to weight.
    draws_from_kernel = False
    tables: tuple[str, ...] = ()
    # The most queries to a neighbourhood, and to a batch.
    queries_per_call = batch_size = 1

    @abstractmethod
    def for_batch(self, batch: Batch) -> BatchSampler: ...

    @abstractmethod
    def information(self) -> dict[str, str]:
        """Its rows of Explainer Information, Data Generation Method and Distance Method among them."""


def probe_size(sample_size: int) -> int:
    """With the query's own row, a twentieth of the sample."""
    return max(sample_size // 20 - 1, 1)
