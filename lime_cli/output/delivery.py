"""Everything that a run writes: tables, pictures, verdicts and the record."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from lime_cli.analyses.verdicts import Verdict
from lime_cli.output import cells, junit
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
    if "parquet" in output.formats:
        cells.parquet()
    check_libraries(output)


class Delivery:
    def __init__(self, plan: RunPlan, folder: OutputFolder | None, note: Callable[[str], None]) -> None:
        spec, self._note = plan.spec, note
        self._output, self._folder = spec.output, folder
        self._private = split_spec(plan)[1]
        paths = [source.path for source in (spec.data, spec.reference_data, spec.model) if source]
        self._inputs = [path for path in (*paths, spec.model.code) if isinstance(path, Path)]
        self.files = TableFiles(folder.staging) if folder else None
        # Inside the folder, the JUnit file is part of the run like any other.
        path, self._junit_name = self._output.junit, None
        if path and folder and path.resolve().is_relative_to(folder.path.resolve()):
            self._junit_name = path.resolve().relative_to(folder.path.resolve()).as_posix()
        elif path:
            with writing(path):
                junit.claim(path)

    def check_room(self, tables: Iterable[str]) -> None:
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
        if self._folder and self.files:
            self._stage(self._folder, self.files, record, xml)
            if not self.holds_back(verdicts):
                self._folder.check_room(record["files"], self._inputs)
                self._folder.publish(record)
        if self._output.junit and not self._junit_name:
            with writing(self._output.junit):
                self._output.junit.write_bytes(xml)
        return record

    def _stage(self, folder: OutputFolder, files: TableFiles, record: Record, xml: bytes) -> None:
        hashes = files.finish()
        if self._private:
            (folder.staging / WITHHELD).write_text(json.dumps(self._private, indent=2) + "\n")
        if self._junit_name:
            (folder.staging / self._junit_name).parent.mkdir(parents=True, exist_ok=True)
            (folder.staging / self._junit_name).write_bytes(xml)
        record["tables"] = dict(sorted(files.tables.items()))
        record["files"] = _entries(folder, hashes)
        if write_pictures(FinishedRun(folder.staging, record), folder.staging, self._output, self._note):
            record["files"] = _entries(folder, hashes)


def _entries(folder: OutputFolder, known_hashes: Mapping[str, str]) -> Record:
    paths = {path.relative_to(folder.staging).as_posix(): path for path in folder.staging.rglob("*")}
    return {
        name: {"bytes": path.stat().st_size, "sha256": known_hashes.get(name) or sha256(path)}
        for name, path in sorted(paths.items())
        if path.is_file()
    }
