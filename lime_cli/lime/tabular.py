"""Neighbourhoods of a row of a table."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lime_cli import flags
from lime_cli.data.inputs import Interval, Nominal, label
from lime_cli.errors import ModelError, listing
from lime_cli.lime.bins import BinnedVariable
from lime_cli.lime.blame import blamed
from lime_cli.lime.design import Coded, Dense, Design
from lime_cli.lime.draws import Draws, Shelf, Tilt, draw_uniforms
from lime_cli.lime.intervals import IntervalVariable, Variant
from lime_cli.lime.neighborhood import Neighborhood, Points, Sampler, Surroundings, probe_size
from lime_cli.lime.nominals import NominalVariable
from lime_cli.lime.terms import Terms
from lime_cli.rows import Column, Floats, Ints, Numbers, Rows
from lime_cli.setting import ROWS_PER_CALL, Batch, Setting
from lime_cli.spec import limits

# The probe moves interval inputs by about a tenth of a standard deviation, and keeps every level.
_PROBE = Tilt(0.1, math.inf)
# Under `auto`, each discrete input differs from the query in a few rows, but seldom two in one row.
_MOVED_PER_INPUT, _MOVED_IN_ALL = 0.03, 0.3
_CELLS_PER_CALL = 16 * ROWS_PER_CALL


class TabularSampler(Sampler):
    """Generates rows around each query, one input independently of another."""

    def __init__(self, setting: Setting) -> None:
        self.setting, spec = setting, setting.plan.spec
        self.shelf = Shelf()
        # The probe moves values a little, whatever the terms are.
        self.plain = [IntervalVariable(i, self.shelf) for i in setting.inputs if isinstance(i, Interval)]
        is_binned = spec.representation == "bins"
        self.intervals = [BinnedVariable(v.input, self.shelf) if is_binned else v for v in self.plain]
        self.nominals = [
            NominalVariable(i, spec.include_missing, self.shelf)
            for i in setting.inputs
            if isinstance(i, Nominal)
        ]
        self.default_width = 0.75 * math.sqrt(len(setting.inputs))
        self.sample_size = spec.sample_size
        self.is_tilted = spec.sampling == "sobol"
        is_auto = spec.exponential_kernel == "auto"
        self.least_moved = min(_MOVED_PER_INPUT, _MOVED_IN_ALL / len(setting.inputs)) if is_auto else 0.0
        self.term_count = len(self.intervals) + sum(variable.width for variable in self.nominals)
        if self.term_count > limits.TERMS:
            message = f"with their levels the inputs make {self.term_count:,} terms, over {limits.TERMS:,}"
            raise setting.plan.refuse("input", f"{message}; list fewer inputs")

    @property
    def queries_per_call(self) -> int:
        cells = self.sample_size * len(self.setting.inputs) + self.term_count**2
        return max(1, min(ROWS_PER_CALL // self.sample_size, _CELLS_PER_CALL // cells))

    def surround(self, batch: Batch) -> Surroundings:
        return TabularSurroundings(self, batch)

    def information(self) -> dict[str, str]:
        spec, inputs = self.setting.plan.spec, [variable.input for variable in self.intervals]
        bounded = [item.name for item in inputs if np.isfinite([item.min, item.max]).any()]
        whole = [item.name for item in inputs if item.integer]
        return {
            "Data Generation Method": "Query Centered",
            "Sampling": spec.sampling.title(),
            "Distance Method": "Normalized Euclidean",
            "Mixed Distance Weight": label(float(spec.mixed_distance_weight)),
            "Include Missing as a Level": "Yes" if spec.include_missing else "No",
            "Imputation": {"none": "None", "mean": "Mean", "weightedMean": "Weighted Mean"}[spec.impute],
            "Representation": spec.representation.title(),
            **({"Frequency Variable": spec.freq} if spec.freq else {}),
            **({"Weight Variable": spec.weight} if spec.weight else {}),
            **({"Bounded Inputs": listing(bounded)} if bounded else {}),
            **({"Integer Inputs": listing(whole)} if whole else {}),
        }

    def _draws(self, purpose: str, samples: int) -> dict[str, Draws]:
        inputs, is_sobol = self.setting.inputs, self.setting.plan.spec.sampling != "random"
        drawn = draw_uniforms(self.setting.generator(purpose), len(inputs), samples, is_sobol)
        return {item.name: draws for item, draws in zip(inputs, drawn, strict=True)}

    @cached_property
    def main_draws(self) -> dict[str, Draws]:
        return self._draws("sample", self.sample_size)

    @cached_property
    def probe_draws(self) -> dict[str, Draws]:
        return self._draws("probe", probe_size(self.sample_size))

    @cached_property
    def pilot_draws(self) -> dict[str, Draws]:
        return self._draws("pilot", max(256, 4 * len(self.setting.inputs)))

    def design(self, variants: Sequence[Variant], blocks: Sequence[Coded]) -> Design:
        def stack() -> Dense:
            return Dense(np.array([np.ones(self.sample_size), *(variant.term for variant in variants)]))

        if not all(variant.is_shared for variant in variants):
            return Design(stack(), blocks)
        dense = self.shelf.get(variants, stack)
        return self.shelf.get((dense, blocks), partial(Design, dense, blocks))


@dataclass(frozen=True)
class _Drawn:
    rows: Rows
    variants: list[list[Variant]]  # by interval input, then by query
    blocks: list[list[Coded]]  # by nominal input, then by query


class TabularSurroundings(Surroundings):
    def __init__(self, sampler: TabularSampler, batch: Batch) -> None:
        self.sampler, self.batch = sampler, batch
        self.predict = sampler.setting.predict
        self.spec = sampler.setting.plan.spec
        self.numbers = [batch.rows.flat(variable.input.name) for variable in sampler.intervals]
        self.levels = [batch.rows.flat(variable.input.name).astype(object) for variable in sampler.nominals]
        self.codes = list(map(NominalVariable.encode, sampler.nominals, self.levels))
        parts = [variable.terms(own) for variable, own in zip(sampler.intervals, self.numbers, strict=True)]
        parts += map(NominalVariable.terms, sampler.nominals, self.levels, self.codes)
        self.terms = Terms.after_intercept(parts, len(batch))
        self.names = [v.input.name for v in sampler.intervals] + [v.input.name for v in sampler.nominals]
        ranks = {name: rank for rank, name in enumerate(sampler.setting.listed)}
        self.term_order = np.array([-1, *map(ranks.get, self.names)])[self.terms.inputs].argsort(
            kind="stable"
        )

    def neighborhood(self, queries: Ints, width: float) -> Neighborhood:
        drawn = self._draw(queries, self.sampler.main_draws, width if self.sampler.is_tilted else math.inf)
        designs = [
            self.sampler.design(
                tuple(v[query] for v in drawn.variants), tuple(b[query] for b in drawn.blocks)
            )
            for query in range(len(queries))
        ]
        return TabularNeighborhood(self, queries, drawn.rows, designs)

    def _draw(self, queries: Ints, draws: Mapping[str, Draws], width: float) -> _Drawn:
        tilt = Tilt(width, self.spec.mixed_distance_weight, self.sampler.least_moved, self.is_steadied)
        columns: dict[str, Column] = {}
        variants, blocks = [], []
        for interval, own in zip(self.sampler.intervals, self.numbers, strict=True):
            name = interval.input.name
            columns[name], by_query = interval.draw(own[queries], draws[name], tilt)
            variants.append(by_query)
        for nominal, levels, codes in zip(self.sampler.nominals, self.levels, self.codes, strict=True):
            name = nominal.input.name
            columns[name], coded = nominal.draw(levels[queries], codes[queries], draws[name], tilt)
            blocks.append(coded)
        samples = len(draws[self.names[0]].uniforms)
        return _Drawn(self.batch.rows.take(queries).vary(samples, columns), variants, blocks)

    def probe(self) -> Points:
        draws, queries = self.sampler.probe_draws, np.arange(len(self.batch))
        columns = {
            variable.input.name: variable.draw(own, draws[variable.input.name], _PROBE)[0]
            for variable, own in zip(self.sampler.plain, self.numbers, strict=True)
        }
        rows = self.batch.rows.vary(probe_size(self.sampler.sample_size) if columns else 1, columns)
        return Points(self.dense_terms(queries, rows), self.score(queries, rows))

    def pilot(self, queries: Ints, width: float) -> Points:
        drawn = self._draw(queries, self.sampler.pilot_draws, width)
        # So few rows cannot tell levels apart, so each nominal input has one term: same level or not.
        mismatches = [np.array([[block.mismatches] for block in blocks]) for blocks in drawn.blocks]
        terms = np.concatenate([self.dense_terms(queries, drawn.rows), *mismatches], axis=1)
        return Points(terms, self.score(queries, drawn.rows))

    def score(self, queries: Ints, rows: Rows) -> Floats:
        try:
            return self.predict(rows)
        except ModelError as error:
            if len(queries) > 1:
                raise
            raise blamed(error, self.batch.rows.take(queries), rows, self.sampler.setting) from error

    def dense_terms(self, queries: Ints, rows: Rows) -> Floats:
        """The intercept and the interval terms of `rows`: (queries, terms, samples)."""
        terms = np.ones((len(queries), 1 + len(self.numbers), rows.shape[1]))
        for position, (variable, own) in enumerate(zip(self.sampler.intervals, self.numbers, strict=True), 1):
            column = rows.columns[variable.input.name]
            assert isinstance(column, Numbers)
            terms[:, position] = variable.term(column.values, own[queries])
        return terms

    def flags(self, query: int) -> tuple[str, ...]:
        return self._flags.get(query, ())

    @cached_property
    def _flags(self) -> dict[int, tuple[str, ...]]:
        outside = [
            v.input.is_outside(own) for v, own in zip(self.sampler.intervals, self.numbers, strict=True)
        ]
        unseen = [codes == v.unseen for v, codes in zip(self.sampler.nominals, self.codes, strict=True)]
        doubts, names, split = np.array([*outside, *unseen]).T, np.array(self.names), len(outside)
        return {
            query: flags.OUTSIDE.about(names[:split][doubts[query, :split]])
            + flags.UNSEEN.about(names[split:][doubts[query, split:]])
            for query in np.flatnonzero(doubts.any(axis=1)).tolist()
        }


@dataclass(eq=False)
class TabularNeighborhood(Neighborhood):
    around: TabularSurroundings
    queries: Ints
    rows: Rows
    designs: list[Design]
    prior: Floats | None = None

    def score(self) -> Floats:
        return self.around.score(self.queries, self.rows)

    def design(self, query: int, predictions: Floats, weights: Floats | None) -> Design:
        return self.designs[query]

    def squared_distances(self) -> Floats:
        around, mismatch_weight = self.around, self.around.spec.mixed_distance_weight
        costs = np.zeros((len(self.queries), 1 + len(around.numbers)))
        for position, (variable, own) in enumerate(
            zip(around.sampler.intervals, around.numbers, strict=True), 1
        ):
            costs[:, position] = variable.costs(own[self.queries], mismatch_weight)
        return np.array(
            [
                cost @ design.dense.values**2 + mismatch_weight * sum(b.mismatches for b in design.coded)
                for cost, design in zip(costs, self.designs, strict=True)
            ]
        )

    def values(self, query: int) -> Mapping[str, NDArray[Any]]:
        rows = self.rows.take(slice(query, query + 1))
        columns = {name: rows.flat(name) for name in self.around.sampler.setting.listed}
        for variable in self.around.sampler.nominals:
            name = variable.input.name
            columns[name] = np.array([label(level) for level in columns[name]], dtype=object)
        return columns
