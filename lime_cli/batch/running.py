"""Explaining every query of a job, on whatever cores there are."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lime_cli.batch.checkpoints import Checkpoints
from lime_cli.batch.cluster import Cluster
from lime_cli.batch.cores import Cores
from lime_cli.batch.hopeless import hopeless, stop_if_hopeless
from lime_cli.batch.schedule import Schedule
from lime_cli.batch.sizes import chunk_count, chunk_size
from lime_cli.batch.tally import Tally
from lime_cli.batch.work import Work
from lime_cli.data.queries import QueryFile
from lime_cli.errors import DataError, ModelError
from lime_cli.job import Job
from lime_cli.output.folder import Record
from lime_cli.output.record import split_spec
from lime_cli.spec.base import InMemory


class Listener:
    """Is told how a run is going. This one stays silent."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def advance(self, done: int, resumed: int, total: int) -> None:
        """So many rows are done, of which some were taken from checkpoints."""


@dataclass(frozen=True)
class Effort:
    processes: int = 1
    resumed: int = 0  # rows


def explain_all(
    work: Work,
    queries: QueryFile,
    tally: Tally,
    checkpoints: Checkpoints | None,
    pool: Cores | Cluster,
    listener: Listener,
) -> Effort:
    job, schedule = work.job, Schedule(pool, checkpoints)
    listener.advance(0, 0, queries.count)
    for chunk, outcome in enumerate(schedule.outcomes(queries.chunks(chunk_size(job)))):
        tally.add(outcome)
        listener.advance(tally.read, min(schedule.resumed, tally.read), queries.count)
        if tally.rejected == queries.count:
            raise hopeless("every row is rejected", tally.first_rejected[0][1])
        # Someone who allows every row to be rejected wants even a few good ones found.
        if chunk == 0 and tally.rejected == tally.read and job.plan.spec.gates.max_rejected_share < 1:
            stop_if_hopeless(job, queries, tally.first_rejected[0][1])
    return Effort(pool.processes, schedule.resumed)


def open_checkpoints(job: Job, provenance: Record, root: Path) -> Checkpoints | None:
    """None where there is nothing to resume, or no way to tell that the model is still the same."""
    if chunk_count(job) < 2 or isinstance(job.plan.spec.model.path, InMemory):
        return None
    spec, private = split_spec(job.plan)
    spec = {key: value for key, value in spec.items() if key not in ("nThreads", "output")}
    made = job.query_tables, job.plan.spec.output.formats, chunk_size(job)
    facts = provenance | {"spec": spec, "withheld": private.get("data")}
    return Checkpoints(root, [facts, made, _behaviour(job)])


def _behaviour(job: Job) -> list[float]:
    """Some of the model's predictions. They change with a file or a package that it loads for itself."""
    if trial := job.blueprint.trial:
        for rows in filter(None, (job.analyses.typical_rows(trial), trial.rows)):
            with suppress(ModelError, DataError):
                return list(job.setting.predict(rows).ravel().tolist())
    return []
