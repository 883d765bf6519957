"""Stopping early a run in which no row can be explained."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from lime_cli.analyses.portfolio.tally import Tally
from lime_cli.data.queries import Queries, QueryFile
from lime_cli.errors import NothingExplained
from lime_cli.explainer.admission import admit
from lime_cli.explainer.explainer import Explainer
from lime_cli.models.foreign import for_logs
from lime_cli.tables import REJECTED

_PROBES = 200


def stop_if_nothing_works(explainer: Explainer, queries: QueryFile, tally: Tally) -> None:
    """After a first chunk without one explanation, try rows from all over the file until one works."""
    if tally.rejected < tally.read:
        return
    size, tried = explainer.chunk_size(queries.count), 0
    if tally.read < queries.count:
        # Someone who allows every row to be rejected wants even a few good ones found.
        if tally.read > size or explainer.plan.spec.gates.max_rejected_share == 1:
            return
        for probe in _probes(explainer, queries, size):
            tried += len(probe)
            if len(explainer.process(probe)[REJECTED.name]) < len(probe):
                return
    what = f"all {tried:,} rows tried from all over the file fail" if tried else "every row is rejected"
    raise NothingExplained(what, for_logs(tally.first_rejected[0][1]))


def _probes(explainer: Explainer, queries: QueryFile, size: int) -> Iterator[Queries]:
    """Evenly spaced rows of each later chunk, its last among them, leaving out rows that are plainly bad."""
    chunks = queries.chunks(size)
    each = math.ceil(_PROBES / math.ceil(queries.count / size))
    next(chunks)
    for chunk in chunks:
        sound = np.flatnonzero(admit(chunk, explainer.profile)[1] == "")
        if len(sound):
            yield chunk.take(sound[:: -math.ceil(len(sound) / each)][::-1])
