"""Plan -> job -> chunks -> gates -> outputs. This is also the Python API."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from lime_cli.job import open_job
from lime_cli.output.files import Encoded, TableFiles
from lime_cli.output.folder import FORMAT, FORMAT_VERSION, RECORD, Record
from lime_cli.plan import RunPlan, make_plan
from lime_cli.spec.reader import SpecLike
from lime_cli.tables import REJECTED, TABLES


@dataclass(frozen=True, eq=False, repr=False)
class Result(Mapping[str, pd.DataFrame]):
    """A run's tables by name, which are also attributes: `result.parameter_estimates`."""

    tables: Mapping[str, pd.DataFrame]
    record: Record
    notes: list[str]
    passed: bool

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in vars(self).get("tables", ()):
            raise AttributeError(f"this run has no table {name}")
        return self.tables[name]


def run(spec: SpecLike, overrides: Sequence[str] = (), out: str | Path | None = None) -> Result:
    """Run a spec, given as a path or a mapping, and return its tables by name."""
    return execute(make_plan(spec, overrides, Path(out) if out else None))


def execute(plan: RunPlan) -> Result:
    with threadpool_limits(1):
        opened = open_job(plan)
        chunks = [opened.job.process(chunk) for chunk in opened.queries.chunks(256)] if opened.queries else []
        tables = opened.job.run_tables()
    for name in opened.job.query_tables:
        tables[name] = pd.concat([chunk[name] for chunk in chunks] or [TABLES[name].frame()], ignore_index=True)
    rejected = len(tables.get(REJECTED.name, ()))
    read = opened.job.blueprint.query_count
    record: Record = {
        "format": FORMAT,
        "formatVersion": FORMAT_VERSION,
        "spec": plan.resolved(),
        "hashes": opened.job.blueprint.stored.hashes,
        "rows": {"read": read, "explained": read - rejected, "rejected": rejected},
        "notes": opened.notes,
    }
    if folder := plan.spec.output.dir:
        folder.mkdir(parents=True, exist_ok=True)
        with TableFiles(folder) as files:
            files.append({name: Encoded.of(frame, ["csv"]) for name, frame in tables.items()})
            record["files"] = {name: {"sha256": digest} for name, digest in files.finish().items()}
        record["tables"] = files.tables
        (folder / RECORD).write_text(json.dumps(record, indent=2))
    return Result(tables, record, opened.notes, not rejected)
