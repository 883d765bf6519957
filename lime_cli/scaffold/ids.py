"""Which column names the rows."""

from __future__ import annotations

import re
from collections.abc import Collection

from lime_cli.data.parsing.columns import Need
from lime_cli.data.queries import open_queries
from lime_cli.data.reference import column_names
from lime_cli.errors import DataError
from lime_cli.spec.base import matches
from lime_cli.spec.sources import QuerySource

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid|no|nr|number|application|index)$)|[a-z](Id|ID)$|^Unnamed: 0$"
)
_SAMPLE = 2000  # rows


def find_id(source: QuerySource, inputs: Collection[str]) -> tuple[str | None, str]:
    """A column that is called an id, or else a first column of codes; or why such a one cannot serve."""
    names = column_names(source)
    unused = [name for name in names if names.count(name) == 1 and not matches(name, inputs)]
    candidates = [name for name in unused if _ID_NAME.search(name)]
    # The inputs show a row of totals for what it is.
    needs = {name: Need("text") for name in names if names.count(name) == 1 and matches(name, inputs)}
    if names[0] in unused and _holds_codes(source, names[0], needs):
        candidates.append(names[0])
    fault = ""
    for name in candidates:
        try:
            open_queries(source.model_copy(update={"id": name}), needs)
            return name, ""
        except DataError as error:  # a blank or a repeat
            fault = fault or str(error).rpartition(";")[0]
    return None, fault


def _holds_codes(source: QuerySource, name: str, needs: dict[str, Need]) -> bool:
    """Whether most values look like A-17 or 00123. In a short file, amounts and words are distinct too."""
    first = next(open_queries(source, {**needs, name: Need("text")}).chunks(_SAMPLE), None)
    texts = [] if first is None else first.columns[name][first.problems == ""]
    return sum(bool(re.search(r"^0\d+$|[A-Za-z][-_]?\d", text)) for text in texts) > 0.8 * len(texts)
