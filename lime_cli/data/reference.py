"""The reference data, read whole."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import is_normalized

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.data.parsing.columns import Need, Notation
from lime_cli.data.parsing.levels import fold
from lime_cli.data.parsing.selection import Condition, meets, no_row_meets, wanted_values
from lime_cli.data.parsing.totals import checked_blocks
from lime_cli.data.parsing.typed import Typing, frame_of, numeric_names, shown
from lime_cli.data.sources.dtypes import stored_dtypes
from lime_cli.data.sources.readers import open_table, reading
from lime_cli.data.sources.table import Block, Table
from lime_cli.errors import DataError
from lime_cli.spec.sources import Source


@dataclass(frozen=True, eq=False)
class Reference:
    frame: pd.DataFrame
    needs: dict[str, Need]  # what to ask of the queries, so that they are typed alike
    whole: frozenset[str]  # numeric columns with an integer in every cell
    dates: frozenset[str]  # columns of text that looks like dates
    dtypes: dict[str, np.dtype[Any]]
    notes: list[str]
    places: pd.Index  # where each row stands among those of the file, from 0


def column_names(source: Source) -> list[str]:
    """The header as it is spelled, without padding."""
    with reading(source):
        return open_table(source).names


def read_reference(source: Source, needs: Mapping[str, Need]) -> Reference:
    with reading(source):
        table = open_table(source)
        read = _chosen_rows if source.where else _all_rows
        typing, blocks, places = read(table, needs)
        dtypes = stored_dtypes(table, needs)
    columns = {name: np.concatenate([_column(typing, block, name) for block in blocks]) for name in needs}
    if codes := {name: Need("level") for name in needs if _all_likely(needs[name], columns[name])}:
        return read_reference(source, {**needs, **codes})
    resolved = {name: _for_queries(needs[name], need, columns[name]) for name, need in typing.needs.items()}
    notes = [*typing.notes, *_spelling_notes(table.title, needs, resolved)]
    frame = frame_of(columns, len(places))
    return Reference(frame, resolved, typing.whole, typing.dates, dtypes, notes, places)


def _all_rows(table: Table, needs: Mapping[str, Need]) -> tuple[Typing, list[Block], pd.Index]:
    names = [table.find(name) for name in needs]
    numeric = numeric_names(needs)
    blocks = list(_sound_blocks(table, names, numeric))
    typing = Typing(table, needs, blocks)
    if again := typing.misconverted():
        blocks = list(table.blocks(names, numeric - again))
    return typing, blocks, pd.RangeIndex(sum(map(len, blocks)))


def _chosen_rows(table: Table, needs: Mapping[str, Need]) -> tuple[Typing, list[Block], pd.Index]:
    """One pass settles the types from all rows, and a second keeps only those that meet `where`."""
    where = wanted_values(table)
    names = [table.find(name) for name in {**needs, **where}]
    numeric = numeric_names(needs) - set(where)
    typing = Typing(table, needs, _sound_blocks(table, names, numeric), compared=where)
    conditions = [Condition(*entry, typing) for entry in where.items()]
    blocks, chosen = [], []
    for block in table.verified_blocks(names, numeric - typing.misconverted()):
        chosen.append(meets(block, conditions))
        blocks.append(block.take(np.flatnonzero(chosen[-1])))
    if not any(map(len, blocks)):
        raise no_row_meets(conditions)
    return typing, list(filter(len, blocks)), pd.Index(np.flatnonzero(np.concatenate(chosen)))


def _sound_blocks(table: Table, names: list[str], numeric: set[str]) -> Iterator[Block]:
    block = None
    for block in checked_blocks(table, names, numeric):
        for line, cause in sorted(block.faults.items()):
            raise DataError(f"{table.place(line)}: {cause}")
        yield block
    if block is None:
        raise DataError(f"{table.title} has a header but no rows; reference data needs some")


def _column(typing: Typing, block: Block, name: str) -> NDArray[Any]:
    values, bad = typing.read(name, block.columns[name])
    if bad.any():
        row = int(bad.argmax())
        place = typing.table.place(block.lines[row])
        raise DataError(f"{place}, column {name}: {shown(block.columns[name], row)} {typing.remedy(name)}")
    return values


def _all_likely(asked: Need, values: NDArray[Any]) -> bool:
    if not (asked.kind == "auto" and asked.likely and values.dtype == np.float64):
        return False
    codes = set(map(Notation().number, asked.likely))
    return codes.issuperset(np.unique(values[~np.isnan(values)]).tolist())


def _for_queries(asked: Need, need: Need, values: NDArray[Any]) -> Need:
    if pd.isna(values).all():  # an empty column says nothing about its type
        return asked
    if need.kind != "level":
        return need
    levels = dict.fromkeys((*need.known, *pd.unique(values)))
    return replace(need, known=tuple(level for level in levels if not pd.isna(level)))


def _spelling_notes(title: str, asked: Mapping[str, Need], resolved: Mapping[str, Need]) -> Iterator[str]:
    for name, need in resolved.items():
        if not (asked[name].known or need.lenient) and len(set(map(fold, need.known))) < len(need.known):
            yield f"{title}, column {name}: some levels differ only in letter case, and are kept apart."
        if not asked[name].known and not is_normalized("NFC", "\n".join(map(str, need.known))):
            yield (
                f"{title}, column {name}: accents are stored apart from their letters (Unicode NFD), and "
                "the model gets them so; save the file as NFC if it expects single characters."
            )
