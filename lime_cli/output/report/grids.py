"""Tables as the page's script takes them: column by column, with no more digits than it shows."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.output.layout import heading
from lime_cli.output.text import printable

Grid = dict[str, Any]
_LONGEST, _MOST_ROWS = 400, 2000
# These are added up, or must show on which side of a limit they lie.
_DIGITS = {"Effect": 6} | dict.fromkeys(
    ("ModelPrediction", "NewPrediction", "Goal", "Start", "QueryValue"), 12
)


def grid(
    title: str, frame: pd.DataFrame, most: int = _MOST_ROWS, choices: Iterable[str] = (), **more: object
) -> Grid:
    """`choices` are cells to filter by. `more` may give a `note`, and how many rows to show at `first`."""
    columns = [_column(name, cells) for name, cells in frame.head(most).items()]
    return {
        "title": title,
        "columns": columns,
        "total": len(frame),
        "choices": list(map(short, choices)),
        **more,
    }


def short(text: object) -> str:
    """Users' text, with nothing in it that could turn the page around it."""
    shown = printable(str(text)[: _LONGEST + 1])
    return shown if len(shown) <= _LONGEST else f"{shown[:_LONGEST]}…"


def _column(name: str, cells: pd.Series) -> dict[str, object]:
    about = {"name": name, "heading": short(heading(name))}
    if cells.dtype.kind in "fiu":
        kind = "share" if "Share" in name or name == "Coverage" else "number"
        return {**about, "kind": kind, "cells": _rounded(cells.to_numpy(float), _DIGITS.get(name, 4))}
    codes, distinct = pd.factorize(cells)
    # An id stays whole, so that it is unique.
    shown = map(printable if name == "QueryID" else short, distinct)
    return {**about, "kind": "text", "cells": np.array([*shown, ""], dtype=object)[codes].tolist()}


def _rounded(values: Any, digits: int) -> list[float | None]:
    """To significant digits, but never within the whole part."""
    is_known = np.isfinite(values)
    sizes = np.log10(np.abs(values), where=is_known & (values != 0), out=np.zeros(len(values)))
    scale = 10.0 ** np.clip(digits - 1 - np.floor(sizes), 0, 300)
    return list(np.where(is_known, np.round(values * scale) / scale, np.array(None)).tolist())
