"""`sampling: reference`: the reference rows themselves are the neighbourhood."""

from __future__ import annotations

from functools import partial

import numpy as np

from lime_cli.analyses.base import Batch
from lime_cli.analyses.context import Context
from lime_cli.analyses.lime.fit.design import Dense, Design
from lime_cli.analyses.lime.sampling.neighborhood import BatchSampler, Neighborhood
from lime_cli.analyses.lime.sampling.nominals import LevelDraws, NominalVariable
from lime_cli.analyses.lime.sampling.tabular import DenseNeighborhood, TabularBatchSampler, TabularSampler
from lime_cli.errors import DataError
from lime_cli.rows import Bools, Column, Ints, Numbers


class ReferenceSampler(TabularSampler):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        spec = context.spec
        # Shuffled, so that the replicates behind the standard errors do not follow the file's sorting.
        chosen = context.generator("reference").permutation(len(context.reference))
        if "sample_size" in spec.model_fields_set:
            chosen = chosen[: spec.sample_size]
        self.sample_size = len(chosen)
        self.weights = context.weights[chosen]
        frame = context.reference.iloc[chosen]
        self.numbers = [frame[variable.input.name].to_numpy() for variable in self.intervals]
        self.codes = [v.encode(frame[v.input.name].to_numpy(dtype=object)) for v in self.nominals]

    def for_batch(self, batch: Batch) -> BatchSampler:
        return _ReferenceBatchSampler(self, batch)

    def information(self) -> dict[str, str]:
        return {**super().information(), "Data Generation Method": "Reference Rows"}


class _ReferenceBatchSampler(TabularBatchSampler):
    sampler: ReferenceSampler

    def neighborhood(self, queries: Ints, width: float | None) -> Neighborhood:
        sampler, usable = self.sampler, self._usable(queries)
        if not usable.any(axis=1).all():
            raise DataError(
                "no reference row has legal values for the inputs that this row has; use sampling: sobol"
            )
        # An unusable row has no weight, and reaches the model as a copy of the query.
        columns: dict[str, Column] = {}
        for interval, values, own in zip(sampler.intervals, sampler.numbers, self.numbers, strict=True):
            shown = values[None] if usable.all() else np.where(usable, values, own[queries, None])
            columns[interval.input.name] = Numbers(shown)
        for nominal, codes, levels, mine in zip(
            sampler.nominals, sampler.codes, self.levels, self.codes, strict=True
        ):
            drawn = codes[None] if usable.all() else np.where(usable, codes, mine[queries, None])
            asked = slice(0) if usable.all() else queries
            columns[nominal.input.name] = nominal.column(drawn, levels[asked], mine[asked])
        rows = self.batch.rows.take(queries).vary(sampler.sample_size, columns)
        designs = [
            Design(
                Dense(terms), [self._variant(position, query).block for position in range(len(self.codes))]
            )
            for terms, query in zip(self.dense_terms(queries, rows), queries, strict=True)
        ]
        return DenseNeighborhood(self, queries, rows, designs, prior=usable * sampler.weights)

    def _variant(self, position: int, query: int) -> LevelDraws:
        variable, own = self.sampler.nominals[position], int(self.codes[position][query])
        make = partial(NominalVariable.variant, variable, self.sampler.codes[position], own)
        return self.sampler.cache.get((variable, "reference", own), make)

    def _usable(self, queries: Ints) -> Bools:
        """Rows (queries, samples) that are legal, and lack no input that the query has."""
        sampler = self.sampler
        usable = np.ones((len(queries), sampler.sample_size), bool)
        for interval, values, own in zip(sampler.intervals, sampler.numbers, self.numbers, strict=True):
            is_own = (values == own[queries, None]) | (np.isnan(values) & np.isnan(own[queries, None]))
            usable &= (interval.input.amounts(interval.input.legal(values)) == values) | (
                is_own & interval.lacks_amount(values)
            )
        for nominal, codes, mine in zip(sampler.nominals, sampler.codes, self.codes, strict=True):
            if not nominal.include_missing:
                usable &= (codes != nominal.missing) | (mine[queries, None] == nominal.missing)
        shared = {
            v.input.name: Numbers(values[None])
            for v, values in zip(sampler.intervals, sampler.numbers, strict=True)
        }
        rows = self.batch.rows.take(queries).vary(sampler.sample_size, shared)
        return usable & ~sampler.context.profile.rules.is_impossible(rows)
