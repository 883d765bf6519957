"""A batch as a whole: a digest of each chunk, wherever it is explained, and their tally."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import pandas as pd

from lime_cli.analyses.context import Context
from lime_cli.analyses.portfolio.digest import Digest
from lime_cli.analyses.portfolio.export import ExportCheck
from lime_cli.analyses.portfolio.segments import Segments
from lime_cli.analyses.portfolio.tally import Tally
from lime_cli.data.queries import Queries


class Portfolio:
    """`total` is the number of queries in the whole batch."""

    def __init__(self, context: Context, segments: Segments, query_tables: Collection[str]) -> None:
        self._context, self._segments, self._query_tables = context, segments, query_tables
        self._export_check = ExportCheck(context)

    def digest(self, queries: Queries, tables: Mapping[str, pd.DataFrame], total: int) -> Digest:
        return Digest.of(tables, self._context.spec.kind, len(queries), self._export_check.count(queries))

    def tally(self, total: int) -> Tally:
        return Tally(self._context.spec.gates, self._export_check, self._query_tables)
