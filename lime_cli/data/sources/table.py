"""What every file format is read into: blocks of cells that have no type yet."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.data.parsing.dates import date_readings
from lime_cli.data.parsing.numbers import readings
from lime_cli.data.sources.files import File
from lime_cli.data.sources.layout import extent, header_line
from lime_cli.errors import DataError, LimeError, did_you_mean, listing
from lime_cli.rows import Bools, Ints
from lime_cli.spec.base import matches
from lime_cli.spec.sources import Source

BLOCK_CELLS = 400_000
HEAD_ROWS = 60  # enough to see past any title
_NATIVE = (np.dtype(np.float64), np.dtype(np.int64))


@dataclass(frozen=True, eq=False)
class Cells:
    """Part of a column. Cell i holds `values[codes[i]]`, so that each spelling is interpreted once."""

    values: NDArray[Any]  # float64, int64, or objects: str, int, float, bool, Timestamp, NaN
    codes: Ints
    decimal: str | None = None  # the mark that numbers were written with, if they came from text

    @classmethod
    def of(cls, cells: NDArray[Any]) -> Cells:
        if cells.dtype in _NATIVE:
            return cls(cells, np.arange(len(cells), dtype=np.int32))
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        return cls(values, codes.astype(np.int32))

    @classmethod
    def of_series(cls, series: pd.Series, name: str) -> Cells:
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fi":
            return cls.of(series.to_numpy(np.float64 if series.dtype.kind == "f" else np.int64))
        try:
            codes, values = pd.factorize(
                series.to_numpy() if series.dtype == object else series, use_na_sentinel=False
            )
        except (TypeError, NotImplementedError) as error:
            raise DataError(f"column {name} holds lists or records; give one value in each cell") from error
        distinct = values if series.dtype == object else values.to_numpy(dtype=object)
        return cls(objects([plain(value) for value in distinct]), codes)

    def distinct(self) -> Cells:
        """The same cells, as Python objects without repeats."""
        if self.values.dtype == object:
            return self
        codes, values = pd.factorize(self.values, use_na_sentinel=False)
        return Cells(values.astype(object), codes[self.codes])

    def take(self, rows: Ints) -> Cells:
        if len(rows) == len(self.codes):
            return self
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Cells(self.values[used], codes)


def objects(values: Sequence[object]) -> NDArray[np.object_]:
    return np.fromiter(values, dtype=object, count=len(values))


def plain(value: Any) -> object:
    if isinstance(value, str):
        return str(value)
    if pd.isna(value) is True:
        return np.nan
    if isinstance(value, date | np.datetime64):
        return pd.Timestamp(value)
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, bytes | memoryview):
        return bytes(value).decode(errors="backslashreplace")
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float) else str(value)


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive rows of some columns."""

    lines: Ints  # where each row stands in the file
    columns: Mapping[str, Cells]
    faults: Mapping[int, str] = field(default_factory=dict)  # by line: why it is not a row of data

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def is_faulty(self) -> Bools:
        return np.isin(self.lines, list(self.faults)) if self.faults else np.zeros(len(self), bool)

    def take(self, rows: Ints) -> Block:
        """Some rows, given in ascending order."""
        return Block(self.lines[rows], {name: c.take(rows) for name, c in self.columns.items()}, self.faults)


def _column_hint(name: str, names: Sequence[str]) -> str:
    """What to say of a column that is not there. A first row of data is a customer's, and is not quoted."""
    if hint := did_you_mean(name, names):
        return hint
    if any(readings(cell) or date_readings(cell) or "@" in cell for cell in names):
        return "; its header looks like a row of values, so add a line of names above it, or set `header`"
    return f"; it has {listing(names) or 'none'}"


class Table(ABC):
    """An open source of data."""

    names: list[str]
    unit = "row"  # what `Block.lines` counts
    has_types = True  # whether text that looks like a number was stored as text on purpose
    usual_decimal: str | None = "."  # how to read 1.234 if nothing else in the file tells

    def __init__(self, source: Source, title: str) -> None:
        self.source, self.title = source, title
        self.header_guess = ""  # what to say if lines above the header were skipped
        self.converted: set[str] = set()  # columns of text of which some blocks came as numbers

    @abstractmethod
    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        """Every row that is not blank. The columns in `numeric` need not keep their spelling."""

    @property
    def block_rows(self) -> int:
        return max(BLOCK_CELLS // max(len(self.names), 1), 500)

    def verified_blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        """The blocks, as long as the source stays as it was when it was opened."""
        return self.blocks(names, numeric)

    def dtypes(self) -> dict[str, Any]:
        """How each column is stored, if the source says so."""
        return {}

    @abstractmethod
    def fingerprint(self) -> str:
        """A SHA-256 that changes when the rows do."""

    def unordered_fingerprint(self) -> str:
        """The same, but blind to an order of rows that the source does not promise."""
        return self.fingerprint()

    def position(self, line: int) -> str:
        return f"{self.unit} {line}"

    def place(self, line: int) -> str:
        return f"{self.title}, {self.position(line)}"

    def lacks(self, name: str, candidates: Sequence[str]) -> str:
        sentence = f"{self.title} has no column {name}{_column_hint(name, candidates)}"
        return f"{sentence} ({self.header_guess})" if self.header_guess else sentence

    def find(self, name: str) -> str:
        """The header's spelling of the one column that `name` means."""
        found = matches(name, self.names)
        if not found:
            raise DataError(self.lacks(name, self.names))
        if len(found) > 1 or self.names.count(found[0]) > 1:
            raise DataError(f"{self.title} has more than one column named {name}; rename the others")
        return found[0]


class FileTable(Table):
    format: ClassVar[str]  # its name in messages
    omits_blanks = False  # whether a column without values may be absent

    def __init__(self, source: Source, file: File) -> None:
        super().__init__(source, file.name)
        self.file = file

    def verified_blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        for block in self.blocks(names, numeric):
            self._check_unchanged()
            yield block
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        if self.file.has_changed:
            raise DataError(f"{self.title} changed while it was being read; run again")

    def fingerprint(self) -> str:
        return self.file.sha256()

    @contextmanager
    def library_errors(self, remedy: str) -> Iterator[None]:
        # Each library has error classes of its own for a damaged file.
        try:
            yield
        except LimeError:
            raise
        except Exception as error:
            raise DataError(f"cannot read {self.title} ({str(error)[:200]}); {remedy}") from error

    def take_header(self, rows: Mapping[int, Sequence[str]]) -> int:
        """Set the names from a sheet's first rows, which are given by line, and return the header's line."""
        line = self.source.header or header_line(rows)
        cells = rows.get(line, [])
        if not extent(cells):
            where = f" in {self.unit} {line}; correct `header`" if self.source.header else ": it is empty"
            raise DataError(f"{self.title} has no column names{where}")
        # A model trained through pandas knows a nameless column by this name.
        self.names = [cell.strip() or f"Unnamed: {i}" for i, cell in enumerate(cells[: extent(cells)])]
        if not self.source.header and any(extent(row) for above, row in rows.items() if above < line):
            self.header_guess = f"{self.position(line)} is taken as the header; set `header` if it is not"
        return line
