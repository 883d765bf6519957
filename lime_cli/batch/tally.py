"""Gathering a run's chunks, in order, into files, verdicts and a summary."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from lime_cli.batch.work import Outcome, Work
from lime_cli.data.census import Counts, added
from lime_cli.gates import Judge, Verdict
from lime_cli.output.files import Encoded, TableFiles
from lime_cli.output.summary.gathering import Summary
from lime_cli.tables import FLAG_SUMMARY, REJECTED, TABLES

_KEPT_REJECTIONS = 10


class Tally:
    def __init__(self, work: Work, files: TableFiles | None) -> None:
        self._work, self._files = work, files
        self._judge, self._summary = Judge(work.job.plan.spec.gates), Summary(work.job.query_tables)
        self._frames: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self._export_check = work.export_check
        self.counts: Counts = {}
        self.read = self.rejected = 0
        self.first_rejected: list[list[str]] = []
        self.query_tables = (*work.job.query_tables, *self._judge.tables)
        self.summary_tables = self._summary.names
        self.add_tables({name: TABLES[name].frame() for name in self.query_tables}, work.keeps_frames)

    def add(self, outcome: Outcome) -> None:
        self.read += outcome.read
        self.rejected += len(outcome.rejected)
        self.first_rejected = [*self.first_rejected, *outcome.rejected][:_KEPT_REJECTIONS]
        self.counts = added(self.counts, outcome.counts)
        digest = outcome.digest
        self._summary.add(digest)
        self.add_tables(
            self._judge.check(digest.ids, digest.targets, digest.measures), self._work.keeps_frames
        )
        self._keep(outcome.frames)
        if self._files:
            self._files.append(outcome.encoded)

    def add_tables(self, tables: Mapping[str, pd.DataFrame], is_kept: bool = True) -> None:
        if is_kept:
            self._keep(tables)
        if self._files:
            self._files.append(
                {name: Encoded.of(frame, self._work.formats) for name, frame in tables.items()}
            )

    def _keep(self, tables: Mapping[str, pd.DataFrame]) -> None:
        for name, frame in tables.items():
            self._frames[name].append(frame)

    def finish(self) -> list[Verdict]:
        if not self.query_tables:
            return []
        self.add_tables(summary := self._summary.tables())
        first_rejected = [query for query, _ in self.first_rejected]
        return [
            *self._judge.verdicts(self.read, self.rejected, first_rejected),
            *self._judge.of_the_feed(self.read, self.rejected, summary[FLAG_SUMMARY.name]),
            *self._export_check.verdicts(self.counts),
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that were kept, in the order of TABLES. Without the rest, only the first rejected rows."""
        kept = {name: _joined(frames) for name, frames in self._frames.items()}
        if self.query_tables and REJECTED.name not in kept:
            kept[REJECTED.name] = REJECTED.of(self.first_rejected)
        return {name: kept[name] for name in TABLES if name in kept}


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    filled = [frame for frame in frames if len(frame)] or frames[:1]
    return filled[0] if len(filled) == 1 else pd.concat(filled, ignore_index=True)
