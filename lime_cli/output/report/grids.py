"""Tables as the report shows them: bounded in rows and in the length of a cell."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from lime_cli.output.layout import heading
from lime_cli.output.text import number, printable

_LONGEST = 400


@dataclass(frozen=True)
class Cell:
    text: str
    pad: float | None = None  # for a number, the digits of room after it that line up the decimal points


@dataclass(frozen=True)
class Grid:
    title: str
    headings: list[Cell]
    rows: list[tuple[Cell, ...]]
    left_out: int


def grid(title: str, frame: pd.DataFrame, most: int = 60, total: int | None = None) -> Grid:
    """Text columns that say nothing are dropped. `total` counts rows that `frame` already lacks, too."""
    shown = frame.head(most)
    names = [name for name in shown if shown[name].dtype.kind in "fiu" or (shown[name] != "").any()]
    columns = [_cells(shown[name]) for name in names]
    headings = [Cell(heading(name), 0 if shown[name].dtype.kind in "fiu" else None) for name in names]
    return Grid(title, headings, list(zip(*columns, strict=True)), (total or len(frame)) - len(shown))


def short(text: object) -> str:
    """Users' text, with nothing in it that could turn the page around it."""
    shown = printable(str(text)[: _LONGEST + 1])
    return shown if len(shown) <= _LONGEST else f"{shown[:_LONGEST]}…"


def _cells(column: pd.Series) -> list[Cell]:
    if column.dtype.kind not in "fiu":
        return [Cell(short(value)) for value in column]
    texts = [number(value) for value in column]
    # A point is half as wide as a digit.
    tails = [len(text) - text.index(".") - 0.5 if "." in text else 0 for text in texts]
    return [Cell(text, max(tails) - tail) for text, tail in zip(texts, tails, strict=True)]
