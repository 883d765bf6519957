"""Results as JSON, for scripts."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd
from pydantic_core import to_jsonable_python


def to_json(facts: Mapping[str, Any]) -> str:
    """A table becomes a list of rows, and a missing or infinite number null."""
    plain = to_jsonable_python(facts, inf_nan_mode="null", fallback=_plain)
    return json.dumps(plain, indent=2)


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return value.astype(object).where(value.notna(), None).to_dict("records")
    return value.item()
