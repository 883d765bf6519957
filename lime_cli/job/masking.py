"""Keeping a customer's values out of messages that end up in logs."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from lime_cli.models.foreign import MODEL_FAILED, for_logs
from lime_cli.models.masking import mask


def masked(cause: str, values: Iterable[object]) -> str:
    """The cause as a log may show it, and without the values of one more row."""
    ours, colon, theirs = for_logs(cause).partition(f"{MODEL_FAILED}: ")
    return ours + colon + mask(theirs, [np.fromiter(values, dtype=object)])
