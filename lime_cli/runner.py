"""Plan -> job -> chunks -> tables. This is also the Python API."""

from __future__ import annotations

import pandas as pd
from threadpoolctl import threadpool_limits

from lime_cli.job import open_job
from lime_cli.plan import make_plan
from lime_cli.spec.reader import SpecLike
from lime_cli.tables import TABLES

Result = dict[str, pd.DataFrame]


def run(spec: SpecLike) -> Result:
    """Run a spec, given as a path or a mapping, and return its tables by name."""
    with threadpool_limits(1):
        opened = open_job(make_plan(spec))
        chunks = [opened.job.process(chunk) for chunk in opened.queries.chunks(256)] if opened.queries else []
        tables = opened.job.run_tables()
    for name in opened.job.query_tables:
        tables[name] = pd.concat(
            [chunk[name] for chunk in chunks] or [TABLES[name].frame()], ignore_index=True
        )
    return tables
