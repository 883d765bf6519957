"""The fast way through delimited text: pandas' parser, for lines shown to need none of our care.

pandas pads short lines, drops surplus cells and forgets how a number was spelled. So the lines are
checked first, and any that are not regular are left to the careful reader, which gives the same cells.
"""

from __future__ import annotations

import io
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.data.sources.table import Cells
from lime_cli.rows import Ints

_QUOTE, _NEWLINE, _RETURN, _SPACE, _ZERO, _NINE = b'"\n\r 09'
_COMMON_GAPS = ["", ".", "NA", "NaN", "nan", "NULL", "null", "N/A", "#N/A", "?"]
# Before 3.1, pandas' default parser could be off in the last digit.
EXACT_FLOATS = (
    {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
)


class RegularLines:
    """Lines that each hold one row with the right number of cells, and not all of them blank."""

    def __init__(self, data: bytes, delimiter: str, starts: Ints) -> None:
        self.data, self.delimiter, self.starts = data, delimiter, starts

    @classmethod
    def of(cls, text: str, count: int, width: int, delimiter: str) -> RegularLines | None:
        if not delimiter.isascii() or text.startswith("\ufeff"):
            return None
        data = text.encode() if text.endswith("\n") else text.encode() + b"\n"
        chars = np.frombuffer(data, dtype=np.uint8)
        ends = _cell_ends(chars, ord(delimiter))
        if ends is None or len(ends) != count * width or np.any(chars[ends[width - 1 :: width]] != _NEWLINE):
            return None
        starts = np.concatenate([[0], ends[:-1] + 1]).reshape(count, width)
        return None if _may_hold_blank_row(chars, starts, ord(delimiter)) else cls(data, delimiter, starts)

    def may_be_zero_padded(self, place: int) -> bool:
        chars = np.frombuffer(self.data, dtype=np.uint8)
        at = self.starts[:, place]
        at = at + (chars[at] == _QUOTE)
        first, second = chars[at], chars.take(at + 1, mode="clip")
        return bool(np.any((first == _SPACE) | ((first == _ZERO) & (second >= _ZERO) & (second <= _NINE))))

    def read(self, places: Mapping[str, int], numeric: Collection[str], decimal: str) -> dict[str, Cells]:
        if not places:
            return {}
        frame = pd.read_csv(
            io.BytesIO(self.data),
            sep=self.delimiter,
            decimal=decimal,
            header=None,
            usecols=list(places.values()),
            dtype={place: object for name, place in places.items() if name not in numeric},
            na_values={places[name]: _COMMON_GAPS for name in numeric},
            keep_default_na=False,
            low_memory=False,
            **EXACT_FLOATS,
        )
        columns = {name: frame[place].to_numpy() for name, place in places.items()}
        if mixed := {name for name in numeric if columns[name].dtype.kind not in "if"}:
            return self.read(places, set(numeric) - mixed, decimal)
        return {name: Cells.of(values) for name, values in columns.items()}


def _cell_ends(chars: NDArray[Any], delimiter: int) -> Ints | None:
    """Where each cell ends, or None if a quote is anywhere but around a cell or doubled inside one."""
    is_end = (chars == delimiter) | (chars == _NEWLINE)
    is_quote = chars == _QUOTE
    if is_quote.any():
        quotes = np.flatnonzero(is_quote)
        neighbours = chars[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
        if len(quotes) % 2 or not np.isin(neighbours, [delimiter, _NEWLINE, _RETURN, _QUOTE]).all():
            return None
        is_end &= ~np.logical_xor.accumulate(is_quote)
    return np.flatnonzero(is_end)


def _may_hold_blank_row(chars: NDArray[Any], starts: Ints, delimiter: int) -> bool:
    """Whether some row has no cell that starts with a visible ASCII character."""
    for place in range(starts.shape[1]):
        at = starts[:, place]
        first = chars[at + (chars[at] == _QUOTE)]
        starts = starts[(first <= _SPACE) | (first > 126) | (first == _QUOTE) | (first == delimiter)]
    return len(starts) > 0
