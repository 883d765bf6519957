"""The rows to explain: checked in one pass over the file, then streamed in chunks."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.data.parsing.columns import Need, read_texts
from lime_cli.data.parsing.selection import Condition, meets, no_row_meets, wanted_values
from lime_cli.data.parsing.totals import checked_blocks
from lime_cli.data.parsing.typed import Typing, frame_of, numeric_names
from lime_cli.data.sources.dtypes import stored_dtypes
from lime_cli.data.sources.readers import open_table, reading
from lime_cli.data.sources.table import Block, objects
from lime_cli.errors import DataError, listing
from lime_cli.rows import Bools, Ints, Objects
from lime_cli.spec.sources import QuerySource


@dataclass(frozen=True, eq=False)
class Queries:
    """Some rows to explain."""

    ids: Objects
    columns: Mapping[str, NDArray[Any]]  # float64 numbers and object levels, NaN for missing
    problems: Objects  # why a row must be rejected, or ""

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return frame_of(self.columns, len(self))

    def take(self, rows: Ints | slice) -> Queries:
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Queries(self.ids[rows], columns, self.problems[rows])

    def without(self, names: Collection[str]) -> Queries:
        return replace(self, columns={name: v for name, v in self.columns.items() if name not in names})


def open_queries(source: QuerySource, needs: Mapping[str, Need], names: Sequence[str] = ()) -> QueryFile:
    """`needs` goes by the file's spelling. `names`, if given, are what the chunks call those columns."""
    with reading(source):
        return QueryFile(source, needs, names or list(needs))


class QueryFile:
    """The selected rows of a table. Between passes it keeps their numbers, and at most one block."""

    def __init__(self, source: QuerySource, needs: Mapping[str, Need], names: Sequence[str]) -> None:
        self._chunk_names = names
        self._source, self._table = source, open_table(source)
        self._id = self._table.find(source.id) if source.id else None
        where = wanted_values(self._table)
        self._names = [
            self._table.find(name) for name in dict.fromkeys([*needs, *where, *filter(None, [self._id])])
        ]
        self._numeric = numeric_names(needs) - {self._id, *where}
        self._only_block: list[Block] | None = None
        self._id_hashes = [np.empty(0, dtype=np.int64)]
        self._typing = Typing(self._table, needs, self._first_pass(), compared=where)
        if again := self._typing.misconverted():
            self._numeric, self._only_block = self._numeric - again, None
        self._selected = self._select([Condition(*entry, self._typing) for entry in where.items()])
        self._check_ids()
        self.count = len(self._selected)
        self.needs = self._typing.needs
        self.whole = self._typing.whole
        self.dates = self._typing.dates
        self.dtypes = stored_dtypes(self._table, needs)
        self.notes = self._typing.notes

    def chunks(self, size: int) -> Iterator[Queries]:
        """The selected rows in file order, `size` at a time."""
        held: list[NDArray[Any]] = []
        with reading(self._source):
            for rows, block in self._selected_blocks():
                fresh = self._typed(rows, block)
                held = [np.concatenate(pair) for pair in zip(held, fresh, strict=True)] if held else fresh
                while len(held[0]) >= size:
                    yield self._queries([array[:size] for array in held])
                    held = [array[size:] for array in held]
        if held and len(held[0]):
            yield self._queries(held)

    def _first_pass(self) -> Iterator[Block]:
        self._length = 0
        for index, block in enumerate(self._blocks()):
            self._only_block = None if index else [block]
            self._length += len(block)
            if self._id:
                self._id_hashes.append(_hashes(self._given_ids(block, self._id)))
            yield block

    def _blocks(self) -> Iterator[Block]:
        return iter(self._only_block or checked_blocks(self._table, self._names, self._numeric))

    def _select(self, conditions: list[Condition]) -> Ints:
        """The places of the chosen rows, counted from 0."""
        title, rows = self._table.title, self._source.rows
        if beyond := [row for row in rows or [] if row > self._length]:
            raise DataError(f"{title} has {self._length} rows, so `rows` cannot name {listing(beyond)}")
        selected = np.arange(self._length) if rows is None else np.unique(np.array(rows, dtype=int)) - 1
        if conditions and len(selected):
            holds = np.concatenate([meets(block, conditions) for block in self._blocks()])
            selected = selected[holds[selected]]
            if not len(selected):
                raise no_row_meets(conditions)
        return selected

    def _selected_blocks(self) -> Iterator[tuple[Ints, Block]]:
        start = 0
        for block in self._blocks():
            low, high = np.searchsorted(self._selected, [start, start + len(block)])
            if high > low:
                yield self._selected[low:high], block.take(self._selected[low:high] - start)
            if high == len(self._selected):
                return
            start += len(block)

    def _given_ids(self, block: Block, name: str) -> Objects:
        ids = objects([text.strip() for text in read_texts(block.columns[name])])
        for row in np.flatnonzero(block.is_faulty):
            ids[row] = ids[row] or self._table.position(block.lines[row])
        return ids

    def _check_ids(self) -> None:
        """Hashes keep the memory small; the ids behind any that clash are read again and compared."""
        if not self._id:
            return
        hashes = np.concatenate(self._id_hashes)[self._selected]
        self._id_hashes.clear()
        suspects = np.append(hashes[pd.Index(hashes).duplicated()], _hashes(objects([""])))
        if not np.isin(hashes, suspects).any():
            return
        seen: dict[str, int] = {}
        for _, block in self._selected_blocks():
            ids = self._given_ids(block, self._id)
            for row in np.flatnonzero(np.isin(_hashes(ids), suspects)):
                line = block.lines[row]
                if not ids[row] or seen.setdefault(ids[row], line) != line:
                    first = ids[row] and self._table.position(seen[ids[row]])
                    fault = f"repeats that of {first}" if first else "is blank"
                    raise DataError(
                        f"{self._table.place(line)}: the id in column {self._id} {fault}; "
                        "give each row its own, delete any row of totals, or remove `id` to use row numbers"
                    )

    def _typed(self, rows: Ints, block: Block) -> list[NDArray[Any]]:
        """The ids, the problems and then each wanted column."""
        ids = self._given_ids(block, self._id) if self._id else objects([str(n) for n in (rows + 1).tolist()])
        problems = np.full(len(block), "", dtype=object)

        def reject(bad: Bools, cause: str) -> None:
            for row in np.flatnonzero(bad & (problems == "")) if bad.any() else ():
                line = block.lines[row]
                problems[row] = f"{self._table.position(line)}: {block.faults.get(line, cause)}"

        reject(block.is_faulty, "")
        columns = []
        for name, need in self.needs.items():
            values, bad = self._typing.read(name, block.columns[name])
            if bad.any():
                reject(bad, f"the value of {name} {self._typing.remedy(name)}")
            if values.dtype == np.float64 and not need.lenient:
                reject(np.isinf(values), f"the value of {name} is infinite; correct it or leave it blank")
            columns.append(values)
        return [ids, problems, *columns]

    def _queries(self, arrays: list[NDArray[Any]]) -> Queries:
        ids, problems, *columns = arrays
        return Queries(ids, dict(zip(self._chunk_names, columns, strict=True)), problems)


def _hashes(ids: Objects) -> NDArray[np.int64]:
    return np.fromiter(map(hash, ids), dtype=np.int64, count=len(ids))
