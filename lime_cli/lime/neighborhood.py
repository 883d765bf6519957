"""What the kernel and the fit need from any kind of input: tables, text or images."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from lime_cli.lime.design import Design
from lime_cli.lime.terms import Terms
from lime_cli.rows import Floats, Ints
from lime_cli.setting import Batch
from lime_cli.tables import Piece


class Neighborhood(ABC):
    """The rows generated around each query of a batch."""

    # Whether they are all the rows that there can be.
    is_exhaustive = False
    # Weights (queries, samples) that the rows have apart from the kernel.
    prior: Floats | None = None

    @abstractmethod
    def score(self) -> Floats:
        """The model's predictions: (queries, samples, targets)."""

    @abstractmethod
    def squared_distances(self) -> Floats:
        """From each query to its rows: (queries, samples)."""

    @abstractmethod
    def design(self, query: int, predictions: Floats, weights: Floats | None) -> Design:
        """A query's terms in each row. Where there are too many, the predictions may screen them."""

    @abstractmethod
    def values(self, query: int) -> Mapping[str, NDArray[Any]]:
        """A query's rows as a validator would want to see them, by column."""

    @cached_property
    def predictions(self) -> Floats:
        return self.score()


@dataclass(frozen=True)
class Points:
    """A few scored rows around each query."""

    terms: Floats  # (queries, the design's leading terms, points), the intercept's ones included
    predictions: Floats  # (queries, points, targets)


class Surroundings(ABC):
    """A batch of queries, ready to have neighbourhoods drawn around them."""

    terms: Terms
    term_order: Ints  # the order in which tables list the terms
    # Whether a few far rows set the slopes. Only a tilted sampler can draw them.
    is_steadied = False

    @abstractmethod
    def neighborhood(self, queries: Ints, width: float) -> Neighborhood:
        """Around some of the queries. Unless the sampler is tilted, it serves every width."""

    @abstractmethod
    def probe(self) -> Points:
        """Fresh rows close to each query, in a region that does not depend on the kernel."""

    def pilot(self, queries: Ints, width: float) -> Points:
        """A small stand-in for `neighborhood`. Only a tilted sampler needs one."""
        raise NotImplementedError

    def flags(self, query: int) -> tuple[str, ...]:
        """Doubts that follow from the query itself."""
        return ()

    def pieces(self) -> Mapping[str, Piece]:
        """Rows for the sampler's own `tables`."""
        return {}


class Sampler(ABC):
    """Makes neighbourhoods for one kind of input."""

    default_width: float
    sample_size: int
    # Whether rows are drawn from the density times the kernel, which leaves nothing to weight.
    is_tilted = False
    tables: tuple[str, ...] = ()

    @property
    def queries_per_call(self) -> int:
        """The most queries to a neighbourhood."""
        return 1

    @abstractmethod
    def surround(self, batch: Batch) -> Surroundings: ...

    @abstractmethod
    def information(self) -> dict[str, str]:
        """Its rows of Explainer Information, Data Generation Method and Distance Method among them."""


def probe_size(sample_size: int) -> int:
    """With the query's own row, a twentieth of the sample."""
    return max(sample_size // 20 - 1, 1)
