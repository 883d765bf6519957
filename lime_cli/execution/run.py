"""One run from start to end: open the spec, schedule its tasks, judge them, and deliver the tables."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from os import PathLike, fspath

from lime_cli.analyses.background import typical_rows
from lime_cli.analyses.base import Survey
from lime_cli.analyses.portfolio.tally import Tally
from lime_cli.analyses.verdicts import verdicts_entry
from lime_cli.data.queries import QueryFile
from lime_cli.errors import DataError, ModelError, NothingExplained, import_extra
from lime_cli.execution.checkpoints import Checkpoints
from lime_cli.execution.cluster import Cluster
from lime_cli.execution.cores import Cores
from lime_cli.execution.rejections import stop_if_nothing_works
from lime_cli.execution.scheduler import Scheduler
from lime_cli.execution.tasks import Outcome, Worker, survey_tasks, surveys_of, task_count, tasks_of
from lime_cli.explainer.explainer import Explainer, Tables
from lime_cli.explainer.result import Conclusion, Result
from lime_cli.models.settings import one_thread
from lime_cli.output.delivery import Delivery, check_output
from lime_cli.output.files import Encoded, TableFiles
from lime_cli.output.folder import FinishedRun, Record
from lime_cli.output.publication import OutputFolder, writing
from lime_cli.output.record import data_hashes, image_hashes, provenance, split_spec
from lime_cli.spec.base import InMemory
from lime_cli.spec.plan import RunPlan, make_plan
from lime_cli.spec.reader import SpecLike
from lime_cli.tables import REJECTED, TABLES, concatenated


class Listener:
    """Is told how a run is going. This one stays silent."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def advance(self, done: int, resumed: int, total: int) -> None:
        """So many rows are done, of which some were taken from checkpoints."""


def run(
    spec: SpecLike,
    overrides: Sequence[str] = (),
    out: str | PathLike[str] | None = None,
    scheduler: str | None = None,
) -> Result:
    """Run a spec, given as a path or a mapping, and return its tables.

    The other arguments are the command's `--set`, `--out` and `--scheduler`. Nothing is printed, and files
    are written only if there is an output folder. A failed gate shows in `passed`; a fault raises LimeError.
    """
    return execute(make_plan(spec, overrides, fspath(out) if out else None), Listener(), scheduler)


def execute(
    plan: RunPlan, listener: Listener, scheduler: str | None = None, most_kept: int | None = None
) -> Result:
    """With more than `most_kept` queries, their tables go only to the files, so that memory stays flat."""
    check_output(plan)
    if scheduler:
        import_extra("distributed", "cluster", "--scheduler")
    with _Run(plan, listener) as running:
        return running.complete(scheduler, most_kept)


