"""Everything that a run writes: tables, pictures, verdicts and the record."""

from __future__ import annotations

import json
import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from lime_cli.analyses.verdicts import Verdict
from lime_cli.errors import LimeError
from lime_cli.models.foreign import for_logs
from lime_cli.output import cells, junit
from lime_cli.output.database import Database, run_id
from lime_cli.output.files import TableFiles
from lime_cli.output.folder import WITHHELD, FinishedRun, Record, sha256
from lime_cli.output.pictures import REPORT, check_libraries, write_pictures
from lime_cli.output.publication import OutputFolder, writing
from lime_cli.output.record import split_spec
from lime_cli.spec.plan import RunPlan


def check_output(plan: RunPlan) -> None:
    """Refuse before the work what would otherwise fail after it."""
    output = plan.spec.output
    if (output.plots or output.report) and output.dir is None:
        raise plan.refuse("output", "plots and the report need a folder; add --out DIR or output.dir")
    for source in filter(None, (plan.spec.data, plan.spec.reference_data)):
        if output.dir and isinstance(source.path, Path) and output.dir.is_relative_to(source.path.resolve()):
            raise plan.refuse("output", f"the results would become part of {source.path}; use another folder")
    if "parquet" in output.formats:
        cells.parquet()
    check_libraries(output)
    if output.connection:
        Database(output.connection, output.table_prefix).check()


class Delivery:
    def __init__(self, plan: RunPlan, folder: OutputFolder | None, note: Callable[[str], None]) -> None:
        spec, self._note = plan.spec, note
        self._spec, self._output, self._folder = spec, spec.output, folder
        connection = spec.output.connection
        self._database = connection and Database(connection, spec.output.table_prefix)
        self._private = split_spec(plan)[1]
        paths = [source.path for source in (spec.data, spec.reference_data, spec.model) if source]
        self._inputs = [path for path in (*paths, spec.model.code) if isinstance(path, Path)]
        self._staging = folder.staging if folder else self._database and self._scratch_folder()
        self.files = TableFiles(self._staging) if self._staging else None
        # Inside the folder, the JUnit file is part of the run like any other.
        path, self._junit_name = self._output.junit, None
        if path and folder and path.resolve().is_relative_to(folder.path.resolve()):
            self._junit_name = path.resolve().relative_to(folder.path.resolve()).as_posix()
        elif path:
            with writing(path):
                junit.claim(path)

    @contextmanager
    def reporting_faults(self) -> Iterator[None]:
        """CI shows the JUnit file, so it gets the cause of a run that stops."""
        try:
            yield
        except LimeError as error:
            if self._output.junit and not self._junit_name:
                with suppress(OSError):
                    junit.claim(self._output.junit, for_logs(str(error)))
            raise

    def _scratch_folder(self) -> Path:
        """The tables wait here, so that the database's transaction does not last as long as the run."""
        path = tempfile.mkdtemp(prefix="lime-cli-")
        weakref.finalize(self, shutil.rmtree, path, ignore_errors=True)
        return Path(path)

    def check_room(self, tables: Collection[str]) -> None:
        if self._database:
            self._database.check(tables)
        if self._folder:
            names = [
                f"{table}.{suffix}" for table in dict.fromkeys(tables) for suffix in self._output.formats
            ]
            others = [
                self._junit_name,
                WITHHELD if self._private else None,
                REPORT if self._output.report else None,
            ]
            self._folder.check_room([*names, *filter(None, others)], self._inputs)

    def holds_back(self, verdicts: Sequence[Verdict]) -> bool:
        """Whether the folder keeps its earlier run, because this one was made from a broken export."""
        is_broken = any(verdict.is_broken_export for verdict in verdicts)
        return is_broken and self._folder is not None and self._folder.holds_a_run

    def deliver(self, record: Record, verdicts: Sequence[Verdict]) -> Record:
        """Write what is left, and return the record with its lists of tables and files."""
        xml = junit.junit_xml(verdicts, record["timings"]["totalSeconds"]) if self._output.junit else b""
        record = record | {"tables": {}, "files": {}}
        if self._staging and self.files:
            self._stage(self._staging, self.files, record, xml)
            self._publish(FinishedRun(self._staging, record), verdicts)
        if self._output.junit and not self._junit_name:
            with writing(self._output.junit):
                self._output.junit.write_bytes(xml)
        return record if self._folder else record | {"tables": {}, "files": {}}

    def _publish(self, run: FinishedRun, verdicts: Sequence[Verdict]) -> None:
        """The database goes first: if it fails, the folder still has the checkpoints to resume from."""
        folder = None if self.holds_back(verdicts) else self._folder
        if folder:
            folder.check_room(run.record["files"], self._inputs)
        if self._database and any(verdict.is_broken_export for verdict in verdicts):
            self._note("The data looks like a broken export, so nothing was written to the database.")
        elif self._database:
            run.record["runId"] = run_id(self._spec, run)
            self._database.write(run)
        if folder:
            folder.publish(run.record)

    def _stage(self, staging: Path, files: TableFiles, record: Record, xml: bytes) -> None:
        hashes = files.finish()
        if self._private:
            (staging / WITHHELD).write_text(json.dumps(self._private, indent=2) + "\n")
        if self._junit_name:
            (staging / self._junit_name).parent.mkdir(parents=True, exist_ok=True)
            (staging / self._junit_name).write_bytes(xml)
        record["tables"] = dict(sorted(files.tables.items()))
        record["files"] = _entries(staging, hashes)
        if write_pictures(FinishedRun(staging, record), staging, self._output, self._note):
            record["files"] = _entries(staging, hashes)


def _entries(staging: Path, known_hashes: Mapping[str, str]) -> Record:
    paths = {path.relative_to(staging).as_posix(): path for path in staging.rglob("*")}
    return {
        name: {"bytes": path.stat().st_size, "sha256": known_hashes.get(name) or sha256(path)}
        for name, path in sorted(paths.items())
        if path.is_file()
    }
