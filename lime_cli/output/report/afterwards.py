"""Adding a report to a run that has already been published."""

from __future__ import annotations

import html
import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from lime_cli.errors import OutputError, UsageError
from lime_cli.output.folder import RECORD, WITHHELD, FinishedRun, sha256
from lime_cli.output.pictures import REPORT, check_libraries, report_bytes
from lime_cli.output.plots.choice import check_explained
from lime_cli.output.publication import OutputFolder, writing
from lime_cli.spec.outputs import Output


def add_report(path: Path, queries: Sequence[str], shows_values: bool, note: Callable[[str], None]) -> Path:
    """Replace the folder's report in one step, while no run can write there. `queries` are added to it."""
    path = FinishedRun(path).dir  # before anything is made in a folder that may not be a run's
    with writing(path), OutputFolder(path, note) as folder:
        output = _output_options(run := FinishedRun(path), queries, shows_values)
        folder.check_room([REPORT], inputs=())
        if queries:
            output = output.model_copy(update={"queries": [*_charted(run, output), *queries]})
        (staged := folder.staging / REPORT).write_bytes(report_bytes(run, output))
        _list_in_record(run, staged)
        return staged.replace(path / REPORT)


def export_report(path: Path, queries: Sequence[str], shows_values: bool, destination: Path) -> Path:
    """Write a report elsewhere, and leave the folder as it is. Named queries are then all that it shows."""
    output = _output_options(run := FinishedRun(path), queries, shows_values)
    if destination.exists():
        raise OutputError(f"{destination} exists already; remove it, or name another file")
    output = output.model_copy(update={"queries": list(queries), "report_values": True} if queries else {})
    page = report_bytes(run, output, is_extract=bool(queries))
    with writing(destination):
        destination.write_bytes(page)
    return destination


def _output_options(run: FinishedRun, queries: Sequence[str], shows_values: bool) -> Output:
    """Those of the run's spec, once it is known that `queries` can be shown."""
    stored = run.record["spec"].get("output", {})
    if "output.queries" in run.record["withheld"]:
        stored = stored | json.loads(run.path(WITHHELD).read_bytes())["output"]
    kept = {key: stored[key] for key in ("contributions", "queries") if key in stored}
    kept |= {"report": True, "reportValues": shows_values and stored.get("reportValues", True)}
    check_libraries(output := Output.model_validate(kept))
    check_explained(run, queries)
    return output


def _charted(run: FinishedRun, output: Output) -> list[str]:
    """The queries that the folder's report has been given so far."""
    page = (run.dir / REPORT).read_bytes() if (run.dir / REPORT).exists() else b""
    found = re.search(rb'<meta name="charted" content="(.*?)">', page)
    charted = json.loads(html.unescape(found[1].decode())) if found else output.queries
    if charted is None or not output.report_values:
        raise UsageError(
            f"the report in {run.dir} is to hold no query's values; add --out FILE for a page apart"
        )
    return list(charted)


def _list_in_record(run: FinishedRun, report: Path) -> None:
    """So that the next run into the folder takes the report away with the tables that it shows."""
    run.record["files"][REPORT] = {"bytes": report.stat().st_size, "sha256": sha256(report)}
    old, new = (run.dir / RECORD).stat(), report.with_name("record")
    new.write_text(json.dumps(run.record, indent=2) + "\n")
    os.utime(new, ns=(old.st_atime_ns, old.st_mtime_ns))  # a file edited since the run is told by this time
    new.replace(run.dir / RECORD)
