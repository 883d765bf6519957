"""What is kept of a chunk once its tables are written."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from lime_cli import flags
from lime_cli.analyses.portfolio.contributions import Contributions
from lime_cli.analyses.portfolio.sums import Partial, partial_sums
from lime_cli.analyses.portfolio.trends import BANDS
from lime_cli.rows import Ints
from lime_cli.tables import (
    FIDELITY,
    FLAG_SUMMARY,
    PREDICTIONS,
    REASON_GAPS,
    REASONS,
    SUGGESTIONS,
    SUMMARY,
    scores_table,
)

# An explanation shows its largest few inputs, of those that reach a share of the leading one.
_SHOWN, _SHOWN_SHARE = 5, 0.25
# The tables whose flags are about a query as a whole.
FLAGGED = (FIDELITY, PREDICTIONS, REASON_GAPS, SUGGESTIONS)
# What is counted of each table.
_ANSWERS = {
    REASON_GAPS.name: [],
    REASONS.name: ["Variable", "Rank"],
    SUGGESTIONS.name: ["Outcome", "Variable", "Variable2"],
}

SegmentsOf = Callable[[pd.DataFrame], Ints]  # gives the segment of each row of a table


class Explanations(TypedDict):
    """Those of one target."""

    # For each query that was explained:
    segments: list[int]
    scores: list[float]
    # A column for each rank: twice the place in `inputs`, plus 1 if it lowers the prediction; or -1 for none.
    shown: list[list[int]]
    # By input and band: the entries, the sums of their rises, falls and squares, and the leads.
    totals: Partial
    answers: dict[str, list[list[Any]]]  # by table, the rows to count: their segments, then other columns


@dataclass(frozen=True)
class Digest:
    """What the summary and the gates need from a chunk, as plain lists that JSON holds exactly."""

    read: int
    rejected: list[list[str]]  # ids and causes
    without_reason: list[str]  # the ids of adverse decisions whose notice is empty
    segments: list[str]  # the first stands for all
    cells: str  # of the census
    # For each query and target:
    ids: list[str]
    targets: list[str]
    measures: dict[str, list[float]]
    inputs: list[tuple[str, str]]  # Variable and Level
    explanations: dict[str, Explanations]  # by target


def without_reason(notices: pd.DataFrame | None) -> list[str]:
    """The ids of the adverse decisions whose notice is empty."""
    if notices is None or notices.empty:
        return []
    return list(notices["QueryID"].to_numpy()[notices["Code1"].to_numpy() == ""])


def explanations(
    tables: Mapping[str, pd.DataFrame],
    found: Contributions,
    bands: Ints,
    segments_of: SegmentsOf,
) -> dict[str, Explanations]:
    """`bands` has the band of each contribution's value."""
    cases = tables[scores_table(tables)]
    segments, shown, by_target = segments_of(cases), _shown(found), {}
    codes, targets = pd.factorize(cases["Target"].to_numpy())
    values = found.values
    columns = np.array(
        [np.ones(len(values)), values.clip(min=0), (-values).clip(min=0), values**2, found.is_lead]
    )
    for code, target in enumerate(targets):
        is_case, is_entry = codes == code, codes[found.cases] == code
        keys = (found.inputs * BANDS + bands)[is_entry]
        by_target[target] = Explanations(
            segments=segments[is_case].tolist(),
            scores=cases["ModelPrediction"].to_numpy()[is_case].tolist(),
            shown=shown[:, is_case].tolist(),
            totals=partial_sums(segments[found.cases[is_entry]], keys, columns[:, is_entry]),
            answers={
                SUMMARY.name: [segments[is_case & found.is_attributed].tolist()],
                FLAG_SUMMARY.name: _flags(tables, target, segments_of),
                **{n: _answers(tables[n], n, target, segments_of) for n in _ANSWERS if n in tables},
            },
        )
    return by_target


def _answers(table: pd.DataFrame, name: str, target: str, segments_of: SegmentsOf) -> list[list[Any]]:
    is_counted = table["Target"].to_numpy() == target
    if name == SUGGESTIONS.name:  # each query counts once, by its smallest change
        is_counted &= table["Rank"].to_numpy() == 1
    columns = [segments_of(table), *(table[column].to_numpy() for column in _ANSWERS[name])]
    return [column[is_counted].tolist() for column in columns]


def _flags(tables: Mapping[str, pd.DataFrame], target: str, segments_of: SegmentsOf) -> list[list[Any]]:
    """A query counts once for a flag, however many of its rows and tables repeat it."""
    segments: dict[tuple[str, str], int] = {}
    for table in (tables[flagged.name] for flagged in FLAGGED if flagged.name in tables):
        queries, targets, cells = (table[name].to_numpy() for name in ("QueryID", "Target", "Flags"))
        rows = np.flatnonzero((cells != "") & (targets == target))
        for row, segment in zip(rows, segments_of(table)[rows].tolist(), strict=True):
            segments |= {(queries[row], flag): segment for flag in flags.names(cells[row])}
    return [list(segments.values()), [flag for _, flag in segments]]


def _shown(found: Contributions) -> Ints:
    is_shown = (found.ranks < _SHOWN) & found.reaches(_SHOWN_SHARE)
    shown = np.full((_SHOWN, found.count), -1)
    shown[found.ranks[is_shown], found.cases[is_shown]] = (2 * found.inputs + (found.values < 0))[is_shown]
    return shown
