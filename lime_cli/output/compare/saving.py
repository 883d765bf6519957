"""Writing a comparison in the format that the file's name says."""

from __future__ import annotations

import io
import json
from collections.abc import Callable
from pathlib import Path

from lime_cli.errors import OutputError, UsageError, listing
from lime_cli.output import cells
from lime_cli.output.compare.comparison import FORMAT, Comparison
from lime_cli.output.pictures import require_report_extra
from lime_cli.output.publication import writing
from lime_cli.output.scripts import records

_ENDS = 10_000  # an earlier comparison shows itself within so many bytes of its start or its end


def _csv(comparison: Comparison) -> bytes:
    return cells.csv_header(cells.columns_of(comparison.queries)) + cells.csv_rows(comparison.queries)


def _parquet(comparison: Comparison) -> bytes:
    parquet, file = cells.parquet(), io.BytesIO()
    import pyarrow as pa

    schema = cells.arrow_schema(cells.columns_of(comparison.queries))
    batch = pa.ipc.read_record_batch(cells.arrow_rows(comparison.queries), schema)
    parquet.write_table(pa.Table.from_batches([batch]), file)
    return file.getvalue()


def _json(comparison: Comparison) -> bytes:
    return json.dumps(comparison.document() | {"queries": records(comparison.queries)}).encode() + b"\n"


def _html(comparison: Comparison) -> bytes:
    require_report_extra("A comparison's page")
    from lime_cli.output.report.comparison import comparison_page

    return comparison_page(comparison).encode()


# How to write each format, and what every comparison in it holds.
_FORMATS: dict[str, tuple[Callable[[Comparison], bytes], str]] = {
    ".csv": (_csv, "QueryID,Target,PredictionA,"),
    ".parquet": (_parquet, "PredictionChange"),
    ".json": (_json, f'{{"format": "{FORMAT}"'),
    ".html": (_html, "<title>Comparison of two runs</title>"),
}


def check_destination(path: Path) -> None:
    """Only an empty file or an earlier comparison may be replaced."""
    if (suffix := path.suffix.lower()) not in _FORMATS:
        raise UsageError(f"--out cannot tell a format from {path.name}; end it in one of {listing(_FORMATS)}")
    with writing(path):
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                start = file.read(_ENDS)
                file.seek(max(path.stat().st_size - _ENDS, 0))
                if _FORMATS[suffix][1].encode() not in start + file.read():
                    raise OutputError(f"{path} holds something else; move it, or name another file")


def save(comparison: Comparison, path: Path) -> None:
    content = _FORMATS[path.suffix.lower()][0](comparison)
    with writing(path):
        path.write_bytes(content)
