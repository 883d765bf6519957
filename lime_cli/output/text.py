"""Numbers and tables as aligned plain text."""

from __future__ import annotations

import math
import re
import textwrap

import pandas as pd

# Control characters and direction overrides, which a terminal would obey instead of showing.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
CELL_WIDTH = 48
LINE_WIDTH = 100


def number(value: float, digits: int = 4) -> str:
    """`digits` significant digits, and all of a whole part; an exponent only for the very small or large."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    if value == round(value) and abs(value) < 1e12:
        return str(round(value))
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return "under a second"
    unit, length = ("seconds", 1) if seconds < 120 else ("minutes", 60) if seconds < 7200 else ("hours", 3600)
    return f"{max(2, round(seconds / length))} {unit}"


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def paragraph(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        printable(text), LINE_WIDTH, initial_indent=bullet, subsequent_indent=" " * len(bullet)
    )


def table(title: str, frame: pd.DataFrame) -> str:
    """A titled table. Numbers line up at the decimal point, and text stays as it is."""
    from tabulate import tabulate  # a quiet run never needs it

    is_numeric = [frame[name].dtype.kind in "fiu" for name in frame]
    columns = [
        _at_the_point([number(value) for value in frame[name]])
        if numeric
        else [_cell(v) for v in frame[name]]
        for name, numeric in zip(frame, is_numeric, strict=True)
    ]
    alignment = ["right" if numeric else "left" for numeric in is_numeric] if len(frame) else None
    body = tabulate(zip(*columns, strict=True), list(frame), disable_numparse=True, colalign=alignment)
    lines = [line.replace(_PAD, " ").rstrip() for line in body.splitlines()]
    return "\n".join([printable(title), "", *lines])


# tabulate strips spaces from cells, so the room after a number is held by a character that text cannot have.
_PAD = "\ue000"


def _at_the_point(texts: list[str]) -> list[str]:
    tails = [len(text) - text.index(".") if "." in text else 0 for text in texts]
    return [text + _PAD * (max(tails) - tail) for text, tail in zip(texts, tails, strict=True)]


def _cell(value: object) -> str:
    text = printable(str(value))
    return text if len(text) <= CELL_WIDTH else text[: CELL_WIDTH - 3] + "..."
