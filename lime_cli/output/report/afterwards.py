"""Adding a report to a run that has already been published."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from lime_cli.errors import OutputError
from lime_cli.output.folder import RECORD, WITHHELD, FinishedRun, sha256
from lime_cli.output.pictures import REPORT, check_libraries, write_pictures
from lime_cli.output.plots.choice import check_explained
from lime_cli.output.publication import OutputFolder, writing
from lime_cli.spec.outputs import Output


def add_report(path: Path, queries: Sequence[str], note: Callable[[str], None]) -> Path:
    """Replace the folder's report in one step, while no run can write there."""
    path = FinishedRun(path).dir  # before anything is made in a folder that may not be a run's
    with writing(path), OutputFolder(path, note) as folder:
        run = FinishedRun(path)
        check_explained(run, queries)
        folder.check_room([REPORT], inputs=())
        (staged,) = write_pictures(run, folder.staging, _wishes(run, queries), note)
        _list_in_record(run, staged)
        return staged.replace(path / REPORT)


def export_report(path: Path, queries: Sequence[str], destination: Path) -> Path:
    """Write a report elsewhere, and leave the folder as it is. Named queries are then all that it shows."""
    run = FinishedRun(path)
    check_explained(run, queries)
    check_libraries(wishes := _wishes(run, queries))
    if destination.exists():
        raise OutputError(f"{destination} exists already; remove it, or name another file")
    from lime_cli.output.plots.gallery import Gallery
    from lime_cli.output.report.page import Page

    page = Page(Gallery(run, wishes), is_extract=bool(queries)).html()
    with writing(destination):
        destination.write_bytes(page.encode())
    return destination


def _wishes(run: FinishedRun, queries: Sequence[str]) -> Output:
    """Those of the run's spec, unless other queries are asked for."""
    if not queries and "output.queries" in run.record["withheld"]:
        queries = json.loads(run.path(WITHHELD).read_bytes())["output"]["queries"]
    form = run.record["spec"].get("output", {}).get("contributions", Output().contributions)
    return Output(report=True, contributions=form, queries=list(queries))


def _list_in_record(run: FinishedRun, report: Path) -> None:
    """So that the next run into the folder takes the report away with the tables that it shows."""
    run.record["files"][REPORT] = {"bytes": report.stat().st_size, "sha256": sha256(report)}
    old, new = (run.dir / RECORD).stat(), report.with_name("record")
    new.write_text(json.dumps(run.record, indent=2) + "\n")
    os.utime(new, ns=(old.st_atime_ns, old.st_mtime_ns))  # a file edited since the run is told by this time
    new.replace(run.dir / RECORD)
