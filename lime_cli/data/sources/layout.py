"""Where a table stands in a file: its delimiter, its header below any title, and a last row of totals."""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import median_high

from lime_cli.data.parsing.numbers import readings

DELIMITERS = ";\t|,"  # on a tie the comma loses, since it also stands inside numbers and names
TOTALS = "this looks like a row of totals; remove it"


def names_a_total(cell: object) -> bool:
    return str(cell).strip().strip('":').lower() in ("total", "totals", "grand total", "sum")


def total_fault(first_cells: Sequence[object], lines: Sequence[int]) -> dict[int, str]:
    """The fault of a last row that sums up the others, and would otherwise pass for one of them."""
    if len(lines) > 1 and names_a_total(first_cells[-1]) and first_cells[-1] not in first_cells[:-1]:
        return {lines[-1]: TOTALS}
    return {}


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is not blank."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def header_line(rows: Mapping[int, Sequence[str]]) -> int:
    """The first row that is as wide and as full as the table; titles and remarks are narrower."""
    # The first cell of a header is blank above an index.
    filled = {n: 1 + sum(bool(cell.strip()) for cell in row[1:]) for n, row in rows.items() if extent(row)}
    if not filled:
        return 1
    # One overlong row must not set the standard, so the runner-up does.
    fullest = sorted(count for count in filled.values() if count > 1)[-2:] or [1]
    widths = {line: extent(rows[line]) for line, count in filled.items() if 2 * count > fullest[0]}
    usual = median_high(widths.values())
    found = next(line for line, width in widths.items() if width >= usual)
    # If every row has a cell too many, the header is the slightly shorter row just above.
    short = widths.get(found - 1, 0) >= max(0.6 * usual, 2)
    return found - 1 if short and _only_names(rows[found - 1]) and not _only_names(rows[found]) else found


def _only_names(cells: Sequence[str]) -> bool:
    return not any(cell.strip()[:1].isdigit() for cell in cells)


def split_head(head: list[str], delimiter: str) -> dict[int, list[str]]:
    """The first rows by their line. Faults are left for the full reading to report."""
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    rows, line = {}, 1
    with suppress(csv.Error):
        for row in reader:
            rows[line] = [] if line == 1 and declared_delimiter(head) else row
            line = reader.line_num + 1
    return rows


def declared_delimiter(head: list[str]) -> str | None:
    """The delimiter in a first line like `sep=;`, which Excel honours."""
    declared = re.fullmatch(r'"?sep=([^"\r\n])"?\s*', head[0]) if head else None
    return declared[1] if declared else None


def likeliest_delimiter(head: list[str], header: int | None) -> str:
    """csv.Sniffer gives up at a title, blank rows or one ragged line, and can split 1,5;2,5 at the commas."""
    fits = {delimiter: _fit(split_head(head, delimiter), header) for delimiter in DELIMITERS}
    if max(fits.values()) > (0, 0):
        return max(fits, key=fits.__getitem__)
    # One column. A delimiter that never occurs keeps its decimal commas and its sentences whole.
    return "\x1f"


def _fit(rows: dict[int, list[str]], header: int | None) -> tuple[int, int]:
    """How many rows are as wide as the header that a delimiter gives, and that width."""
    line = header or header_line(rows)
    names = rows.get(line, [])
    below = [row for n, row in rows.items() if n >= line and extent(row)]
    agreeing = sum(extent(row) <= len(names) and len(row) >= extent(names) for row in below)
    after_title = not header and any(extent(row) for n, row in rows.items() if n < line)
    # Below a lone name, 1,5 is a number and not a header; and so is a sentence among others without a comma.
    doubtful = after_title and (readings(",".join(names)) or 2 * agreeing <= len(below))
    return (0, 0) if len(names) < 2 or doubtful else (agreeing, len(names))
