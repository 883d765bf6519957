"""Neighbourhoods of an input whose parts are switched off: the words of a text, the regions of an image."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lime_cli import flags
from lime_cli.analyses.base import Batch
from lime_cli.analyses.context import Context
from lime_cli.analyses.lime.fit.design import Dense, DenseSample, Design
from lime_cli.analyses.lime.fit.surrogate import Sample
from lime_cli.analyses.lime.fit.terms import Terms
from lime_cli.analyses.lime.sampling.draws import Cache
from lime_cli.analyses.lime.sampling.kernel import row_weights
from lime_cli.analyses.lime.sampling.neighborhood import (
    BatchSampler,
    Generated,
    Neighborhood,
    Points,
    Sampler,
    probe_size,
)
from lime_cli.analyses.lime.sampling.screening import most_fitted, screen
from lime_cli.analyses.lime.sampling.switches import (
    Switches,
    every_combination,
    near_the_query,
    random_switches,
)
from lime_cli.errors import DataError
from lime_cli.rows import Bools, Codes, Floats, Ints
from lime_cli.spec import limits
from lime_cli.tables import OTHER_LEVEL, Piece


class Parts(ABC):
    """One query's text or image, divided."""

    levels: Sequence[str]  # the name of each part
    rows_per_call: int  # the most variants to hold in memory at once

    @abstractmethod
    def variants(self, on: Bools) -> Codes:
        """The column that holds, for each row of `on` (rows, parts), the input with only those parts."""

    @abstractmethod
    def pieces(self) -> Mapping[str, Mapping[str, Any]]:
        """Its rows, without QueryID, of the tables that pictures are drawn from."""

    def readable(self, on: Bools) -> Mapping[str, NDArray[Any]]:
        """The variants as a column of a table, if they fit in one."""
        return {}


class PartsSampler(Sampler):
    # With the kernel exp(-D^2 / 2h^2), this gives the weights of the lime package for text and for images.
    _DEFAULT_WIDTH = 0.25
    # The chance that a part is on, or None for a chance drawn anew for each row, uniformly.
    chance: float | None

    def __init__(self, context: Context) -> None:
        self.context, self.sample_size = context, context.spec.sample_size
        self.width = context.spec.stated_width or self._DEFAULT_WIDTH
        (self.variable,) = context.listed
        self._cache = Cache()

    @abstractmethod
    def divide(self, value: str) -> Parts: ...

    def for_batch(self, batch: Batch) -> BatchSampler:
        return PartsBatchSampler(self, batch)

    def information(self) -> dict[str, str]:
        return {"Distance Method": "Cosine"}

    def switches(self, parts: int) -> Switches:
        """They depend on the seed and the number of parts alone, so queries share them."""
        if parts * self.sample_size > limits.SAMPLE_CELLS:
            most = limits.SAMPLE_CELLS // parts
            raise DataError(f"with {parts:,} terms, sampleSize may be at most {most:,}; lower it")
        return self._cache.get(parts, lambda: self._draw(parts))

    def _draw(self, parts: int) -> Switches:
        if 2**parts <= self.sample_size:
            return every_combination(parts, self.chance)
        return random_switches(self.context.generator("sample"), self.sample_size, parts, self.chance)

    def probe_switches(self, parts: int) -> Switches:
        size = probe_size(self.sample_size)
        return self._cache.get(
            ("probe", parts), lambda: near_the_query(self.context.generator("probe"), size, parts)
        )


