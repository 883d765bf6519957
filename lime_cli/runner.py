"""Plan -> job -> chunks -> gates -> outputs. This is also the Python API."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from lime_cli.batch.cluster import Cluster
from lime_cli.batch.cores import Cores
from lime_cli.batch.hopeless import Hopeless
from lime_cli.batch.running import Effort, Listener, explain_all, open_checkpoints
from lime_cli.batch.tally import Tally
from lime_cli.batch.work import Work
from lime_cli.errors import import_extra
from lime_cli.gates import Verdict, headline
from lime_cli.job import open_job
from lime_cli.job.opening import Opened
from lime_cli.output.delivery import Delivery, check_output
from lime_cli.output.folder import FinishedRun, Record
from lime_cli.output.publication import OutputFolder, writing
from lime_cli.output.record import data_hashes, image_hashes, provenance, verdicts_entry
from lime_cli.plan import RunPlan, make_plan
from lime_cli.spec.reader import SpecLike


@dataclass(frozen=True, eq=False, repr=False)
class Result(Mapping[str, pd.DataFrame]):
    """A run's tables by name. They are attributes too, as in `result.parameter_estimates`."""

    tables: Mapping[str, pd.DataFrame]
    record: Record  # what run.json holds
    verdicts: Sequence[Verdict]
    held_back: bool = False  # the export was broken, so the output folder keeps its earlier run

    @property
    def notes(self) -> list[str]:
        return list(self.record["notes"])

    @property
    def passed(self) -> bool:
        """Whether no gate failed."""
        return all(verdict.passed for verdict in self.verdicts)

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

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return f"<Result: {', '.join(self)}; {headline(self.record).lower()}>"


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
    return execute(make_plan(spec, overrides, Path(out) if out else None), Listener(), scheduler)


def execute(
    plan: RunPlan, listener: Listener, scheduler: str | None = None, most_kept: int | None = None
) -> Result:
    """With more than `most_kept` queries, their tables go only to the files, so that memory stays flat."""
    check_output(plan)
    if scheduler:
        import_extra("distributed", "cluster", "--scheduler")
    with _Run(plan, listener) as running:
        return running.complete(scheduler, most_kept)


class _Run(ExitStack, Listener):
    """Holds the output folder, the thread limits and the workers, and lets go of them however it ends."""

    def __init__(self, plan: RunPlan, listener: Listener) -> None:
        super().__init__()
        self._plan, self._listener = plan, listener
        self._notes: list[str] = []
        self._started, self._clock = datetime.now(UTC), time.perf_counter()

    def note(self, text: str) -> None:
        self._notes.append(text)
        self._listener.note(text)

    def advance(self, done: int, resumed: int, total: int) -> None:
        self._listener.advance(done, resumed, total)

    def complete(self, scheduler: str | None, most_kept: int | None) -> Result:
        folder = self._open_folder()
        delivery = Delivery(self._plan, folder, self.note)
        hashes = data_hashes(self._plan)
        opened = self._open_job()
        job, setup = opened.job, self._seconds()
        keeps_frames = most_kept is None or job.blueprint.query_count <= most_kept
        work = Work(job, self._plan.spec.output.formats, keeps_frames)
        pool = Cluster(work, scheduler) if scheduler else Cores(work, self.note)
        tally = Tally(work, delivery.files and self.enter_context(delivery.files))
        with pool:
            work.prepare()
            record = provenance(job, hashes | image_hashes(opened))
            tally.add_tables(job.run_tables())
            delivery.check_room([*tally.tables(), *tally.query_tables, *tally.summary_tables])
            effort = self._explain(opened, work, pool, tally, record, folder)
        verdicts = tally.finish()
        record |= self._outcome(tally, effort, verdicts, setup)
        tables, held_back = tally.tables(), delivery.holds_back(verdicts)
        record = delivery.deliver(record, verdicts)
        if folder and effort.resumed and keeps_frames:
            finished = FinishedRun(folder.staging if held_back else folder.path, record)
            tables = {name: finished.table(name) for name in tables}
        return Result(tables, record, verdicts, held_back)

    def _open_folder(self) -> OutputFolder | None:
        output = self._plan.spec.output
        if (path := output.dir) is None:
            if output.plots or output.report:
                self.note("Plots and the report need a folder. Set output.dir, or add --out DIR.")
            return None
        self.enter_context(writing(path))
        return self.enter_context(OutputFolder(path, self.note))

    def _open_job(self) -> Opened:
        """One thread for each library, because the digits of a sum depend on how threads share it."""
        self.enter_context(threadpool_limits(1))
        opened = open_job(self._plan)
        self.enter_context(threadpool_limits(1))  # the model has brought libraries of its own
        reason = opened.job.scoring[1]
        for note in (*opened.notes, *[reason] * ("pip install" in reason)):  # only what the user can act on
            self.note(note)
        return opened

    def _explain(
        self,
        opened: Opened,
        work: Work,
        pool: Cores | Cluster,
        tally: Tally,
        record: Record,
        folder: OutputFolder | None,
    ) -> Effort:
        if opened.queries is None:
            return Effort()
        checkpoints = open_checkpoints(opened.job, record, folder.checkpoints) if folder else None
        try:
            return explain_all(work, opened.queries, tally, checkpoints, pool, self)
        except Hopeless:
            if folder:
                folder.forget_checkpoints()
            raise

    def _outcome(self, tally: Tally, effort: Effort, verdicts: Sequence[Verdict], setup: float) -> Record:
        return {
            "rows": {
                "read": tally.read,
                "explained": tally.read - tally.rejected,
                "rejected": tally.rejected,
                "resumed": effort.resumed,
            },
            "processes": effort.processes,
            "timings": {
                "started": self._started.isoformat(timespec="seconds"),
                "openingSeconds": setup,
                "totalSeconds": self._seconds(),
            },
            "gates": verdicts_entry(verdicts),
            "notes": self._notes,
        }

    def _seconds(self) -> float:
        return round(time.perf_counter() - self._clock, 3)
