"""What is done to one chunk, in whichever process it lands: explain it, encode it and digest it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from lime_cli.batch.export import ExportCheck
from lime_cli.data.census import Counts
from lime_cli.data.queries import Queries
from lime_cli.job import Job
from lime_cli.output.files import Encoded
from lime_cli.output.summary.digest import Digest
from lime_cli.tables import REJECTED


@dataclass(frozen=True)
class Outcome:
    """A finished chunk."""

    read: int
    rejected: list[list[str]]  # ids and causes
    digest: Digest
    counts: Counts
    encoded: dict[str, Encoded]
    frames: dict[str, pd.DataFrame]  # only for a caller that wants whole tables; no checkpoint holds them


@dataclass(frozen=True)
class Work:
    job: Job
    formats: tuple[str, ...]
    keeps_frames: bool

    @cached_property
    def export_check(self) -> ExportCheck:
        return ExportCheck(self.job)

    def prepare(self) -> str:
        """Load and compile the model. Returns the scoring path, which must be the same in every process."""
        return self.job.scoring[0].path

    def __call__(self, queries: Queries) -> Outcome:
        tables = self.job.process(queries)
        return Outcome(
            len(queries),
            tables[REJECTED.name].to_numpy().tolist(),
            Digest.of(tables, self.job.plan.spec.kind),
            self.export_check.count(queries),
            {name: Encoded.of(frame, self.formats) for name, frame in tables.items() if self.formats},
            tables if self.keeps_frames else {},
        )
