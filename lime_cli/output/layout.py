"""Results laid out for people: the headings of columns, and the console's tables and lists."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable
from itertools import zip_longest

import numpy as np
import pandas as pd

from lime_cli.output.text import CELL_WIDTH, paragraph, printable, table

_MOST_LINES = 6  # of one cell
_HEADINGS = {
    "QueryID": "Query",
    "StdErr": "Standard Error",
    "ContributionStdErr": "Its Standard Error",
    "RSquare": "R-Square",
    "P5": "5%",
    "P95": "95%",
    "CorrelatedWith": "Goes Most Closely With",
    "MeanAbsCenteredContribution": "Mean Absolute Centered Contribution",
    "LeadShare": "Share of Queries It Leads",
    "FirstShare": "Share of Queries It Leads",
    "ListedShare": "Share of Queries That List It",
    "Variable2": "Together With",
    "LeadA": "Leading Input A",
    "LeadB": "Leading Input B",
}
# Without a surrogate there are no contributions, and the summary is of the reasons' effects.
WITHOUT_SURROGATE = {
    "MeanAbsCenteredContribution": "MeanAbsoluteEffect",
    "MeanCenteredContribution": "MeanEffect",
}


def heading(column: str) -> str:
    return _HEADINGS.get(column) or re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)


def headed(title: str, frame: pd.DataFrame) -> str:
    """A table for the console. Headings take two lines, and long text goes on in the rows below."""
    blanks = [np.nan if dtype.kind in "fiu" else "" for dtype in frame.dtypes]
    rows = [
        [blank if cell is None else cell for cell, blank in zip(line, blanks, strict=True)]
        for row in frame.itertuples(index=False)
        for line in zip_longest(*map(_lines, row))
    ]
    return table(title, pd.DataFrame(rows, columns=[_on_two_lines(heading(name)) for name in frame]))


def more(count: int, name: str) -> str:
    return f"The table {name} has {count:,} more." if count > 0 else ""


def bullets(sentences: Iterable[str]) -> str:
    return "\n".join(paragraph(sentence, "* ") for sentence in sentences)


def _lines(cell: object) -> list[object]:
    if not isinstance(cell, str):
        return [cell]
    text = printable(cell)
    return [*textwrap.wrap(text, CELL_WIDTH, max_lines=_MOST_LINES)] if len(text) > CELL_WIDTH else [text]


def _on_two_lines(text: str) -> str:
    """Broken at the space that leaves it narrowest."""
    spaces = [place for place, letter in enumerate(text) if letter == " "]
    cut = min(spaces, key=lambda place: max(place, len(text) - place - 1), default=None)
    return text if cut is None else f"{text[:cut]}\n{text[cut + 1 :]}"
