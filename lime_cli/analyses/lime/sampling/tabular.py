"""Neighbourhoods of a row of a table."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lime_cli.analyses.base import Batch
from lime_cli.analyses.context import Context
from lime_cli.analyses.lime.fit.design import Coded, Dense, DenseSample, Design
from lime_cli.analyses.lime.fit.surrogate import Sample
from lime_cli.analyses.lime.fit.terms import Terms
from lime_cli.analyses.lime.sampling.bins import BinnedVariable
from lime_cli.analyses.lime.sampling.blame import blamed
from lime_cli.analyses.lime.sampling.draws import Cache, Draws, Kernel, draw_uniforms
from lime_cli.analyses.lime.sampling.intervals import IntervalVariable, Variant
from lime_cli.analyses.lime.sampling.kernel import row_weights
from lime_cli.analyses.lime.sampling.neighborhood import (
    BatchSampler,
    Generated,
    Neighborhood,
    Points,
    Sampler,
    probe_size,
)
from lime_cli.analyses.lime.sampling.nominals import NominalVariable
from lime_cli.analyses.lime.sampling.sparse import Pattern, SparseSample
from lime_cli.data.inputs import Interval, Nominal, label
from lime_cli.errors import ModelError, listing
from lime_cli.rows import Column, Floats, Ints, Numbers, Rows
from lime_cli.spec import limits

# The probe moves interval inputs by about a tenth of a standard deviation, and keeps every level.
_PROBE = Kernel(0.1, math.inf)
# What is done for a whole batch costs less for each query when the batch spans several model calls.
_CALLS_PER_BATCH = 8


class TabularSampler(Sampler):
    """Generates rows around each query, one input independently of another."""

    def __init__(self, context: Context) -> None:
        self.context, spec = context, context.spec
        self.cache = Cache()
        # The probe moves values a little, whatever the terms are.
        self.plain = [IntervalVariable(i, self.cache) for i in context.inputs if isinstance(i, Interval)]
        is_binned = spec.representation == "bins"
        self.intervals = [BinnedVariable(v.input, self.cache) if is_binned else v for v in self.plain]
        self.nominals = [
            NominalVariable(i, spec.include_missing, self.cache)
            for i in context.inputs
            if isinstance(i, Nominal)
        ]
        self.sample_size = spec.sample_size
        self.draws_from_kernel = spec.sampling == "sobol"
        is_sparse = spec.sampling != "reference" and not is_binned
        self.width = spec.stated_width or (None if is_sparse else 0.75 * math.sqrt(len(context.inputs)))
        self.term_count = len(self.intervals) + sum(variable.width for variable in self.nominals)
        if self.term_count > limits.TERMS:
            message = f"with their levels the inputs make {self.term_count:,} terms, over {limits.TERMS:,}"
            raise context.plan.refuse("input", f"{message}; list fewer inputs")
        self.queries_per_call = max(1, context.rows_per_call // (self.sample_size + self.term_count**2 // 16))
        keeps_rows = not self.draws_from_kernel and (self.width or spec.diagnostics.kernel_sweep)
        self.batch_size = self.queries_per_call * (1 if keeps_rows else _CALLS_PER_BATCH)

    def for_batch(self, batch: Batch) -> BatchSampler:
        return TabularBatchSampler(self, batch)

    @cached_property
    def probe_steps(self) -> dict[str, Floats]:
        normals = {name: draws.normals for name, draws in self.probe_draws.items()}
        return {
            v.input.name: v.stepper.steps(normals[v.input.name], _PROBE.width, must_move=False)
            for v in self.plain
        }

    def information(self) -> dict[str, str]:
        spec = self.context.spec
        inputs = [variable.input for variable in self.intervals]
        groups = self.context.profile.groups
        bounded = [item.name for item in inputs if {groups[item.name].min, groups[item.name].max} != {None}]
        whole = [item.name for item in inputs if item.integer]
        return {
            "Data Generation Method": "Query Centered",
            "Sampling": spec.sampling.title(),
            "Distance Method": "Normalized Euclidean" if self.width else "Inputs Changed",
            "Mixed Distance Weight": label(float(spec.mixed_distance_weight)),
            "Include Missing as a Level": "Yes" if spec.include_missing else "No",
            "Imputation": {"none": "None", "mean": "Mean", "weightedMean": "Weighted Mean"}[spec.impute],
            "Representation": spec.representation.title(),
            **({"Frequency Variable": spec.freq} if spec.freq else {}),
            **({"Weight Variable": spec.weight} if spec.weight else {}),
            **({"Held at the Query's Values": listing(held)} if (held := self.context.held) else {}),
            **({"Bounded Inputs": listing(bounded)} if bounded else {}),
            **({"Integer Inputs": listing(whole)} if whole else {}),
        }

    def _draws(self, purpose: str, samples: int) -> dict[str, Draws]:
        inputs, is_sobol = self.context.inputs, self.context.spec.sampling != "random"
        drawn = draw_uniforms(self.context.generator(purpose), len(inputs), samples, is_sobol)
        return {item.name: draws for item, draws in zip(inputs, drawn, strict=True)}

    @cached_property
    def main_draws(self) -> dict[str, Draws]:
        return self._draws("sample", self.sample_size)

    @cached_property
    def probe_draws(self) -> dict[str, Draws]:
        return self._draws("probe", probe_size(self.sample_size))

    @cached_property
    def pattern(self) -> Pattern:
        return Pattern(self.intervals, self.nominals, self.main_draws, self.context.spec)

    def design(self, variants: Sequence[Variant], blocks: Sequence[Coded]) -> Design:
        def stack() -> Dense:
            return Dense(np.array([np.ones(self.sample_size), *(variant.term for variant in variants)]))

        if not all(variant.is_shared for variant in variants):
            return Design(stack(), blocks)
        dense = self.cache.get(variants, stack)
        return self.cache.get((dense, blocks), partial(Design, dense, blocks))


class TabularBatchSampler(BatchSampler):
    def __init__(self, sampler: TabularSampler, batch: Batch) -> None:
        self.sampler, self.batch = sampler, batch
        self.predict = sampler.context.predict
        self.spec = sampler.context.spec
        self.numbers = [batch.rows.flat(variable.input.name) for variable in sampler.intervals]
        self.levels = [batch.rows.flat(variable.input.name).astype(object) for variable in sampler.nominals]
        self.codes = list(map(NominalVariable.encode, sampler.nominals, self.levels))
        parts = [variable.terms(own) for variable, own in zip(sampler.intervals, self.numbers, strict=True)]
        parts += map(NominalVariable.terms, sampler.nominals, self.levels, self.codes)
        self.terms = Terms.after_intercept(parts, len(batch))
        self.names = [v.input.name for v in sampler.intervals] + [v.input.name for v in sampler.nominals]
        ranks = {name: rank for rank, name in enumerate(sampler.context.listed)}
        self.term_order = np.array([-1, *map(ranks.get, self.names)])[self.terms.inputs].argsort(
            kind="stable"
        )

    def neighborhood(self, queries: Ints, width: float | None) -> Neighborhood:
        if width is None:
            return SparseNeighborhood(self, queries)
        sampler, draws = self.sampler, self.sampler.main_draws
        kernel = Kernel(width, self.spec.mixed_distance_weight)
        columns: dict[str, Column] = {}
        variants, blocks = [], []
        for interval, own in zip(sampler.intervals, self.numbers, strict=True):
            name = interval.input.name
            columns[name], by_query = interval.draw(own[queries], draws[name], kernel)
            variants.append(by_query)
        for nominal, levels, codes in zip(sampler.nominals, self.levels, self.codes, strict=True):
            name = nominal.input.name
            columns[name], coded = nominal.draw(levels[queries], codes[queries], draws[name], kernel)
            blocks.append(coded)
        rows = self.generate(queries, sampler.sample_size, columns)
        if sampler.context.profile.rules.constraints:  # they have changed some of the draws
            terms = self.dense_terms(queries, rows)
            designs = [
                Design(Dense(terms[query]), [b[query] for b in blocks]) for query in range(len(queries))
            ]
        else:
            designs = [
                sampler.design(tuple(v[query] for v in variants), tuple(b[query] for b in blocks))
                for query in range(len(queries))
            ]
        return DenseNeighborhood(self, queries, rows, designs)

    def generate(self, queries: Ints, samples: int, columns: Mapping[str, Column]) -> Rows:
        """Rows around some queries, as the model will get them."""
        return self.sampler.context.profile.rules.enforce(
            self.batch.rows.take(queries).vary(samples, columns)
        )

    def probe(self) -> Points:
        queries, columns = np.arange(len(self.batch)), {}
        for variable, own in zip(self.sampler.plain, self.numbers, strict=True):
            draws = self.sampler.probe_draws[variable.input.name]
            if self.spec.stated_width:
                columns[variable.input.name] = variable.draw(own, draws, _PROBE)[0]
            else:
                values = variable.stepper.values(own, self.sampler.probe_steps[variable.input.name])
                values = np.where(variable.lacks_amount(own), own, values)
                columns[variable.input.name] = Numbers(np.ascontiguousarray(values.T))
        rows = self.generate(queries, probe_size(self.sampler.sample_size) if columns else 1, columns)
        return Points(self.dense_terms(queries, rows), self.score(queries, rows))

    def score(self, queries: Ints, rows: Rows) -> Floats:
        try:
            return self.predict(rows)
        except ModelError as error:
            if len(queries) > 1:
                raise
            raise blamed(error, self.batch.rows.take(queries), rows, self.sampler.context) from error

    def dense_terms(self, queries: Ints, rows: Rows) -> Floats:
        """The intercept and the interval terms of `rows`: (queries, terms, samples)."""
        terms = np.ones((len(queries), 1 + len(self.numbers), rows.shape[1]))
        for position, (variable, own) in enumerate(zip(self.sampler.intervals, self.numbers, strict=True), 1):
            column = rows.columns[variable.input.name]
            assert isinstance(column, Numbers)
            terms[:, position] = variable.term(column.values, own[queries])
        return terms

    def shown_values(self, rows: Rows, query: int, samples: Ints) -> dict[str, NDArray[Any]]:
        """The inputs in some of a query's rows, with levels as text."""
        own = rows.take(slice(query, query + 1))
        columns = {name: own.flat(name)[samples] for name in self.sampler.context.listed}
        for name in self.names[len(self.numbers) :]:
            columns[name] = np.array([label(level) for level in columns[name]], dtype=object)
        return columns


