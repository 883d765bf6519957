"""The two kinds of analysis, the batch of queries that one gets, and how arrays become rows of a table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lime_cli.analyses.context import Context
from lime_cli.analyses.verdicts import Verdict
from lime_cli.rows import Bools, Floats, Ints, Objects, Rows
from lime_cli.tables import Piece

# What each part of a survey found, as plain lists and numbers that a checkpoint can hold.
Survey = Sequence[Any]


@dataclass(frozen=True, eq=False)
class Batch:
    """A few queries that the model has scored."""

    ids: Objects
    rows: Rows  # of shape (queries, 1), with every column that the model needs
    predictions: Floats  # (queries, targets)
    flags: Objects  # for each query, a tuple of the flags that follow from its values

    @classmethod
    def unscored(cls, ids: Objects, rows: Rows) -> Batch:
        flags = np.empty(len(ids), dtype=object)
        flags.fill(())
        return cls(ids, rows, np.empty((len(ids), 0)), flags)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, queries: Ints | slice) -> Batch:
        if isinstance(queries, slice) and queries.indices(len(self)) == (0, len(self), 1):
            return self
        return Batch(
            self.ids[queries], self.rows.take(queries), self.predictions[queries], self.flags[queries]
        )


class Analysis(ABC):
    """Work done for each query. Its result for a query does not depend on the rest of the batch."""

    tables: tuple[str, ...]  # the names of those that it fills
    batch_size: int  # the most queries to give it at once
    rows_per_query: int  # about how many it scores

    @abstractmethod
    def analyse(self, batch: Batch) -> Mapping[str, Piece]:
        """Rows for each of its tables, in query order.

        On a ModelError or DataError the caller splits the batch, and rejects the queries that fail alone.
        """

    def settings(self) -> Mapping[str, Piece]:
        """Any tables that say how it works, whatever the queries are."""
        return {}


class ModelAnalysis(ABC):
    """Work on the model and the reference data alone, in parts that do not depend on each other.

    What they must all know, such as which pairs of inputs are strongest, comes from a survey beforehand.
    """

    tables: tuple[str, ...]
    parts: int
    survey_parts = 0
    rows_to_score: int

    def survey(self, part: int) -> Any:
        raise NotImplementedError

    @abstractmethod
    def analyse(self, part: int, survey: Survey) -> Sequence[Mapping[str, Piece]]:
        """Rows for its tables, one mapping for each target."""

    def verdicts(self, survey: Survey) -> Sequence[Verdict]:
        return ()


def cases(context: Context, batch: Batch, axes: int) -> dict[str, Any]:
    """The queries along the first of some axes, and the targets along the second."""
    rest = (1,) * (axes - 2)
    targets = np.array(context.targets, dtype=object)
    return {"QueryID": batch.ids.reshape(-1, 1, *rest), "Target": targets.reshape(-1, *rest)}


def spread(columns: Mapping[str, Any], keep: Bools | None = None) -> Piece:
    """A row for each cell of the shape that the columns broadcast to, or only where `keep` holds."""
    arrays = [np.asarray(cells, object if isinstance(cells, str) else None) for cells in columns.values()]
    *grids, wanted = np.broadcast_arrays(*arrays, np.asarray(True if keep is None else keep))
    cells = (grid.ravel() if keep is None else grid[wanted] for grid in grids)
    return dict(zip(columns, cells, strict=True))
