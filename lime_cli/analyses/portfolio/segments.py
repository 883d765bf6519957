"""Dividing rows into segments by the columns in `by`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lime_cli.data.inputs import label
from lime_cli.data.queries import Queries
from lime_cli.errors import DataError, listing
from lime_cli.rows import Ints, Objects

ALL = ""  # the `Segment` of all queries together
MOST_SEGMENTS = 200


@dataclass(frozen=True, eq=False)
class Segments:
    columns: tuple[str, ...]
    apart: tuple[str, ...]  # those that are read for nothing else
    reference: Objects | None  # the segment of each reference row, if the reference data has the columns

    def of(self, frame: pd.DataFrame) -> tuple[Ints, list[str]]:
        return segments_of(frame, self.columns)

    def without(self, queries: Queries) -> Queries:
        """The queries as they would be read without `by`."""
        return replace(queries, frame=queries.frame.drop(columns=list(self.apart))) if self.apart else queries

    def check(self, chunks: Iterable[Queries]) -> None:
        """Refuse too many segments before any query is explained."""
        seen: set[str] = set()
        for chunk in chunks if self.columns else ():
            seen.update(self.of(chunk.frame[list(self.columns)][chunk.problems == ""])[1])
            if len(seen) > MOST_SEGMENTS:
                raise DataError(
                    f"by: the queries have more than {MOST_SEGMENTS} segments of {listing(self.columns)}; "
                    "name a column with fewer values, such as a band or a region"
                )


def segments_of(frame: pd.DataFrame, columns: Sequence[str]) -> tuple[Ints, list[str]]:
    """Each row's place among the segments, and their names: `North`, or `region=North, channel=web`."""
    places, names = np.zeros(len(frame), np.intp), [ALL]
    for column in columns:
        codes, values = pd.factorize(frame[column].to_numpy(), use_na_sentinel=False)
        texts = [f"{column}={label(value)}" if len(columns) > 1 else label(value) for value in values]
        places, pairs = pd.factorize(places * len(texts) + codes)
        joined = zip(*np.divmod(pairs, max(len(texts), 1)), strict=True)
        names = [", ".join(filter(None, (names[old], texts[new]))) for old, new in joined]
    return places, names
