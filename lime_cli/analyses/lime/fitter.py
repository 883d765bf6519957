"""Surrogates of one batch of queries, at any kernel width."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from lime_cli.analyses.base import Batch
from lime_cli.analyses.context import Context
from lime_cli.analyses.lime.fit.surrogate import Surrogates, fit_surrogates
from lime_cli.analyses.lime.sampling.neighborhood import Neighborhood, Sampler
from lime_cli.rows import Floats, Ints, Objects


class Fitter:
    """A *case* is one target of one query, numbered query by query."""

    def __init__(self, context: Context, sampler: Sampler, batch: Batch) -> None:
        self.context, self.sampler, self.batch = context, sampler, batch
        self.around = sampler.for_batch(batch)
        self.queries, self.targets = np.divmod(np.arange(batch.predictions.size), len(context.targets))
        self.predictions = batch.predictions.ravel()
        self.terms = self.around.terms if len(context.targets) == 1 else self.around.terms.take(self.queries)

    def fit(self, width: float | None) -> Surrogates:
        spec = self.context.spec
        return Surrogates.joined([fit_surrogates(n.sample(width), spec) for n in self.neighborhoods(width)])

    def neighborhoods(self, width: float | None) -> Iterator[Neighborhood]:
        """Around all the queries, a few at a time."""
        queries, size = np.arange(len(self.batch)), self.sampler.queries_per_call
        if width is None or self.sampler.draws_from_kernel:
            return (self.around.neighborhood(queries[at : at + size], width) for at in queries[::size])
        return iter([self._for_every_width])

    @cached_property
    def _for_every_width(self) -> Neighborhood:
        return self.around.neighborhood(np.arange(len(self.batch)), np.inf)

    def gaps(self, fitted: Surrogates) -> Floats:
        """How far each surrogate is from the model at its query."""
        return np.asarray(np.abs(fitted.coefficients[:, 0] - self.predictions))

    def probe_errors(self, fitted: Surrogates) -> Floats:
        """The root mean squared error of every case's surrogate on the probe."""
        terms, predictions = self._probe
        coefficients = fitted.coefficients[:, None, : terms.shape[1]]
        return np.asarray(np.sqrt((((coefficients @ terms)[:, 0] - predictions) ** 2).mean(axis=1)))

    @cached_property
    def _probe(self) -> tuple[Floats, Floats]:
        points = self.around.probe()
        terms = points.terms if len(self.queries) == len(self.batch) else points.terms[self.queries]
        return terms, points.predictions[self.queries, :, self.targets]

    def labels(self) -> dict[str, Objects]:
        """Each case's query and target."""
        targets = np.array(self.context.targets, dtype=object)
        return {"QueryID": self.batch.ids[self.queries], "Target": targets[self.targets]}

    def shown_terms(self) -> tuple[Ints, Ints]:
        """The case and the term of each row of a table of estimates."""
        order = self.around.term_order
        cases, places = np.nonzero(self.terms.is_shown[:, order])
        return cases, order[places]
