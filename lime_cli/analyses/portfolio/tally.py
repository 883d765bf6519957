"""Gathering the digests of a run's chunks, in order, into summaries and verdicts."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import pandas as pd

from lime_cli.analyses.context import Context
from lime_cli.analyses.portfolio.broken_exports import export_verdicts
from lime_cli.analyses.portfolio.columns import Columns
from lime_cli.analyses.portfolio.digest import Digest
from lime_cli.analyses.portfolio.drift import Drift, psi_verdict
from lime_cli.analyses.portfolio.gates import Judge, notices_verdict
from lime_cli.analyses.portfolio.segments import ALL, in_order, refuse_too_many
from lime_cli.analyses.portfolio.summary import Summary
from lime_cli.analyses.verdicts import Verdict
from lime_cli.tables import DRIFT, DRIFT_BINS, FLAG_SUMMARY

_KEPT_IDS = 10


class Tally:
    """Without `drift`, the columns are not counted."""

    def __init__(
        self, context: Context, columns: Columns, drift: Drift | None, query_tables: Collection[str]
    ) -> None:
        self._context, self._columns, self._drift = context, columns, drift
        self._judge, self._summary = Judge(context.spec.gates), Summary(query_tables)
        self._segments = {ALL: 0}
        self.read = self.rejected = self._without_reason = 0
        self._first_without_reason: list[str] = []
        self.first_rejected: list[list[str]] = []  # ids and causes
        # The names of the tables that `add` and `finish` give.
        self.chunk_tables = self._judge.tables
        self.summary_tables = self._summary.names
        if drift:
            self.summary_tables += (DRIFT.name, DRIFT_BINS.name)

    def add(self, digest: Digest) -> dict[str, pd.DataFrame]:
        self.read += digest.read
        self.rejected += len(digest.rejected)
        self.first_rejected = [*self.first_rejected, *digest.rejected][:_KEPT_IDS]
        self._without_reason += len(digest.without_reason)
        self._first_without_reason = [*self._first_without_reason, *digest.without_reason][:_KEPT_IDS]
        places = np.array([self._segments.setdefault(name, len(self._segments)) for name in digest.segments])
        refuse_too_many(len(self._segments) - 1, self._context.spec.by)
        self._summary.add(digest, places)
        if self._drift:
            self._drift.add(digest, places)
        return self._judge.check(digest.ids, digest.targets, digest.measures)

    def finish(self) -> tuple[dict[str, pd.DataFrame], list[Verdict]]:
        segments = {name: self._segments[name] for name in in_order(self._segments)}
        if not (tables := self._summary.tables(segments)):
            return {}, []
        verdicts = [
            *self._judge.verdicts(self.read, self.rejected, [query for query, _ in self.first_rejected]),
            *self._judge.of_the_feed(self.read, self.rejected, tables[FLAG_SUMMARY.name]),
        ]
        if self._drift:
            tables |= self._drift.tables(segments)
            verdicts += export_verdicts(self._context, self._columns, self._drift.counts)
        if (limit := self._context.spec.gates.max_psi) is not None:
            verdicts.append(psi_verdict(limit, tables.get(DRIFT.name), self._columns.may_differ))
        if self._context.spec.decision:
            explained = self.read - self.rejected
            verdicts.append(notices_verdict(self._without_reason, explained, self._first_without_reason))
        return tables, verdicts

    @property
    def rows(self) -> dict[str, int]:
        return {"read": self.read, "explained": self.read - self.rejected, "rejected": self.rejected}
