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


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))


def _plain(value: Any) -> Any:
    return records(value) if isinstance(value, pd.DataFrame) else value.item()
