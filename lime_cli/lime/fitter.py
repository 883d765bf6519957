"""Surrogates of one batch of queries, at any kernel width."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from functools import cached_property

import numpy as np

from lime_cli.lime.kernel import row_weights
from lime_cli.lime.neighborhood import Neighborhood, Sampler
from lime_cli.lime.surrogate import Sample, Surrogates, fit_surrogates
from lime_cli.rows import Bools, Floats, Ints
from lime_cli.setting import LOG_ODDS_LIMIT, Batch, Setting


class Fitter:
    """A *case* is one target of one query, numbered query by query."""

    def __init__(self, setting: Setting, sampler: Sampler, batch: Batch) -> None:
        self.setting, self.sampler, self.batch = setting, sampler, batch
        self.around = sampler.surround(batch)
        self.cases = np.arange(batch.predictions.size)
        self.queries, self.targets = np.divmod(self.cases, len(setting.targets))
        self.predictions = batch.predictions.ravel()
        self.terms = self.around.terms.take(self.queries)
        self.is_steadied = np.zeros(len(self.cases), bool)  # whether a case's surrogate is from `steadied`

    def fit(self, cases: Ints, width: float) -> Surrogates:
        parts, spec = [], self.setting.plan.spec
        for some, neighborhood, places in self.neighborhoods(cases, width):
            weights = self.weights(neighborhood, width)
            samples = []
            for place, target in zip(places.tolist(), self.targets[some].tolist(), strict=True):
                predictions = np.ascontiguousarray(neighborhood.predictions[place, :, target])
                own_weights = None if weights is None else weights[place]
                design = neighborhood.design(place, predictions, own_weights)
                samples.append(Sample(design, predictions, own_weights, neighborhood.is_exhaustive))
            parts.append(fitted := fit_surrogates(samples, self.terms.inputs, spec, width))
            if spec.scale == "logOdds":
                fitted.is_clipped[:] = [np.abs(s.predictions).max() >= LOG_ODDS_LIMIT for s in samples]
        return Surrogates.joined(parts)

    def neighborhoods(self, cases: Ints, width: float) -> Iterator[tuple[Ints, Neighborhood, Ints]]:
        """The cases a few at a time, with a neighbourhood and the place of each one's query in it."""
        if not self.sampler.is_tilted:
            yield cases, self._for_every_width, self.queries[cases]
            return
        queries, places = np.unique(self.queries[cases], return_inverse=True)
        size = self.sampler.queries_per_call
        for start in range(0, len(queries), size):
            within = (places >= start) & (places < start + size)
            yield (
                cases[within],
                self.around.neighborhood(queries[start : start + size], width),
                places[within] - start,
            )

    @cached_property
    def _for_every_width(self) -> Neighborhood:
        return self.around.neighborhood(np.arange(len(self.batch)), np.inf)

    @cached_property
    def _squared_distances(self) -> Floats:
        return self._for_every_width.squared_distances()

    def weights(self, neighborhood: Neighborhood, width: float) -> Floats | None:
        if self.sampler.is_tilted:
            return None
        return row_weights(self._squared_distances, width, neighborhood.prior)

    def gaps(self, fitted: Surrogates, cases: Ints) -> Floats:
        """How far each surrogate is from the model at its query."""
        return np.asarray(np.abs(fitted.coefficients[:, 0] - self.predictions[cases]))

    @cached_property
    def steadied(self) -> Fitter:
        """The same cases, with a few far rows in each neighbourhood."""
        twin = copy(self)
        twin.around = copy(self.around)
        twin.around.is_steadied = True
        return twin

    def overshoots(self, fitted: Surrogates, yardsticks: Floats) -> Bools:
        """The slopes (cases, terms) whose centred contribution is larger than the model's whole range."""
        terms = self.terms
        offsets = np.where(terms.level == "", (terms.value - terms.mean) / terms.unit, 0)
        return np.asarray(np.abs(fitted.coefficients * offsets) > yardsticks[:, None])

    def yardsticks(self, spreads: Floats) -> Floats:
        """What a gap is measured against: 1 for a probability, else the range that the predictions span."""
        if self.setting.is_probability:
            return np.ones_like(spreads)
        return 4 * spreads + 1e-9 * np.abs(self.predictions)

    def probe_errors(self, fitted: Surrogates) -> Floats:
        """The root mean squared error of every case's surrogate on the probe."""
        terms, predictions = self._probe
        coefficients = fitted.coefficients[:, None, : terms.shape[1]]
        return np.asarray(np.sqrt((((coefficients @ terms)[:, 0] - predictions) ** 2).mean(axis=1)))

    @cached_property
    def _probe(self) -> tuple[Floats, Floats]:
        points = self.around.probe()
        terms = points.terms if len(self.cases) == len(self.batch) else points.terms[self.queries]
        return terms, points.predictions[self.queries, :, self.targets]
