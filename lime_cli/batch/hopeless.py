"""Stopping a run in which no row can be explained."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from lime_cli.batch.sizes import chunk_count, chunk_size
from lime_cli.data.queries import Queries, QueryFile
from lime_cli.errors import LimeError
from lime_cli.job import Job
from lime_cli.job.admission import admit
from lime_cli.models.foreign import for_logs
from lime_cli.tables import REJECTED

_PROBES = 200


class Hopeless(LimeError):
    """Nothing was explained. The cause may pass, as when a service is down, so no checkpoint is kept."""


def stop_if_hopeless(job: Job, queries: QueryFile, first_cause: str) -> None:
    """After a first chunk without one explanation, try rows from all over the file until one works."""
    tried = 0
    for probe in _probes(job, queries):
        tried += len(probe)
        rejected = job.process(probe)[REJECTED.name]
        if len(rejected) < len(probe):
            return
    what = f"all {tried:,} rows tried from all over the file fail" if tried else "every row is rejected"
    raise hopeless(what, first_cause)


def _probes(job: Job, queries: QueryFile) -> Iterator[Queries]:
    """Evenly spaced rows of each later chunk, its last among them, leaving out rows that are plainly bad."""
    chunks, each = queries.chunks(chunk_size(job)), math.ceil(_PROBES / chunk_count(job))
    next(chunks)
    for chunk in chunks:
        sound = np.flatnonzero(admit(chunk, job.blueprint.profile)[1] == "")
        if len(sound):
            yield chunk.take(sound[:: -math.ceil(len(sound) / each)][::-1])


def hopeless(what: str, first_cause: str) -> Hopeless:
    return Hopeless(f"nothing can be explained: {what}. The first: {for_logs(first_cause)}")