class _Run(ExitStack):
    """Holds the output folder and its files, and lets go of them however it ends."""

    def __init__(self, plan: RunPlan, listener: Listener) -> None:
        super().__init__()
        self._plan, self._listener = plan, listener
        self._notes: list[str] = []
        self._started, self._clock = datetime.now(UTC), time.perf_counter()
        self._folder: OutputFolder | None = None
        self._resumed_rows, self._has_resumed = 0, False

    def _note(self, text: str) -> None:
        self._notes.append(text)
        self._listener.note(text)

    def complete(self, scheduler: str | None, most_kept: int | None) -> Result:
        if path := self._plan.spec.output.dir:
            self.enter_context(writing(path))
            self._folder = self.enter_context(OutputFolder(path, self._note))
        delivery = Delivery(self._plan, self._folder, self._note)
        self.enter_context(delivery.reporting_faults())
        hashes = data_hashes(self._plan)
        explainer, queries = Explainer.for_run(self._plan)
        for note in explainer.notes:
            self._note(note)
        record = provenance(explainer, hashes | image_hashes(explainer, queries))
        opening = self._seconds()

        keeps_queries = most_kept is None or explainer.query_count <= most_kept
        worker = Worker(explainer, self._plan.spec.output.formats, keeps_queries)
        with one_thread():
            tally = explainer.portfolio.tally(explainer.query_count)
        tables = _Collection(worker, delivery.files and self.enter_context(delivery.files))
        by_query = (*explainer.query_tables, *tally.chunk_tables)
        tables.add({name: TABLES[name].frame() for name in by_query}, keeps_queries)
        tables.add(settings := explainer.settings())
        of_model = [name for analysis in explainer.model_analyses for name in analysis.tables]
        delivery.check_room([*settings, *of_model, *by_query, *tally.summary_tables])
        with Cluster(worker, scheduler) if scheduler else Cores(worker, self._note) as pool:
            schedule = Scheduler(pool, self._checkpoints(explainer, record))
            surveys = surveys_of(explainer, schedule.run(survey_tasks(explainer)))
            self._work(schedule, queries, surveys, tally, tables)

        summaries, verdicts = tally.finish()
        verdicts += explainer.model_verdicts(surveys)
        tables.add(summaries)
        record |= {
            "rows": tally.rows | {"resumed": self._resumed_rows},
            "processes": pool.processes,
            "timings": {
                "started": self._started.isoformat(timespec="seconds"),
                "openingSeconds": opening,
                "totalSeconds": self._seconds(),
            },
            "gates": verdicts_entry(verdicts),
            "notes": self._notes,
        }
        kept, held_back = tables.finish(), delivery.holds_back(verdicts)
        record = delivery.deliver(record, verdicts)
        if self._folder and self._has_resumed:  # checkpoints hold no frames
            finished = FinishedRun(self._folder.staging if held_back else self._folder.path, record)
            kept = {name: finished.table(name) for name in (*kept, *of_model) if finished.has(name)}
        if by_query and not keeps_queries:
            kept[REJECTED.name] = REJECTED.of(tally.first_rejected)
        return Result(kept, partial(Conclusion, {}, record, verdicts), held_back)

    def _work(
        self,
        scheduler: Scheduler,
        queries: QueryFile | None,
        surveys: list[Survey],
        tally: Tally,
        tables: _Collection,
    ) -> None:
        explainer = tables.worker.explainer
        self._listener.advance(0, 0, explainer.query_count)
        for outcome, is_resumed in scheduler.run(tasks_of(explainer, queries, surveys)):
            if is_resumed and not self._has_resumed:
                self._listener.note("Resuming from the checkpoints of an interrupted run.")
            self._has_resumed |= is_resumed
            tables.add_outcome(outcome)
            if not (outcome.digest and queries):
                continue
            self._resumed_rows += outcome.digest.read * is_resumed
            tables.add(tally.add(outcome.digest), tables.worker.keeps_queries)
            self._listener.advance(tally.read, self._resumed_rows, queries.count)
            try:
                stop_if_nothing_works(explainer, queries, tally)
            except NothingExplained:  # the cause may pass, so the rejections are not kept for resuming
                if self._folder:
                    self._folder.forget_checkpoints()
                raise

    def _checkpoints(self, explainer: Explainer, record: Record) -> Checkpoints | None:
        """None where there is nothing to resume, or no way to tell that the model is still the same."""
        if not self._folder or task_count(explainer) < 2 or isinstance(self._plan.spec.model.path, InMemory):
            return None
        spec, private = split_spec(self._plan)
        spec = {key: value for key, value in spec.items() if key not in ("nThreads", "output")}
        made = (
            explainer.query_tables,
            self._plan.spec.output.formats,
            explainer.chunk_size(explainer.query_count),
        )
        withheld = {key: value for key, value in private.items() if key != "output"}
        facts = record | {"spec": spec, "withheld": withheld}
        return Checkpoints(self._folder.checkpoints, [facts, made, _behaviour(explainer)])

    def _seconds(self) -> float:
        return round(time.perf_counter() - self._clock, 3)


def _behaviour(explainer: Explainer) -> list[float]:
    """Some of the model's predictions. They change with a file or a package that it loads for itself."""
    context = explainer.context
    for rows in [typical_rows(context, explainer.example), explainer.example] if explainer.example else ():
        with suppress(ModelError, DataError), one_thread():
            return list(context.predict(rows).ravel().tolist())
    return []


class _Collection:
    """A run's tables as they come: into the files, and as frames where the caller keeps them."""

    def __init__(self, worker: Worker, files: TableFiles | None) -> None:
        self.worker, self._files = worker, files
        # By section. The model's tables list one target after another, so later sections wait for the end.
        self._frames: dict[int, list[Tables]] = defaultdict(list)
        self._waiting: dict[int, list[dict[str, Encoded]]] = defaultdict(list)

    def add(self, tables: Tables, is_kept: bool = True) -> None:
        self.add_outcome(Outcome(None, [self.worker.encode(tables)], [tables] if is_kept else []))

    def add_outcome(self, outcome: Outcome) -> None:
        for section, frames in enumerate(outcome.frames):
            self._frames[section].append(frames)
        for section, encoded in enumerate(outcome.encoded):
            self._waiting[section].append(encoded)
        self._write(0)

    def _write(self, section: int) -> None:
        for encoded in self._waiting.pop(section, []):
            if self._files:
                self._files.append(encoded)

    def finish(self) -> Tables:
        for section in sorted(self._waiting):
            self._write(section)
        parts = [tables for section in sorted(self._frames) for tables in self._frames[section]]
        names = {name for tables in parts for name in tables}
        return {
            name: concatenated(name, [tables[name] for tables in parts if name in tables]) for name in names
        }
