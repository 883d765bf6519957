"""A batch as a whole: a digest of each chunk, wherever it is explained, and their tally."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from lime_cli.analyses.context import Context
from lime_cli.analyses.portfolio import gates, trends
from lime_cli.analyses.portfolio.columns import Columns, values_of
from lime_cli.analyses.portfolio.contributions import Contributions
from lime_cli.analyses.portfolio.digest import Digest, explanations, without_reason
from lime_cli.analyses.portfolio.drift import Drift
from lime_cli.analyses.portfolio.segments import Segments
from lime_cli.analyses.portfolio.tally import Tally
from lime_cli.data.census import FEWEST_ROWS
from lime_cli.data.queries import Queries
from lime_cli.rows import Ints
from lime_cli.tables import ESTIMATES, NOTICES, REASON_EFFECTS, REJECTED, scores_table


class Portfolio:
    """`total` is the number of queries in the whole batch. What a few cannot show is not worked out."""

    def __init__(self, context: Context, segments: Segments, query_tables: Collection[str]) -> None:
        self._context, self._segments, self._query_tables = context, segments, query_tables
        self._columns = Columns(context)

    def tally(self, total: int) -> Tally:
        drift = (
            Drift(self._context, self._columns, self._segments, total) if self._is_counted(total) else None
        )
        return Tally(self._context, self._columns, drift, self._query_tables)

    def digest(self, queries: Queries, tables: Mapping[str, pd.DataFrame], total: int) -> Digest:
        cases, ids = tables[scores_table(tables)], pd.Index(queries.ids, dtype=object)
        places, segments = self._segments.of(queries)

        def rows_of(table: pd.DataFrame) -> Ints:
            return np.asarray(ids.get_indexer(pd.Index(table["QueryID"].to_numpy(), dtype=object)))

        def segments_of(table: pd.DataFrame) -> Ints:
            return places[rows_of(table)] if self._segments.columns else np.zeros(len(table), int)

        found, cells = self._contributions(tables), ""
        bands = np.zeros(len(found.values), int)
        if total >= trends.FEWEST_QUERIES and self._context.inputs:
            values = values_of(queries, self._context.profile)
            if found.names:
                by_input = np.array([self._bands.of(name, values, len(queries)) for name, _ in found.names])
                bands = by_input[found.inputs, rows_of(cases)[found.cases]]
            if self._is_counted(total):
                cells = self._columns.cells(values, np.flatnonzero(queries.problems == ""), places)
        return Digest(
            read=len(queries),
            rejected=tables[REJECTED.name].to_numpy().tolist(),
            without_reason=without_reason(tables.get(NOTICES.name)),
            segments=segments,
            cells=cells,
            ids=cases["QueryID"].tolist(),
            targets=cases["Target"].tolist(),
            measures={name: column.tolist() for name, column in gates.measures(cases).items()},
            inputs=found.names,
            explanations=explanations(tables, found, bands, segments_of),
        )

    def _is_counted(self, total: int) -> bool:
        return total >= FEWEST_ROWS and bool(self._context.inputs)

    def _contributions(self, tables: Mapping[str, pd.DataFrame]) -> Contributions:
        kind = self._context.spec.kind
        # A region is a different thing in each image, so there is nothing to add up.
        if ESTIMATES.name in tables and kind != "image":
            return Contributions.of(tables[ESTIMATES.name], are_parts=kind == "text")
        if REASON_EFFECTS.name in tables:
            return Contributions.of_reasons(tables[REASON_EFFECTS.name], tables[scores_table(tables)])
        return Contributions.none(len(tables[scores_table(tables)]))

    @cached_property
    def _bands(self) -> trends.Bands:
        return trends.Bands(self._context.inputs)
