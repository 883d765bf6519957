"""Telling special codes, such as -999 for "no file", from the amounts of an input."""

from __future__ import annotations

import re

import numpy as np

from lime_cli.rows import Floats

_MOST_CODES = 9  # at one end of the range
_REPEATS = 3  # the rows that a code has, on average
_FAR = 3  # times the range of the amounts
_MANY_VALUES = 10
_SENTINEL = re.compile(r"9+\d?|(\d)\1\1+")


def find_codes(values: Floats, counts: Floats) -> list[float]:
    """Among an input's distinct values, which rise, given how many rows have each."""
    low = _negative_codes(values, counts) or _far_codes(-values[::-1], counts[::-1])
    high = _far_codes(values[low:], counts[low:])
    low = low or _negative_codes(values[: len(values) - high], counts)
    return [*values[:low].tolist(), *values[len(values) - high :].tolist()]


def _could_be_codes(values: Floats, counts: Floats) -> bool:
    return 0 < len(values) <= _MOST_CODES and bool(values.all()) and counts.mean() >= _REPEATS


def _negative_codes(values: Floats, counts: Floats) -> int:
    """How many of the lowest values are codes below an input that is otherwise never negative."""
    count = int(np.searchsorted(values, 0))
    codes, rest = values[:count], values[count:]
    if len(rest) < 2 or not _could_be_codes(codes, counts[:count]) or (codes % 1).any():
        return 0
    if rest[0] - codes[-1] > 1.5 * np.median(np.diff(rest)):
        return count
    # A lone -1 beside a count is a code, unless it merely continues the shape of the counts.
    own, first, second = counts[:3]
    continues = own < first < second or 1 / 1.5 < own / first < 1.5
    return int(count == 1 and len(rest) >= 4 and not continues)


def _far_codes(values: Floats, counts: Floats) -> int:
    """How many of the highest values are codes far above the rest. A cap lies at the end of the amounts."""
    found = 0
    for count in range(1, min(_MOST_CODES, len(values) - 2) + 1):
        codes, rest = values[-count:], values[:-count]
        # Among a few values, such as terms of 12, 24 and 360 months, being far out is not enough.
        is_plain = len(rest) >= _MANY_VALUES or all(_SENTINEL.fullmatch(f"{abs(code):.0f}") for code in codes)
        if (
            is_plain
            and codes[0] - rest[-1] > _FAR * (rest[-1] - rest[0])
            and _could_be_codes(codes, counts[-count:])
        ):
            found = count
    return found
