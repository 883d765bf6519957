"""Finding a last row that sums up the others, whatever its label says."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lime_cli.data.columns import Notation, read_numbers, read_texts
from lime_cli.data.layout import TOTALS
from lime_cli.data.table import Block, Table
from lime_cli.rows import Floats

_SAMPLE = 200  # rows
# Two numbers often add up to a third by chance. This many more, over all matching columns, do not.
_CONVINCING_TERMS = 6


def checked_blocks(table: Table, names: Sequence[str], numeric: Collection[str]) -> Iterator[Block]:
    """The table's blocks, with a fault on a row of totals. Only a suspect costs a second pass."""
    blocks = filter(len, table.blocks(names, numeric))
    if (held := next(blocks, None)) is None:
        return
    sample = held.take(np.arange(min(len(held) - 1, _SAMPLE)))
    for block in blocks:
        yield held
        held = block
    last = held.take(np.array([len(held) - 1]))
    marks = [mark for mark in table.source.decimal or ".," if _towers(last, sample, mark)]
    if any(_is_sum(last, table.blocks(names, numeric), mark) for mark in marks):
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


def _is_sum(last: Block, blocks: Iterable[Block], mark: str) -> bool:
    filled = _filled(last, mark)
    stated = np.array(list(filled.values()))
    sums, terms = np.zeros(len(filled)), np.zeros(len(filled))
    for block in blocks:
        above = np.array([_numbers(block, name, mark)[block.lines < last.lines[0]] for name in filled])
        sums += above.sum(axis=1)
        terms += np.count_nonzero(above, axis=1)
    # A total may be shown with fewer decimals than its terms.
    rounding = np.minimum(np.where(stated % 1, 0.05, 1.0), 1e-3 * np.abs(stated))
    terms = terms[(np.abs(sums - stated) < rounding + 1e-9 * np.abs(stated)) & (terms > 1)]
    has_blank = any(not read_texts(cells)[0].strip() for cells in last.columns.values())
    is_convincing = np.sum(terms - 2) >= _CONVINCING_TERMS or (has_blank and len(terms) > 1)
    return bool(is_convincing and 3 * len(terms) >= len(filled))  # the other cells may hold averages
