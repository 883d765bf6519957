"""Gathering the digests of a run's chunks, in order, into summaries and verdicts."""

from __future__ import annotations

from collections.abc import Collection

import pandas as pd

from lime_cli.analyses.portfolio.digest import Digest
from lime_cli.analyses.portfolio.export import ExportCheck
from lime_cli.analyses.portfolio.gates import Judge
from lime_cli.analyses.portfolio.summary import Summary
from lime_cli.analyses.verdicts import Verdict
from lime_cli.data.census import Counts, added
from lime_cli.spec.gates import Gates
from lime_cli.tables import FLAG_SUMMARY

_KEPT_REJECTIONS = 10


class Tally:
    def __init__(self, gates: Gates, export_check: ExportCheck, query_tables: Collection[str]) -> None:
        self._judge, self._export_check, self._summary = Judge(gates), export_check, Summary(query_tables)
        self._counts: Counts = {}
        self.read = self.rejected = 0
        self.first_rejected: list[list[str]] = []  # ids and causes
        # The names of the tables that `add` and `finish` give.
        self.chunk_tables, self.summary_tables = self._judge.tables, self._summary.names

    def add(self, digest: Digest) -> dict[str, pd.DataFrame]:
        self.read += digest.read
        self.rejected += len(digest.rejected)
        self.first_rejected = [*self.first_rejected, *digest.rejected][:_KEPT_REJECTIONS]
        self._counts = added(self._counts, digest.counts)
        self._summary.add(digest)
        return self._judge.check(digest.ids, digest.targets, digest.measures)

    def finish(self) -> tuple[dict[str, pd.DataFrame], list[Verdict]]:
        if not (summary := self._summary.tables()):
            return {}, []
        return summary, [
            *self._judge.verdicts(self.read, self.rejected, [query for query, _ in self.first_rejected]),
            *self._judge.of_the_feed(self.read, self.rejected, summary[FLAG_SUMMARY.name]),
            *self._export_check.verdicts(self._counts, self.read),
        ]

    @property
    def rows(self) -> dict[str, int]:
        return {"read": self.read, "explained": self.read - self.rejected, "rejected": self.rejected}