class PartsBatchSampler(BatchSampler):
    """Of one query, since no two have the same terms."""

    def __init__(self, sampler: PartsSampler, batch: Batch) -> None:
        self.sampler, self.batch = sampler, batch
        (value,) = batch.rows.flat(sampler.variable)
        self.parts = sampler.divide(value)
        self.count = len(self.parts.levels)
        self.switches = sampler.switches(self.count)
        self.most_fitted = most_fitted(sampler.sample_size)
        self.is_screened = self.count > self.most_fitted and self.switches.prior is None
        levels = [*self.parts.levels, OTHER_LEVEL] if self.is_screened else self.parts.levels
        # An effect is measured from the part's absence, and all parts are on one scale already.
        terms = Terms.of(sampler.variable, np.ones((1, len(levels))), levels, is_one_input=False, sd=1.0)
        self.terms = Terms.after_intercept([terms], 1)
        self.term_order = np.arange(len(levels) + 1)

    def neighborhood(self, queries: Ints, width: float | None) -> Neighborhood:
        return PartsNeighborhood(self)

    def probe(self) -> Points:
        switches = self.sampler.probe_switches(self.count)
        return Points(self.term_values(switches, slice(None))[None], self.score(switches))

    def term_values(self, switches: Switches, parts: Ints | slice) -> Floats:
        """The intercept, some parts and, if they are screened, the share of all parts: (terms, rows)."""
        on = np.ascontiguousarray(switches.on[:, parts].T)  # bytes are far quicker to turn than doubles
        values = np.ones((1 + len(on) + self.is_screened, on.shape[1]))
        np.subtract(on, 1.0, out=values[1 : 1 + len(on)])
        if self.is_screened:
            values[-1] = switches.shares - 1
        return values

    def score(self, switches: Switches) -> Floats:
        """Each distinct row is scored once."""
        firsts, places = switches.distinct
        size, scores = self.parts.rows_per_call, []
        for start in range(0, len(firsts), size):
            on = switches.on[firsts[start : start + size]]
            rows = self.batch.rows.vary(len(on), {self.sampler.variable: self.parts.variants(on)})
            scores.append(self.sampler.context.predict(rows))
        return np.concatenate(scores, axis=1)[:, places]

    def flags(self, query: int) -> tuple[str, ...]:
        return (flags.SCREENED.name,) if self.is_screened else () if self.count else (flags.NO_WORDS.name,)

    def pieces(self) -> Mapping[str, Piece]:
        pieces = {}
        for table, columns in self.parts.pieces().items():
            arrays = np.broadcast_arrays(
                self.batch.ids, *(np.array(c, dtype=object) for c in columns.values())
            )
            pieces[table] = dict(zip(("QueryID", *columns), arrays, strict=True))
        return pieces


class PartsNeighborhood(Neighborhood):
    def __init__(self, around: PartsBatchSampler) -> None:
        self.around, self.switches = around, around.switches
        self.predictions = around.score(self.switches)
        # The cosine between all ones and a row of zeros and ones is the root of the share that is on.
        self._distances = 1 - np.sqrt(self.switches.shares)

    def _weights(self, width: float | None) -> Floats:
        assert width
        return row_weights(self._distances[None] ** 2, width, self.switches.prior).ravel()

    def sample(self, width: float | None) -> Sample:
        around, predictions, weights = self.around, self.by_case, self._weights(width)
        if around.is_screened:  # each target keeps the parts that matter most to it
            chosen = [screen(self.switches, scores, weights, around.most_fitted) for scores in predictions]
            designs = [Design(Dense(around.term_values(self.switches, parts))) for parts in chosen]
        else:
            designs = [self._design_of_all] * len(predictions)
        by_case = np.broadcast_to(weights, predictions.shape)
        sample = DenseSample(designs, predictions, by_case, np.arange(designs[0].width))
        sample.is_exhaustive = self.switches.prior is not None
        if around.is_screened:
            sample.places = np.array([[0, *(1 + parts), 1 + around.count] for parts in chosen])
            sample.is_zero = np.ones((len(chosen), 2 + around.count), bool)
            np.put_along_axis(sample.is_zero, sample.places, False, axis=1)
        return sample

    @cached_property
    def _design_of_all(self) -> Design:
        return Design(Dense(self.around.term_values(self.switches, slice(None))))

    def rows(self, query: int, width: float | None) -> Generated:
        """One column has a digit for each part, because queries differ in their parts and share a file."""
        digits = self.switches.on + np.uint8(ord("0"))
        codes = np.array([f"b{row.tobytes().decode()}" for row in digits], dtype=object)  # b keeps it text
        values = {**self.around.parts.readable(self.switches.on), "PartsOn": codes}
        return Generated(self._distances, self._weights(width), self.predictions[0], values)
