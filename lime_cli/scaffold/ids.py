"""Which column names the rows."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress

from lime_cli.data.columns import Need
from lime_cli.data.queries import open_queries
from lime_cli.data.reference import column_names
from lime_cli.errors import DataError
from lime_cli.spec.base import matches
from lime_cli.spec.sources import QuerySource

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid|no|nr|number|application|index)$)|[a-z](Id|ID)$|^Unnamed: 0$"
)

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid|no|nr|number|application|index)$)|[a-z](Id|ID)$|^Unnamed: 0$"
)
_SAMPLE = 2000  # rows


def find_id(source: QuerySource, inputs: Collection[str]) -> str | None:
    """A column that names every row: one that is called an id, or else a first column of codes."""
    names = column_names(source)
    unused = [name for name in names if names.count(name) == 1 and not matches(name, inputs)]
    candidates = [name for name in unused if _ID_NAME.search(name)]
    if names[0] in unused and _holds_codes(source, names[0]):
        candidates.append(names[0])
    for name in candidates:
        with suppress(DataError):  # a blank or a repeat
            open_queries(source.model_copy(update={"id": name}), {})
            return name
    return None


def _holds_codes(source: QuerySource, name: str) -> bool:
    """Whether values look like A-17 or 00123. In a short file, amounts and words are distinct too."""
    first = next(open_queries(source, {name: Need("text")}).chunks(_SAMPLE), None)
    return first is not None and all(re.search(r"^0\d+$|[A-Za-z][-_]?\d", text) for text in first.frame[name])
