"""Checking that a row's score depends on that row alone. Nothing else can be explained."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from lime_cli.errors import DataError, ModelError
from lime_cli.rows import Bools, Floats, Rows

# What float32 arithmetic in another order may change: shares of the scores' range, and of a score itself.
_OF_RANGE, _OF_SCORE = 1e-4, 1e-5
# The share of rows that rounding may tip over an edge in a library's model, such as a tie of neighbours.
_TIPPED = 0.02


def find_unsteadiness(score: Callable[[Rows], Floats], rows: Rows, scores: Floats, is_library: bool) -> str:
    """Why the model cannot be explained, or "". `scores` is what `score` gave for `rows`."""
    with suppress(ModelError, DataError):  # a failure is reported with the rows that it rejects
        if _differs(score(rows), scores, scores).any():
            return (
                "The model gives one row different scores from call to call, so it cannot be explained. "
                "Switch off what is random in it: put a network in evaluation mode, for example"
            )
        # Halves by score are as unlike the whole as any rows can be. One is reversed, to move each row.
        order = np.argsort(scores[:, 0, 0], kind="stable")
        low, high = np.array_split(order, 2)
        parts = [part for part in (low[::-1], high, order[:1]) if 0 < len(part) < len(order)]
        moved = [_differs(score(rows.take(part)), scores[part], scores).sum() for part in parts]
        if sum(moved) > (_TIPPED * len(order) if is_library else 0):
            return (
                "The model's score for a row depends on the other rows that it gets, so it cannot be "
                "explained. Take each mean, rank or scale from the training data instead"
            )
    return ""


def _differs(found: Floats, expected: Floats, scores: Floats) -> Bools:
    allowed = _OF_RANGE * np.ptp(scores, axis=0) + _OF_SCORE * np.abs(expected)
    return np.asarray((np.abs(found - expected) > allowed).any(axis=(1, 2)))
