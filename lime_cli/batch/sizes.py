"""How a job is divided."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lime_cli.job import Job

# Bounds on a chunk: its queries, the rows that it scores, and the rows that it adds to a table.
_FEWEST_QUERIES, _MOST_QUERIES = 8, 1024
_SCORED_ROWS = 2_000_000
_TABLE_ROWS = 50_000


def chunk_size(job: Job) -> int:
    """Queries to a chunk. Cores, clusters and checkpoints have no say, so they cannot change a digit."""
    spec, scored = job.plan.spec, max(job.analyses.rows_to_score(1) - job.analyses.rows_to_score(0), 1)
    written = (1 + len(job.setting.inputs)) * (1 + len(spec.diagnostics.kernel_sweep))
    written = (written + scored * spec.diagnostics.samples) * len(job.setting.targets)
    size = min(_MOST_QUERIES, _SCORED_ROWS // scored, _TABLE_ROWS // written)
    if not job.scoring[0].is_quick:  # even a short file may take long, so it too is shared out and resumed
        size = min(size, max(_FEWEST_QUERIES, 2 * math.isqrt(job.blueprint.query_count)))
    return 1 << (max(size, 1).bit_length() - 1)  # analyses work in batches of such sizes


def chunk_count(job: Job) -> int:
    return math.ceil(job.blueprint.query_count / chunk_size(job))


def worker_count(job: Job) -> int:
    """How many cores work on the job, if it takes long enough to repay starting processes."""
    from joblib import cpu_count  # it knows a container's limits

    available = int(cpu_count())
    return max(1, min(job.plan.spec.n_threads or available, available, chunk_count(job)))
