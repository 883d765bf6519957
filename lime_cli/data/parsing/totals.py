"""Finding a last row that sums up the others, whatever its label says."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lime_cli.data.parsing.columns import Notation, read_numbers, read_texts
from lime_cli.data.sources.layout import TOTALS
from lime_cli.data.sources.table import Block, Table
from lime_cli.rows import Floats, Ints

_SAMPLE = 200  # rows
# Two numbers often add up to a third by chance. This many more, over all matching columns, do not.
_CONVINCING_TERMS = 6


def checked_blocks(table: Table, names: Sequence[str], numeric: Collection[str]) -> Iterator[Block]:
    """The table's blocks, with a fault on a row of totals. Only a suspect costs a second pass."""
    blocks = filter(len, table.verified_blocks(names, numeric))
    if (held := next(blocks, None)) is None:
        return
    first = held
    for block in blocks:
        yield held
        held = block
    if len(first) > 2:
        sample = first.take(np.arange(min(len(first) - 1, _SAMPLE)))
        last = held.take(np.array([len(held) - 1]))
        marks = [mark for mark in table.source.decimal or ".," if _towers(last, sample, mark)]
        if any(_is_total(table, last, mark) for mark in marks):
            held = replace(held, faults={**held.faults, int(last.lines[0]): TOTALS})
    yield held


def _numbers(block: Block, name: str, mark: str) -> Floats:
    numbers = read_numbers(block.columns[name], Notation(mark))[0]
    return np.where(np.isfinite(numbers), numbers, 0.0)


def _filled(row: Block, mark: str) -> dict[str, float]:
    return {name: value for name in row.columns if (value := float(_numbers(row, name, mark)[0]))}


def _towers(last: Block, sample: Block, mark: str) -> bool:
    """Whether some number is about as large as several others of its column together."""
    sizes = (
        (abs(value), np.abs(_numbers(sample, name, mark))) for name, value in _filled(last, mark).items()
    )
    return any(np.count_nonzero(others) > 1 and size >= np.sum(0.99 * others) for size, others in sizes)


def _is_total(table: Table, last: Block, mark: str) -> bool:
    """A customer's count may equal the sum of the others', so a total must show two signs of being one."""
    filled = _filled(last, mark)
    terms, distinct = _matching_sums(table, filled, int(last.lines[0]), mark)
    has_blank = any(not read_texts(cells)[0].strip() for cells in last.columns.values())
    is_convincing = np.sum(terms - 2) >= _CONVINCING_TERMS or (has_blank and len(terms) > 1)
    if not is_convincing or 3 * len(terms) < len(filled):  # the other cells may hold averages
        return False
    signs = int(len(terms) > 1) + int(np.sum(distinct - 2) >= _CONVINCING_TERMS)
    return signs + _label_signs(table, list(last.columns)) >= 2


def _matching_sums(table: Table, filled: dict[str, float], line: int, mark: str) -> tuple[Ints, Ints]:
    """For each column that adds up to its cell in that line: how many terms, and at least how many differ."""
    stated, sums = np.array(list(filled.values())), np.zeros(len(filled))
    terms, distinct = np.zeros((2, len(filled)), dtype=int)
    for block in table.blocks(list(filled), filled):
        above = np.array([_numbers(block, name, mark)[block.lines < line] for name in filled])
        sums += above.sum(axis=1)
        terms += np.count_nonzero(above, axis=1)
        distinct = np.maximum(distinct, [np.count_nonzero(np.unique(column)) for column in above])
    # A total may be shown with fewer decimals than its terms.
    rounding = np.minimum(np.where(stated % 1, 0.05, 1.0), 1e-3 * np.abs(stated))
    matches = (np.abs(sums - stated) < rounding + 1e-9 * np.abs(stated)) & (terms > 1)
    return terms[matches], distinct[matches]


def _label_signs(table: Table, names: list[str]) -> int:
    """Two if the last row alone has no first cell, and one if it has a word or a blank that no other has."""
    if len(table.names) == 1:  # there is no room for a label
        return 1
    names = list(dict.fromkeys([table.names[0], *names]))
    forms = {name: Counter[str]() for name in names}
    for block in filter(len, table.blocks(names)):
        written = {name: [_form(text) for text in read_texts(cells)] for name, cells in block.columns.items()}
        for name in names:
            forms[name].update(written[name])
    alone = {name: written[name][-1] for name in names if forms[name][written[name][-1]] == 1}
    return 2 if alone.get(names[0]) == "" else int(bool(alone))


def _form(text: str) -> str:
    """A cell without its particular number, so that C36 and C37 are alike."""
    return re.sub(r"[-+]?\d[\d.,' ]*", "0", text.strip())
