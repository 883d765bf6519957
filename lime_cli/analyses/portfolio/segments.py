"""Dividing rows into segments by the columns in `by`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.data.inputs import label
from lime_cli.data.queries import Queries
from lime_cli.errors import DataError, listing
from lime_cli.rows import Ints, Objects
from lime_cli.tables import MISSING_LEVEL

ALL = ""  # the `Segment` of all queries together
MOST_SEGMENTS = 200


@dataclass(frozen=True, eq=False)
class Segments:
    columns: tuple[str, ...]
    apart: tuple[str, ...]  # those that are read for nothing else
    reference: Objects | None  # the segment of each reference row, if the reference data has the columns

    def of(self, queries: Queries) -> tuple[Ints, list[str]]:
        """Each query's place among the segments, and their names. The first stands for all, or for none."""
        places = np.zeros(len(queries), np.intp)
        if not self.columns:
            return places, [ALL]
        is_read = queries.problems == ""
        found, names = segments_of({name: queries.columns[name][is_read] for name in self.columns})
        places[is_read] = 1 + found
        return places, [ALL, *names]

    def check(self, chunks: Iterable[Queries]) -> None:
        """Refuse too many segments before any query is explained."""
        seen: set[str] = set()
        for chunk in chunks if self.columns else ():
            seen.update(self.of(chunk)[1][1:])
            refuse_too_many(len(seen), self.columns)


def refuse_too_many(count: int, columns: Sequence[str]) -> None:
    if count > MOST_SEGMENTS:
        raise DataError(
            f"by: the queries have more than {MOST_SEGMENTS} segments of {listing(columns)}; "
            "name a column with fewer values, such as a band or a region"
        )


def segments_of(columns: Mapping[str, NDArray[Any]]) -> tuple[Ints, list[str]]:
    """Each row's place among the segments, and their names: `North`, or `region=North, channel=web`."""
    places, names = np.zeros(1, np.intp), [ALL]
    for column, cells in columns.items():
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        prefix = f"{column}=" if len(columns) > 1 else ""
        texts = [prefix + (label(value) or MISSING_LEVEL) for value in values]
        places, pairs = pd.factorize(places * len(texts) + codes)
        joined = zip(*np.divmod(pairs, max(len(texts), 1)), strict=True)
        names = [", ".join(filter(None, (names[old], texts[new]))) for old, new in joined]
    # Values that differ only in type, as 1 and "1" do, are one segment.
    merged, distinct = pd.factorize(np.array(names, dtype=object))
    return merged[places], list(distinct)


def in_order(names: Iterable[str]) -> list[str]:
    """Numbers within names go by size, so that band 2 comes before band 10."""

    def parts(name: str) -> list[object]:
        return [
            float(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+\.?[0-9]*)", name))
        ]

    return sorted(sorted(names), key=parts)