class SparseNeighborhood(Neighborhood):
    def __init__(self, around: TabularBatchSampler, queries: Ints) -> None:
        self.around, self.queries, self.pattern = around, queries, around.sampler.pattern
        self.codes = [own[queries] for own in around.codes]
        numbers = [own[queries] for own in around.numbers]
        levels = [own[queries] for own in around.levels]
        self.generated = around.generate(
            queries, self.pattern.size, self.pattern.columns(numbers, levels, self.codes)
        )
        self.entries = self.pattern.entries(self.generated, numbers)
        self.predictions = around.score(queries, self.generated)

    def sample(self, width: float | None) -> Sample:
        targets, terms = self.predictions.shape[2], self.around.terms
        entries = self.entries.repeat(targets, axis=1) if targets > 1 else self.entries
        sample = SparseSample(self.pattern, entries, self.by_case)
        sample.places = self.pattern.places(self.codes, len(self.queries)).repeat(targets, axis=0)
        cases = self.queries.repeat(targets)
        sample.is_zero = (terms.precedence[cases] > 0) & (terms.value[cases] == 1)
        return sample

    def rows(self, query: int, width: float | None) -> Generated:
        merged = self.pattern.merged
        changed = self.pattern.by_row @ (self.entries[:, query] != 0) - 1
        values = self.around.shown_values(self.generated, query, merged)
        return Generated(changed[merged], np.ones(len(merged)), self.predictions[query, merged], values)


