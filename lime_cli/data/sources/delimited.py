"""CSV and its relatives, plain or compressed."""

from __future__ import annotations

import csv
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from lime_cli.data.parsing.numbers import marks_shown
from lime_cli.data.sources.files import File
from lime_cli.data.sources.layout import (
    declared_delimiter,
    extent,
    likeliest_delimiter,
    names_a_total,
    split_head,
    total_fault,
)
from lime_cli.data.sources.regular import RegularLines
from lime_cli.data.sources.table import HEAD_ROWS, Block, Cells
from lime_cli.data.sources.text import TextTable
from lime_cli.errors import DataError
from lime_cli.spec.sources import Source

LONGEST_CELL = 2**24
FEW_LINES = 200  # below this, starting pandas' parser costs more than it saves


class Delimited(TextTable):
    format = "delimited text"
    has_types = False

    def __init__(self, source: Source, file: File) -> None:
        super().__init__(source, file)
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
        with closing(self.text_lines()) as lines:
            head = list(islice(lines, (source.header or 0) + HEAD_ROWS))
        self.check_text("".join(head), 1)
        self.delimiter = (
            source.delimiter or declared_delimiter(head) or likeliest_delimiter(head, source.header)
        )
        rows = split_head(head, self.delimiter)
        line = self.take_header(rows)
        self.body = min((later for later in rows if later > line), default=len(head) + 1)
        self.padded = self.delimiter + " " in head[line - 1] or self.delimiter == " "
        self.usual_decimal = None if self.delimiter in ";\t" else "."

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        places = {name: self.names.index(name) for name in names}
        with closing(self.text_lines()) as lines:
            rest, first = islice(lines, self.body - 1, None), self.body
            while batch := list(islice(rest, self.block_rows)):
                text = "".join(batch)
                self.check_text(text, first)
                if regular := self._regular(text, batch):
                    columns = self._read_regular(regular, batch, places, numeric)
                    yield Block(np.arange(first, first + len(batch)), columns)
                    first += len(batch)
                else:
                    rows, starts, first = self._split(batch, rest, first)
                    yield self._block(rows, starts, places)

    def _regular(self, text: str, batch: list[str]) -> RegularLines | None:
        if len(batch) < FEW_LINES or self.padded or names_a_total(batch[-1].split(self.delimiter)[0]):
            return None
        return RegularLines.of(text, len(batch), len(self.names), self.delimiter)

    def _read_regular(
        self, regular: RegularLines, batch: list[str], places: dict[str, int], numeric: Collection[str]
    ) -> dict[str, Cells]:
        """Let the parser convert the columns that start with numbers, if they show their decimal mark."""
        sample = list(csv.reader(batch[:HEAD_ROWS], delimiter=self.delimiter))
        marks = {name: marks_shown([row[places[name]] for row in sample]) for name in numeric}
        numbers = {name: shown for name, shown in marks.items() if shown is not None}
        proven = {self.source.decimal} if self.source.decimal else set[str]().union(*numbers.values())
        if len(proven) > 1 or (not proven and b"." in regular.data):
            return regular.read(places, (), ".")
        mark = min(proven, default=".")
        converted = {name for name in numbers if not regular.may_be_zero_padded(places[name])}
        self.converted |= converted
        columns = regular.read(places, converted, mark)
        return {name: replace(cells, decimal=mark) for name, cells in columns.items()}

    def _split(
        self, batch: list[str], rest: Iterable[str], first: int
    ) -> tuple[list[list[str]], list[int], int]:
        """The rows that start in `batch`, the line of each, and the next line to read."""
        reader = csv.reader(
            chain(batch, rest), delimiter=self.delimiter, skipinitialspace=self.padded, strict=True
        )
        rows, starts, line = [], [], first
        try:
            for row in reader:
                # A lone "" is how a one-column file spells a missing value.
                if row and (row[0].strip() or extent(row) or (row == [""] and len(self.names) == 1)):
                    rows.append(row)
                    starts.append(line)
                line = first + reader.line_num
                if reader.line_num >= len(batch):
                    break
        except csv.Error as error:
            raise DataError(
                f"{self.place(line)}: a quoted cell does not end where it should ({error}); "
                'close the quote, and write a quote inside a cell as ""'
            ) from error
        return rows, starts, line

    def _block(self, rows: list[list[str]], starts: list[int], places: dict[str, int]) -> Block:
        width, faults = len(self.names), total_fault([row[0] for row in rows], starts)
        for i in [i for i, row in enumerate(rows) if len(row) != width]:
            if len(rows[i]) < width or extent(rows[i]) > width:
                faults[starts[i]] = (
                    f"it has {len(rows[i])} cells and the header has {width}; "
                    "mend the line, or set `delimiter` or `header`"
                )
                rows[i] = rows[i][:1] + [""] * width  # only the first cell is surely in its place
            del rows[i][width:]
        grid = np.array(rows, dtype=object).reshape(len(rows), width)
        columns = {name: Cells.of(grid[:, place]) for name, place in places.items()}
        return Block(np.array(starts, dtype=np.int64), columns, faults)
