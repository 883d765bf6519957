"""Keeping a customer's values out of messages that end up in logs."""

from __future__ import annotations

import re
from collections.abc import Iterable

import pandas as pd

from lime_cli.models.foreign import MODEL_FAILED


def masked(cause: str, values: Iterable[object]) -> str:
    """A model's own message may quote the row that it failed on."""
    ours, colon, theirs = cause.partition(f"{MODEL_FAILED}: ")
    texts = (str(value) for value in values if pd.isna(value) is not True)
    spellings = {spelling for text in texts for spelling in (text, text.removesuffix(".0")) if spelling}
    pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)"
    return ours + colon + re.sub(rf"(?<![\w.])(?<!, line )({pattern})(?!\w)", "<value>", theirs)