class DenseNeighborhood(Neighborhood):
    """Every input moves in every row. `prior` holds any weights that the rows have apart from the kernel."""

    def __init__(
        self,
        around: TabularBatchSampler,
        queries: Ints,
        rows: Rows,
        designs: list[Design],
        prior: Floats | None = None,
    ) -> None:
        self.around, self.queries, self.designs, self.prior = around, queries, designs, prior
        self.generated, self.predictions = rows, around.score(queries, rows)

    def _weights(self, width: float | None) -> Floats | None:
        assert width
        return (
            None
            if self.around.sampler.draws_from_kernel
            else row_weights(self._squared_distances, width, self.prior)
        )

    def sample(self, width: float | None) -> Sample:
        targets, weights = self.predictions.shape[2], self._weights(width)
        designs = [design for design in self.designs for _ in range(targets)]
        by_case = None if weights is None else weights.repeat(targets, axis=0)
        return DenseSample(designs, self.by_case, by_case, self.around.terms.inputs)

    @cached_property
    def _squared_distances(self) -> Floats:
        around, mismatch_weight = self.around, self.around.spec.mixed_distance_weight
        costs = np.zeros((len(self.queries), 1 + len(around.numbers)))
        for position, (variable, own) in enumerate(
            zip(around.sampler.intervals, around.numbers, strict=True), 1
        ):
            costs[:, position] = variable.costs(own[self.queries], mismatch_weight)
        return np.array(
            [
                cost @ design.dense.values**2 + mismatch_weight * sum(b.distances for b in design.coded)
                for cost, design in zip(costs, self.designs, strict=True)
            ]
        )

    def rows(self, query: int, width: float | None) -> Generated:
        weights = self._weights(width)
        used = np.arange(self.generated.shape[1]) if self.prior is None else np.flatnonzero(self.prior[query])
        return Generated(
            np.sqrt(self._squared_distances[query, used]),
            np.ones(len(used)) if weights is None else weights[query, used],
            self.predictions[query, used],
            self.around.shown_values(self.generated, query, used),
        )
