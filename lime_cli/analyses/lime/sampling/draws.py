"""The random numbers of a run, drawn once from the seed and shared by every query."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
from scipy.special import ndtri

from lime_cli.analyses.lime.sampling.kernel import exponential_weight, narrowed
from lime_cli.rows import Floats, Ints

# A query's own level or bin is drawn at least this often, however rare it is.
OWN_SHARE = 0.05
_CACHE_BYTES = 150_000_000


@dataclass(frozen=True, eq=False)
class Draws:
    """One input's uniforms, from which its values follow for any query."""

    uniforms: Floats

    @cached_property
    def normals(self) -> Floats:
        return np.asarray(ndtri(self.uniforms))

    def part(self, share: float) -> tuple[Ints, Draws]:
        """A share of the rows, and draws that are uniform within it."""
        rows = np.flatnonzero(self.uniforms < share)
        return rows, Draws(self.uniforms[rows] / share)

    def pick(self, masses: Floats) -> Ints:
        """Indices into `masses`, each about as often as its share."""
        cumulative = masses.cumsum()
        return np.asarray(cumulative.searchsorted(self.uniforms * cumulative[-1], side="right"))


def draw_uniforms(generator: np.random.Generator, inputs: int, samples: int, is_sobol: bool) -> list[Draws]:
    if is_sobol:
        from scipy.stats import qmc

        points = qmc.Sobol(inputs, seed=generator).random_base2(math.ceil(math.log2(samples)))[:samples].T
    else:
        points = generator.integers(2**30, size=(inputs, samples)) / 2**30
    # The middle of each cell is never 0 or 1, where the normal quantile is infinite.
    return [Draws(np.ascontiguousarray(row) + 2.0**-31) for row in points]


@dataclass(frozen=True)
class Kernel:
    """The part of the kernel that goes into the draws themselves. An infinite width leaves them plain."""

    width: float
    mismatch_weight: float

    @cached_property
    def narrowing(self) -> float:
        """The factor on the standard deviation of an interval input."""
        return narrowed(self.width)

    def masses(self, shares: Floats, own: int, distances: Floats | float = 1) -> Floats:
        """The chance, up to a factor, of each level for a query at level `own`."""
        others, own_share = shares.sum() - shares[own], max(shares[own], OWN_SHARE)
        masses: Floats = shares * ((1 - own_share) / others if others > 0 else 0)
        masses *= exponential_weight(self.mismatch_weight * distances, self.width)
        masses[own] = own_share
        return masses


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


S = TypeVar("S", bound=Sized)


class Cache:
    """Keeps what queries can share, within a fixed amount of memory. What it holds changes no result."""

    def __init__(self) -> None:
        self._items: dict[Hashable, Any] = {}
        self._bytes = 0

    def get(self, key: Hashable, make: Callable[[], S]) -> S:
        item: S | None = self._items.get(key)
        if item is None:
            if self._bytes > _CACHE_BYTES:
                self._items, self._bytes = {}, 0
            item = self._items[key] = make()
            self._bytes += item.nbytes + 1000  # about what the objects around the arrays take
        return item
