"""What every analysis works from: the plan, the inputs, the reference rows and a way to score."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from lime_cli.data.inputs import Input
from lime_cli.errors import did_you_mean, listing
from lime_cli.plan import RunPlan
from lime_cli.rows import Bools, Floats, Ints, Objects, Rows
from lime_cli.spec.base import matches
from lime_cli.tables import Piece

# Rows to a model call: enough to hide the cost of the call, few enough to bound memory.
ROWS_PER_CALL = 160_000
# Probabilities of 0 and 1 have no log-odds, so these stop here.
LOG_ODDS_LIMIT = 27.0

# From queries to their Shapley shares (queries, targets, players), or to None if they must be sampled.
ExactShares = Callable[[Rows], Floats | None]


@dataclass(frozen=True, eq=False)
class Setting:
    plan: RunPlan
    # Rows under the data's column names -> finite predictions (queries, samples, targets) on the
    # spec's scale. Raises ModelError otherwise.
    predict: Callable[[Rows], Floats]
    # Given reference rows, their weights and the players; None unless the model is a sum of small trees.
    exact_shares: Callable[[Rows, Floats, Sequence[Sequence[str]]], ExactShares | None]
    targets: tuple[str, ...]
    is_probability: bool  # whether predictions are a classifier's probabilities
    # In an order that does not depend on the order of the spec or of the files, so draws do not either.
    inputs: tuple[Input, ...]
    # The names of the inputs in the order that tables list them.
    listed: tuple[str, ...]
    # Typed like the queries: float64 numbers and object levels, NaN for missing. Rows of no weight are gone,
    # and the index holds each row's place in the file, from 0.
    reference: pd.DataFrame
    frequencies: Floats  # `freq` of each reference row
    weights: Floats  # `freq` x `weight`

    def input(self, name: str, key: str) -> Input:
        """The input that the spec names at the dotted `key`, in any letter case."""
        inputs = {item.name: item for item in self.inputs}
        found = matches(name, inputs)
        if len(found) != 1:
            hint = did_you_mean(name, inputs) or f"; the inputs are {listing(self.listed)}"
            raise self.plan.refuse(key, f"{name} is not the name of one input{hint}")
        return inputs[found[0]]

    def is_clipped(self, scores: Floats) -> Bools:
        """Which scores are log-odds at their limit."""
        return np.asarray((np.abs(scores) >= LOG_ODDS_LIMIT) & (self.plan.spec.scale == "logOdds"))

    def holds_columns(self, queries: Rows) -> bool:
        """Whether the model gets columns that are not inputs, and so keep each query's values."""
        spec = self.plan.spec
        dummies = [name for group in spec.input if group.one_hot for name in group.variables]
        idle = {name.casefold() for name in (*dummies, spec.data and spec.data.prediction) if name}
        return any(name.casefold() not in idle for name in queries.columns.keys() - self.listed)

    def generator(self, purpose: str) -> np.random.Generator:
        """A fresh generator that depends only on the seed and on what it is for."""
        return np.random.default_rng([self.plan.spec.seed % 2**64, *purpose.encode()])


@dataclass(frozen=True, eq=False)
class Batch:
    """A few queries that the model has scored."""

    ids: Objects
    rows: Rows  # of shape (queries, 1), with every column that the model needs
    predictions: Floats  # (queries, targets)
    flags: Objects  # for each query, a tuple of doubts that arose in reading it

    @classmethod
    def unscored(cls, ids: Objects, frame: pd.DataFrame) -> Batch:
        flags = np.empty(len(ids), dtype=object)
        flags.fill(())
        return cls(ids, Rows.from_frame(frame), np.empty((len(ids), 0)), flags)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, queries: Ints | slice) -> Batch:
        return Batch(
            self.ids[queries], self.rows.take(queries), self.predictions[queries], self.flags[queries]
        )


class Analysis(Protocol):
    """Work done for each query. Its result for a query does not depend on the rest of the batch."""

    @property
    def tables(self) -> tuple[str, ...]:
        """The names of the tables that it fills."""

    @property
    def batch_size(self) -> int:
        """The most queries to give it at once."""

    @property
    def rows_per_query(self) -> int:
        """About how many rows it scores for one query."""

    def analyse(self, batch: Batch) -> Mapping[str, Piece]:
        """Rows for each of its tables, in query order.

        On a ModelError or DataError the caller splits the batch, and rejects the queries that fail alone.
        """
