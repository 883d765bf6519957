"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.sources.files import File
from lime_cli.data.sources.layout import total_fault
from lime_cli.data.sources.table import HEAD_ROWS, Block, Cells, FileTable
from lime_cli.errors import DataError, did_you_mean, import_extra, listing
from lime_cli.spec.base import matches
from lime_cli.spec.sources import Source


class Workbook(FileTable):
    format = "workbooks"
    has_types = False  # a number typed into a text cell is still a number
    usual_decimal = None

    def __init__(self, source: Source, file: File) -> None:
        super().__init__(source, file)
        with self.library_errors("check that it is a whole workbook without a password"):
            rows = _sheet_rows(file.path, source.sheet)
        head = rows[: (source.header or 0) + HEAD_ROWS]
        header = self.take_header({n: [str(_cell(c)) for c in row] for n, row in enumerate(head, 1)})
        filled = [n for n in range(header, len(rows)) if any(str(cell).strip() for cell in rows[n])]
        self.lines = [n + 1 for n in filled]
        self.rows = [rows[n] for n in filled]

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        places = {name: self.names.index(name) for name in names}
        columns = {name: [_cell(row[place]) for row in self.rows] for name, place in places.items()}
        cells = {
            name: Cells.of_series(pd.Series(column, dtype=object), name) for name, column in columns.items()
        }
        faults = total_fault([row[0] for row in self.rows], self.lines)
        yield Block(np.array(self.lines, dtype=np.int64), cells, faults)


def _sheet_rows(path: Path, sheet: str | None) -> list[list[object]]:
    book = import_extra("python_calamine", "formats", "Reading Excel").CalamineWorkbook.from_path(str(path))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about merged cells
        return list(_sheet(book, path.name, sheet).to_python(skip_empty_area=False, preserve_errors=True))


def _sheet(book: Any, title: str, wanted: str | None) -> Any:
    names = book.sheet_names
    if wanted:
        if found := matches(wanted, names):
            return book.get_sheet_by_name(found[0])
        hint = did_you_mean(wanted, names) or f"; it has {listing(names)}"
        raise DataError(f"{title} has no sheet {wanted}{hint}")
    sheets = [book.get_sheet_by_name(name) for name in names]
    # Beside a table, a sheet of one column holds remarks.
    used = [s for s in sheets if s.width > 1] or [s for s in sheets if s.height] or sheets[:1]
    if len(used) > 1:
        raise DataError(f"{title} has data in {listing(sheet.name for sheet in used)}; set `sheet` to one")
    return used[0]


def _cell(value: Any) -> object:
    if type(value).__name__ == "CellError":  # as a CSV export spells it: #DIV/0!
        return value.value
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
