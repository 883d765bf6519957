"""Finding a customer's values in what a model says, however it has written them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.rows import Codes, Floats, Rows

MASK = "<value>"
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}([T ]\d\d:[\d:.]*\d)?")
_QUOTED = re.compile(r"""(?<!\w)(['"])(.{3,}?)(\.\.\.)?\1(?!\w)""")
# A number, unless it plainly counts or places something in the program.
_NUMBER = re.compile(
    r"(?<![\w.])(?<!line )(?<!column )(?<!axis )"
    r"(\d{1,3}(,\d{3})+(?!\d)|\d+)(\.\d+)?(e[+-]?\d{1,2})?"
    r"(?!\w|\.\d| (features|columns|samples|dimensions?)\b)",
    re.IGNORECASE,
)
_DERIVED_DIGITS = 5  # nobody writes so many into a message, so the number was computed from the row
_SHORT_WORD = 3  # in another letter case, a level this short is likelier a word of the message


def values_of(rows: Rows) -> list[Any]:
    """Each column's values, without the repeats that a grid would have."""
    return [
        column.levels[np.unique(column.codes)] if isinstance(column, Codes) else column.values.ravel()
        for column in rows.columns.values()
    ]


def mask(message: str, columns: Iterable[Any]) -> str:
    """The message without the values in `columns`, which are arrays."""
    arrays = [np.asarray(column) for column in columns]
    cells = [cell for array in arrays if array.dtype.kind not in "fiu" for cell in array.tolist()]
    texts = {cell.strip() for cell in cells if isinstance(cell, str)} - {""}
    spelled = pd.to_numeric(
        pd.Series([c for c in cells if isinstance(c, str | Real)], dtype=object), "coerce"
    )
    numeric = [array for array in arrays if array.dtype.kind in "fiu"]
    numbers = np.sort(np.abs(np.concatenate([spelled.to_numpy(float), *numeric])))
    if any(isinstance(cell, date) for cell in cells) or any(map(_DATE.match, texts)):
        message = _DATE.sub(MASK, message)
    message = _without_texts(message, texts)
    return _NUMBER.sub(lambda found: MASK if _is_among(found[0], numbers) else found[0], message)


def _without_texts(message: str, texts: set[str]) -> str:
    folded = message.casefold()
    for text in sorted((text for text in texts if text.casefold() in folded), key=len, reverse=True):
        flags = re.IGNORECASE if len(text) > _SHORT_WORD else 0
        message = re.sub(rf"(?<![\w<])(?<!line ){re.escape(text)}(?![\w>])", MASK, message, flags=flags)

    def without_excerpt(quoted: re.Match[str]) -> str:
        excerpt = re.compile(rf"(?<!\w){re.escape(quoted[2])}", re.IGNORECASE)
        return f"{quoted[1]}{MASK}{quoted[1]}" if any(map(excerpt.search, texts)) else quoted[0]

    return _QUOTED.sub(without_excerpt, message)


def _is_among(written: str, numbers: Floats) -> bool:
    """Whether it may be one of the sorted numbers: rounded, cut short, or in hundredths."""
    number = Decimal(written.replace(",", ""))
    _, digits, exponent = number.as_tuple()
    if len("".join(map(str, digits)).rstrip("0")) >= _DERIVED_DIGITS:
        return True
    is_digit = written.isdecimal() and number < 10  # too common in messages to match loosely
    step, scales = (1e-9, [1]) if is_digit else (0.999 * 10.0 ** int(exponent), [1, 100, 0.01])
    first, last = (
        np.searchsorted(numbers, np.multiply(float(number) + gap, scales)) for gap in (-step, step)
    )
    return bool((last > first).any())
