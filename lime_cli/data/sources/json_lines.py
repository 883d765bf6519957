"""JSON Lines: one object on each line."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import Any

import numpy as np
from pydantic_core import from_json

from lime_cli.data.sources.files import File
from lime_cli.data.sources.frames import cells_of, series_of
from lime_cli.data.sources.table import Block
from lime_cli.data.sources.text import TextTable
from lime_cli.errors import DataError
from lime_cli.spec.sources import Source

_NOT_AN_OBJECT = "it is not one whole JSON object; write each row as {...} on a line of its own"


class JsonLines(TextTable):
    """Any line may bring a new key, so the file is parsed whole at the start, and its columns are kept."""

    format = "JSON Lines"
    omits_blanks = True

    def __init__(self, source: Source, file: File) -> None:
        super().__init__(source, file)
        self._keys: list[int] = []
        with closing(self.text_lines()) as lines:
            filled = ((number, line) for number, line in enumerate(lines, 1) if not line.isspace() and line)
            if (first := next(filled, None)) is None:
                raise DataError(f"{self.title} has no column names: it is empty")
            if (row := _parsed(first[1])) is None:
                raise DataError(f"{self.place(first[0])}: {_NOT_AN_OBJECT}")
            self.names, filled_lines = list(row), chain([first], filled)
            # Parsed objects take more room than a block's cells.
            while batch := list(islice(filled_lines, self.block_rows // 4)):
                self._keys.append(file.spool.put(self._parse(batch)))

    def _parse(self, batch: list[tuple[int, str]]) -> object:
        numbers, texts = zip(*batch, strict=True)
        self.check_text("".join(texts), numbers[0])
        parsed = list(map(_parsed, texts))
        faults = {number: _NOT_AN_OBJECT for number, row in zip(numbers, parsed, strict=True) if row is None}
        rows = [row or {} for row in parsed]
        if set[str]().union(*rows).difference(self.names):
            self.names = list(dict.fromkeys(chain(self.names, *rows)))
        return (
            np.array(numbers),
            {name: series_of([row.get(name) for row in rows]) for name in self.names},
            faults,
        )

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        for lines, columns, faults in map(self.file.spool.get, self._keys):
            yield Block(lines, cells_of(columns, names, numeric, len(lines)), faults)


def _parsed(line: str) -> dict[str, Any] | None:
    try:
        row = from_json(line)
    except ValueError:
        return None
    return row if isinstance(row, dict) else None
